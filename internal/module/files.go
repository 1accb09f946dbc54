// Package module reads a root module as an engine would, and writes the few
// files that a run adds to its private copy. It reads only what the pipeline
// needs to know: judging the rest is the engine's business.
package module

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// splitConfigName splits the name of a file that the engine would load. The
// extension is empty for any other file.
func splitConfigName(name string, tofu bool) (stem, ext string) {
	extensions := []string{".tf", ".tf.json"}
	if tofu {
		extensions = append(extensions, ".tofu", ".tofu.json")
	}
	for _, ext := range extensions {
		// Editors' backups (main.tf~, #main.tf#) match no extension.
		if stem, ok := strings.CutSuffix(name, ext); ok && !strings.HasPrefix(name, ".") {
			return stem, ext
		}
	}
	return name, ""
}

// configNames lists the configuration files of dir in the order in which they
// take effect: by name, override files last.
func configNames(dir string, tofu bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = !entry.IsDir()
	}
	var primary, overrides []string
	for _, entry := range entries {
		stem, ext := splitConfigName(entry.Name(), tofu)
		hidden := tofu && strings.HasPrefix(ext, ".tf") && present[stem+".tofu"+strings.TrimPrefix(ext, ".tf")]
		switch {
		case ext == "" || entry.IsDir() || hidden:
		case isOverride(stem):
			overrides = append(overrides, entry.Name())
		default:
			primary = append(primary, entry.Name())
		}
	}
	return slices.Concat(primary, overrides), nil
}

// A configFile is one parsed file of a module.
type configFile struct {
	name string
	src  []byte
	body hcl.Body
}

func (f configFile) isOverride() bool {
	stem, _ := splitConfigName(filepath.Base(f.name), true)
	return isOverride(stem)
}

func isOverride(stem string) bool { return stem == "override" || strings.HasSuffix(stem, "_override") }

// admitModule returns the files of the module in the directory rel, unless they are past a
// limit. Those of a root module count with its tfvars files. All names are relative to base.
func admitModule(base, rel string, tofu bool) (names []string, total size, err error) {
	if names, err = configNames(filepath.Join(base, rel), tofu); err != nil {
		return nil, total, relativeError(rel, err)
	}
	for i, name := range names {
		names[i] = filepath.Join(rel, name)
	}
	var tfvars []string
	if rel == "." {
		tfvars, _, _ = tfvarsNames(base) // The directory has just been read.
	}
	total, err = admit(base, slices.Concat(names, tfvars))
	return names, total, err
}

// eachFile parses the module in the directory rel, which is relative to base, one file
// at a time, since a tree is far larger than its text. Names are relative to base.
func eachFile(base, rel string, tofu bool, visit func(configFile)) error {
	names, _, err := admitModule(base, rel, tofu)
	if err != nil {
		return err
	}
	for _, name := range names {
		file := configFile{name: name}
		if file.src, err = readFile(base, name, oneText.bytes); err != nil {
			return err
		}
		if file.body, err = parse(file.src, name); err != nil {
			return err
		}
		visit(file)
	}
	return nil
}

// relativeError replaces a work directory's path, which means nothing to the reader.
func relativeError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %q: %w", name, err)
}

// blocks returns the well-formed blocks of one type and passes over all else.
func blocks(body hcl.Body, blockType string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{
		Blocks: []hcl.BlockHeaderSchema{{Type: blockType, LabelNames: labels}},
	})
	return content.Blocks
}

// attribute returns the expression of an attribute, or nil.
func attribute(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attr := content.Attributes[name]; attr != nil {
		return attr.Expr
	}
	return nil
}

// decodeText reads text as editors and shells save it: in UTF-8, or as its byte order mark says.
func decodeText(content []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // What is not valid is replaced.
	return decoded
}

// replaceFile never writes through a link, hard or symbolic, that stands at path.
func replaceFile(path string, content []byte) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// distractions are the files that an engine acts on, and a deploy has no use for.
var distractions = []string{
	// These hold no resources, or the artifact would have been refused, but init
	// would want to migrate them, and the last would pass for a state to rescue.
	"terraform.tfstate", "terraform.tfstate.d", "errored.tfstate",
	// Init would want the modules and providers of tests.
	"*.tftest.hcl", "*.tftest.json", "*.tofutest.hcl", "*.tofutest.json",
	"tests/*.tftest.hcl", "tests/*.tftest.json", "tests/*.tofutest.hcl", "tests/*.tofutest.json",
}

// RemoveDistractions deletes the local states and the tests of the module in dir.
func RemoveDistractions(dir string) (err error) {
	for _, pattern := range distractions {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // Only a malformed pattern fails.
		for _, name := range names {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}

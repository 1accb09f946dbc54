package module

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// Loads reports whether the engine reads a file of this name by itself, in a root module or else in a child.
func Loads(name string, root, tofu bool) bool {
	stem := strings.TrimSuffix(name, ".json")
	_, ext := splitConfigName(name, tofu)
	return ext != "" || root && (stem == "terraform.tfvars" || strings.HasSuffix(stem, ".auto.tfvars"))
}

// A Site is a module block, after its overrides. Its paths are relative to the artifact's root.
type Site struct {
	Call
	File string // that gives its source
	// Dir is where a local source leads, free of links. For any other it is empty.
	Dir string
	// Dynamic says that its source or version is not a literal.
	Dynamic bool
}

// IsAbsolute reports whether the source is an absolute path on this machine.
func (s Site) IsAbsolute() bool {
	source := strings.TrimPrefix(s.Source, "file::")
	return filepath.IsAbs(source) || strings.HasPrefix(source, "file://")
}

// Sites lists the module blocks of the module in the directory dir under root, by name.
func Sites(root, dir string, tofu bool) (sites []Site, err error) {
	found := calls{}
	if err := eachFile(root, dir, tofu, found.read); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		c := found[name]
		site := Site{Call: Call{Name: name, Source: c.source.literal}, File: c.at.Filename, Dynamic: c.source.dynamic || c.version.dynamic}
		if site.isLocal() {
			site.Dir = RealPath(root, localDir(root, dir, site.Source))
		}
		sites = append(sites, site)
	}
	return sites, nil
}

// RealPath resolves the links in rel, a path relative to root. One that leads nowhere stays as it is.
func RealPath(root, rel string) string {
	resolved, _ := realRel(root, rel)
	return cmp.Or(resolved, rel)
}

// FetchedSubdirs returns the place of each remote module within its package, by
// the name of the package's directory in modulesDir. The root module is in dir.
func FetchedSubdirs(dir, modulesDir string) (map[string]string, error) {
	records, err := installed(dir, modulesDir)
	if err != nil {
		return nil, err
	}
	subdirs := map[string]string{}
	for key, r := range records {
		if subdir, err := relativeTo(filepath.Join(modulesDir, key), filepath.Join(dir, r.Dir)); err == nil && filepath.IsLocal(subdir) {
			subdirs[key] = subdir
		}
	}
	return subdirs, nil
}

// Redirect points the named calls of the module in dir at local directories, all
// relative to root, and drops their versions. Blocks that are overridden change
// too. Every other byte stays, and a file that is a link is replaced.
func Redirect(root, dir string, targets map[string]string, tofu bool) (err error) {
	if len(targets) == 0 {
		return nil
	}
	parseErr := eachFile(root, dir, tofu, func(file configFile) {
		var edits []edit
		for _, block := range blocks(file.body, "module", "name") {
			if target, ok := targets[block.Labels[0]]; ok {
				edits = append(edits, redirection(file, block, localSource(dir, target))...)
			}
		}
		if len(edits) > 0 {
			err = errors.Join(err, replaceKeepingMode(filepath.Join(root, file.name), applyEdits(file.src, edits)))
		}
	})
	return errors.Join(parseErr, err)
}

func localSource(from, to string) cty.Value {
	rel, _ := filepath.Rel(from, to) // Both are local paths.
	if source := filepath.ToSlash(rel); !isLocalSource(source) {
		return cty.StringVal("./" + source)
	}
	return cty.StringVal(filepath.ToSlash(rel))
}

// An edit puts text in the place of a range.
type edit struct {
	at   hcl.Range
	text []byte
}

func redirection(file configFile, block *hcl.Block, source cty.Value) (edits []edit) {
	content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "source"}, {Name: "version"}}})
	isJSON := strings.HasSuffix(file.name, ".json")
	if attr := content.Attributes["source"]; attr != nil && isJSON {
		text, _ := ctyjson.Marshal(source, cty.String) // Any string has a form in JSON.
		edits = append(edits, edit{attr.Expr.Range(), text})
	} else if attr != nil {
		edits = append(edits, edit{attr.Expr.Range(), hclwrite.TokensForValue(source).Bytes()})
	}
	if attr := content.Attributes["version"]; attr != nil && isJSON {
		// This name marks a comment. Removing the property would leave a comma over.
		edits = append(edits, edit{attr.NameRange, []byte(`"//"`)})
	} else if attr != nil {
		edits = append(edits, edit{at: attr.Range})
	}
	return edits
}

func applyEdits(src []byte, edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int { return a.at.Start.Byte - b.at.Start.Byte })
	var edited bytes.Buffer
	done := 0
	for _, e := range edits {
		edited.Write(src[done:e.at.Start.Byte])
		edited.Write(e.text)
		done = e.at.End.Byte
	}
	edited.Write(src[done:])
	return edited.Bytes()
}

func replaceKeepingMode(path string, content []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := replaceFile(path, content); err != nil {
		return err
	}
	return os.Chmod(path, info.Mode())
}

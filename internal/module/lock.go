package module

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/zclconf/go-cty/cty"
)

// LockFile is the name of a root module's dependency lock file.
const LockFile = ".terraform.lock.hcl"

// Lock is one provider's entry in a lock file.
type Lock struct {
	Address string   `json:"address"` // host/namespace/type
	Version string   `json:"version"`
	Hashes  []string `json:"hashes,omitempty"`
}

// DefaultRegistry is the host of the providers whose source names none.
func DefaultRegistry(tofu bool) string {
	if tofu {
		return "registry.opentofu.org"
	}
	return "registry.terraform.io"
}

// ReadLocks reads a lock file. Its addresses and versions are safe to use in
// paths. The error is [io/fs.ErrNotExist] if there is no such file, and a
// [*SyntaxError] if it is not valid.
func ReadLocks(path string) ([]Lock, error) {
	name := filepath.Base(path)
	src, err := readFile(filepath.Dir(path), name, oneText.bytes)
	if err != nil {
		return nil, err
	}
	body, err := parse(src, name)
	if err != nil {
		return nil, err
	}
	content, _, diags := body.PartialContent(&hcl.BodySchema{
		Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"address"}}},
	})
	if diags.HasErrors() {
		return nil, syntaxError(name, diags)
	}
	var locks []Lock
	locked := map[string]bool{}
	for _, block := range content.Blocks {
		lock, err := decodeLock(block)
		if err == nil && locked[lock.Address] {
			err = fmt.Errorf("provider %s is locked twice", lock.Address)
		}
		if err != nil {
			return nil, &SyntaxError{File: name, Line: block.DefRange.Start.Line, Message: err.Error()}
		}
		locks, locked[lock.Address] = append(locks, lock), true
	}
	return locks, nil
}

func decodeLock(block *hcl.Block) (Lock, error) {
	lock := Lock{Address: block.Labels[0], Version: text(attribute(block.Body, "version"))}
	if len(lock.Address)+len(lock.Version) > longestWord {
		return lock, errors.New("a provider's address and version have " + moreThan(longestWord, "characters"))
	}
	provider, err := tfaddr.ParseProviderSource(lock.Address)
	if err != nil || provider.String() != lock.Address || strings.HasPrefix(lock.Address, ".") {
		return lock, fmt.Errorf("%q is not a provider's full address, host/namespace/type in lower case", lock.Address)
	}
	if _, err := version.NewSemver(lock.Version); err != nil {
		return lock, fmt.Errorf("provider %s is locked to %q, which is not a version", lock.Address, lock.Version)
	}
	expr := attribute(block.Body, "hashes")
	if expr == nil {
		return lock, nil
	}
	items, diags := hcl.ExprList(expr)
	for _, item := range items {
		lock.Hashes = append(lock.Hashes, text(item))
	}
	// Passing over these would leave a lock that accepts any bytes.
	if diags.HasErrors() || slices.ContainsFunc(lock.Hashes, func(h string) bool { return !strings.Contains(h, ":") }) {
		return lock, fmt.Errorf(`the hashes of provider %s are not a list of strings such as "h1:..."`, lock.Address)
	}
	return lock, nil
}

// LockFileOf returns a lock file that holds locks.
func LockFileOf(locks []Lock) []byte {
	file := hclwrite.NewEmptyFile()
	for _, lock := range locks {
		body := file.Body().AppendNewBlock("provider", []string{lock.Address}).Body()
		body.SetAttributeValue("version", cty.StringVal(lock.Version))
		var hashes []cty.Value
		for _, hash := range lock.Hashes {
			hashes = append(hashes, cty.StringVal(hash))
		}
		if len(hashes) > 0 {
			body.SetAttributeValue("hashes", cty.ListVal(hashes))
		}
	}
	return file.Bytes()
}

// Requiring returns a module that requires exactly the providers and versions of locks.
func Requiring(locks []Lock) []byte {
	file := hclwrite.NewEmptyFile()
	body := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("required_providers", nil).Body()
	for i, lock := range locks {
		// Numbered, because two namespaces may hold providers of one type.
		body.SetAttributeValue(fmt.Sprintf("provider%d", i), cty.ObjectVal(map[string]cty.Value{
			"source":  cty.StringVal(lock.Address),
			"version": cty.StringVal(lock.Version),
		}))
	}
	return file.Bytes()
}

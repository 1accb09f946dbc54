package module

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// contents is what one module uses, after its override files. It holds no syntax tree.
type contents struct {
	providers map[string]string    // sources by local name; "" where left out
	resources map[string]*resource // by "kind.type.name"
	calls     calls
	types     []string
	unstable  []spot
}

// A resource is any block that is labelled with a provider's type.
type resource struct {
	typeName string
	provider string // its local name
	alias    string // the provider argument, if that names an alias
	fleeting *spot  // the place of a file that is lost with the work directory
}

func readContents(base, rel string, tofu bool) (*contents, error) {
	c := &contents{providers: map[string]string{}, resources: map[string]*resource{}, calls: calls{}}
	if err := eachFile(base, rel, tofu, c.read); err != nil {
		return nil, err
	}
	for _, r := range c.resources {
		c.useProvider(r.provider)
		if c.types = append(c.types, r.typeName); r.fleeting != nil {
			c.unstable = append(c.unstable, *r.fleeting)
		}
	}
	slices.SortFunc(c.unstable, spot.compare)
	c.types, c.unstable = sortedSet(c.types), slices.Compact(c.unstable)
	return c, nil
}

func (c *contents) read(file configFile) {
	maps.Copy(c.providers, requiredProviders(file.body))
	for _, block := range blocks(file.body, "provider", "name") {
		c.useProvider(block.Labels[0])
	}
	for _, block := range resourceBlocks(file.body) {
		c.readResource(file, block)
	}
	c.calls.read(file)
	c.types = append(c.types, refactoredTypes(file.body)...)
	c.unstable = append(c.unstable, unstableUses(file.body)...)
}

func (c *contents) useProvider(localName string) {
	if _, declared := c.providers[localName]; !declared {
		c.providers[localName] = ""
	}
}

func resourceBlocks(body hcl.Body) (found hcl.Blocks) {
	for _, kind := range []string{"resource", "data", "ephemeral", "action", "list"} {
		found = append(found, blocks(body, kind, "type", "name")...)
	}
	for _, check := range blocks(body, "check", "name") {
		found = append(found, blocks(check.Body, "data", "type", "name")...)
	}
	return found
}

func (c *contents) readResource(file configFile, block *hcl.Block) {
	address := block.Type + "." + strings.Join(block.Labels, ".")
	r := c.resources[address]
	if r == nil {
		r = &resource{typeName: block.Labels[0]}
		r.provider, _, _ = strings.Cut(r.typeName, "_")
		c.resources[address] = r
	}
	provider := attribute(block.Body, "provider")
	if names := referenceNames(provider); len(names) > 0 {
		r.provider, r.alias = names[0], ""
		if namesAlias(provider) {
			r.alias = file.spelling(provider)
		}
	}
	if filename := localFileName(block); filename != nil {
		r.fleeting = nil
		if isInWorkDirectory(filename) {
			r.fleeting = new(spotAt(block.DefRange, r.typeName+" in the work directory"))
		}
	}
}

// wiring is a digest of the aliases that the module's resources and calls use, or nil for none.
func (c *contents) wiring() []byte {
	var wires []string
	for address, r := range c.resources {
		if r.alias != "" {
			wires = append(wires, address+" "+r.alias)
		}
	}
	for name, call := range c.calls {
		if len(call.aliases) > 0 {
			wires = append(wires, "module."+name+" "+strings.Join(sortedSet(call.aliases), " "))
		}
	}
	if len(wires) == 0 {
		return nil
	}
	sum := sha256.Sum256([]byte(strings.Join(sortedSet(wires), "\n")))
	return sum[:]
}

func namesAlias(provider hcl.Expression) bool { return len(referenceNames(provider)) > 1 }

// spelling is a reference as written, with its instance key, but without spaces and outer quotes.
func (f configFile) spelling(expr hcl.Expression) string {
	return strings.Trim(strings.Join(strings.Fields(string(expr.Range().SliceBytes(f.src))), ""), `"`)
}

// refactoredTypes returns the types that import, moved and removed blocks name.
func refactoredTypes(body hcl.Body) (types []string) {
	for _, block := range slices.Concat(blocks(body, "import"), blocks(body, "moved"), blocks(body, "removed")) {
		for _, end := range []string{"from", "to"} {
			names := referenceNames(attribute(block.Body, end))
			for len(names) >= 2 && names[0] == "module" {
				names = names[2:]
			}
			if len(names) >= 2 { // TYPE.NAME, perhaps after "data" or "resource"
				types = append(types, names[len(names)-2])
			}
		}
	}
	return types
}

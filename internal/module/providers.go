package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	tfaddr "github.com/hashicorp/terraform-registry-address"
)

// requiredProviders maps the local names of a file to sources, which are "" where left out.
func requiredProviders(body hcl.Body) map[string]string {
	sources := map[string]string{}
	for _, settings := range blocks(body, "terraform") {
		for _, block := range blocks(settings.Body, "required_providers") {
			attrs, _ := block.Body.JustAttributes()
			for name, attr := range attrs {
				sources[name] = ""
				// Not evaluated as a whole: configuration_aliases holds references.
				pairs, _ := hcl.ExprMap(attr.Expr)
				for _, pair := range pairs {
					if text(pair.Key) == "source" {
						sources[name] = text(pair.Value)
					}
				}
			}
		}
	}
	return sources
}

// providerAddress is false for the built-in provider, and for a source that the
// engine will refuse.
func providerAddress(localName, source, registry string) (string, bool) {
	if len(localName)+len(source) > longestWord {
		return "", false
	} else if source == "" {
		if localName == "terraform" {
			return "", false
		}
		source = localName
	}
	switch strings.Count(source, "/") {
	case 0:
		source = registry + "/hashicorp/" + source
	case 1:
		source = registry + "/" + source
	}
	provider, err := tfaddr.ParseProviderSource(source)
	if err != nil || provider.IsBuiltIn() {
		return "", false
	}
	return strings.ToLower(provider.String()), true
}

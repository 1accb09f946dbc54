package outputs

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/mistake"
	"github.com/manent-deployer/tfdeploy/internal/redact"
)

const maxPatternBytes = 4096

// CheckForm adds to a list what is wrong with an export as it is written.
func CheckForm[E ~export[F], F ~string](wrong *mistake.List, name string, spec E) {
	e := export[F](spec)
	key, hasPrefix := strings.CutPrefix(e.From, fromPrefix)
	if host, output, hasHost := splitName(key); !hasPrefix || output == "" || hasHost && host == "" {
		wrong.Add("export %q is from %q, but must be from deploy.NAME, where NAME is an output", name, e.From)
	}
	if format := cmp.Or(e.Format, formatString); format != formatString && format != formatTargets {
		wrong.Add("export %q has the format %q, but must have string or targets", name, e.Format)
	} else if format == formatTargets && e.Pattern != "" {
		wrong.Add("export %q has a pattern, which is only for the format string", name)
	}
	if len(e.Pattern) > maxPatternBytes {
		wrong.Add("export %q has a pattern of %d bytes, and the limit is %d", name, len(e.Pattern), maxPatternBytes)
	} else if _, err := regexp.Compile(e.Pattern); err != nil {
		wrong.Add("export %q: %v", name, err)
	}
}

// Foresee returns a message for each export that cannot succeed, whatever is applied.
// The module's outputs are given by name, with whether each is declared sensitive.
func Foresee[E ~export[F], F ~string](exports map[string]E, hosts []string, declared map[string]bool) (failures []string) {
	for _, name := range slices.Sorted(maps.Keys(exports)) {
		host, output, hasHost := splitName(strings.TrimPrefix(export[F](exports[name]).From, fromPrefix))
		var fault, advice string
		switch sensitive, ok := declared[output]; {
		case hasHost && !slices.Contains(hosts, host):
			fault, advice = fmt.Sprintf("%q is not a target", host), suggest(host, hosts, "name one that is")
		case !ok:
			fault = fmt.Sprintf("the module declares no output %q", output)
			advice = suggest(output, slices.Sorted(maps.Keys(declared)), "declare it, or remove the export")
		case sensitive:
			fault, advice = fmt.Sprintf("output %q is sensitive", output), adviceNoSecrets
		default:
			continue
		}
		failures = append(failures, redact.Printable(fmt.Sprintf("export %q: %s; nothing was applied\n%s", name, fault, advice)))
	}
	return failures
}

func suggest(typed string, known []string, otherwise string) string {
	if nearest, edits := mistake.Nearest(typed, known); edits >= 0 {
		return fmt.Sprintf("the nearest is %q", nearest)
	}
	return otherwise
}

package outputs

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

const (
	fromPrefix    = "deploy."
	formatString  = "string"
	formatTargets = "targets"

	adviceNoSecrets = "an export never carries a secret; export the secret's name instead"
)

// Export reads the exports of a fleet that is deployed, and returns a message for each that fails.
func Export[X ~exported[F, H], E ~export[F], F ~string, H ~host](f Fleet, exports map[string]E) (values map[string]X, failures []string) {
	values = map[string]X{}
	for _, name := range slices.Sorted(maps.Keys(exports)) {
		if value, err := read[F, H](f, export[F](exports[name])); err != nil {
			fault, advice, _ := strings.Cut(err.Error(), "\n")
			message := fmt.Sprintf("export %q: %s; no target has failed\n%s", name, fault, advice)
			failures = append(failures, redact.Printable(strings.TrimSpace(message)))
		} else {
			values[name] = X(value)
		}
	}
	return orNil(values), failures
}

func read[F ~string, H ~host](f Fleet, e export[F]) (exported[F, H], error) {
	value := exported[F, H]{Format: cmp.Or(e.Format, formatString)}
	sources, err := f.sources(strings.TrimPrefix(e.From, fromPrefix))
	if err != nil {
		return value, err
	} else if value.Format == formatString {
		value.Value, err = readString(sources, e.Pattern)
		return value, err
	}
	hosts, err := joinHosts(sources)
	for _, h := range hosts {
		value.Targets = append(value.Targets, H(h))
	}
	return value, err
}

// A source is one output of one target.
type source struct{ host, name, value string }

// String names it, without its value.
func (s source) String() string { return fmt.Sprintf("output %q of target %q", s.name, s.host) }

// sources returns the output of every target that NAME or HOST.NAME stands for.
// One that lacks it is an error, or the export would pass for the whole fleet's.
func (f Fleet) sources(key string) ([]source, error) {
	host, name, hasHost := splitName(key)
	var sources []source
	for _, target := range f {
		if hasHost && target.Host != host {
			continue
		}
		value, ok := target.Values[name]
		s := source{target.Host, name, value}
		switch {
		case slices.Contains(target.Withheld, name):
			return nil, fmt.Errorf("%s is withheld, because it is sensitive or holds a secret\n%s", s, adviceNoSecrets)
		case !ok:
			return nil, fmt.Errorf("%s is null or missing\ngive it a value on every target; a list without hosts is []", s)
		}
		sources = append(sources, s)
	}
	if len(sources) == 0 {
		return nil, fmt.Errorf("%q is not a target", host)
	}
	return sources, nil
}

func readString(sources []source, pattern string) (string, error) {
	first := sources[0]
	if i := slices.IndexFunc(sources, func(s source) bool { return s.value != first.value }); i >= 0 {
		return "", fmt.Errorf("%s is not the same as that of %q\npick one with deploy.HOST.%s", sources[i], first.host, first.name)
	}
	if pattern == "" {
		return first.value, nil
	}
	whole, err := regexp.Compile(pattern)
	if err != nil {
		return "", err
	}
	whole.Longest()
	if !slices.Equal(whole.FindStringIndex(first.value), []int{0, len(first.value)}) {
		return "", fmt.Errorf("%s does not match the pattern %#q as a whole", first, pattern)
	}
	return first.value, nil
}

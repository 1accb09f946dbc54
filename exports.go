package tfdeploy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const exportPrefix = "deploy."

// An Export picks an output for later deploys.
type Export struct {
	// From is "deploy." and a key of [Result.Outputs].
	From string `json:"from"`
	// Format defaults to [ExportString].
	Format ExportFormat `json:"format,omitempty"`
	// Pattern is a regular expression that the whole of a string must match.
	// By default any string does.
	Pattern string `json:"pattern,omitempty"`
}

// An ExportFormat says how an output is read.
type ExportFormat string

// The formats of an export.
const (
	ExportString ExportFormat = "string"
	// ExportTargets reads a list of hosts, or of {host, port, user, labels}
	// objects. The lists of several targets are joined.
	ExportTargets ExportFormat = "targets"
)

// Exported is the value of an [Export].
type Exported struct {
	Format  ExportFormat     `json:"format"`
	Value   string           `json:"value,omitempty"`
	Targets []ExportedTarget `json:"targets,omitempty"`
}

// An ExportedTarget is a target for a later deploy. Port and User are for hosts
// that deploy to it by other means.
type ExportedTarget struct {
	Host   string            `json:"host"`
	Port   int               `json:"port,omitempty"`
	User   string            `json:"user,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

func (m *mistakes) checkExports(exports map[string]Export) {
	for _, name := range slices.Sorted(maps.Keys(exports)) {
		e := exports[name]
		m.checkName("an export's name", name)
		if output, ok := strings.CutPrefix(e.From, exportPrefix); !ok || output == "" {
			m.Add("export %q is from %q, but must be from deploy.NAME, where NAME is an output", name, e.From)
		}
		if format := cmp.Or(e.Format, ExportString); format != ExportString && format != ExportTargets {
			m.Add("export %q has the format %q, but must have string or targets", name, e.Format)
		} else if format == ExportTargets && e.Pattern != "" {
			m.Add("export %q has a pattern, which is only for the format string", name)
		}
		if _, err := regexp.Compile(e.Pattern); err != nil {
			m.Add("export %q: %v", name, err)
		}
	}
}

func export(exports map[string]Export, result *Result) (values map[string]Exported, failures []*Error) {
	for _, name := range slices.Sorted(maps.Keys(exports)) {
		value, err := exports[name].read(result)
		if err != nil {
			e := newError(CodeInvalidExport, "export %q: %v; the deploy itself has succeeded", name, err)
			e.Phase, failures = PhaseOutputs, append(failures, e)
			continue
		}
		put(&values, name, value)
	}
	return values, failures
}

func (e Export) read(result *Result) (Exported, error) {
	output := strings.TrimPrefix(e.From, exportPrefix)
	var values []string
	for _, target := range result.Targets {
		if value, ok := target.Outputs[output]; ok {
			values = append(values, value)
		} else if name, ok := strings.CutPrefix(output, target.Host+"."); ok && !strings.Contains(name, ".") {
			if value, ok := target.Outputs[name]; ok {
				values = append(values, value)
			}
		}
	}
	switch _, agreed := result.Outputs[output]; {
	case len(values) == 0:
		return Exported{}, fmt.Errorf("there is no output %q among %q, which leaves out those that are null, sensitive or hold a secret",
			output, outputNames(result.Targets))
	case e.Format == ExportTargets:
		targets, err := joinTargets(values)
		if err != nil {
			return Exported{}, fmt.Errorf("output %q %w", output, err)
		}
		return Exported{Format: ExportTargets, Targets: targets}, nil
	case !agreed && len(result.Targets) > 1:
		return Exported{}, fmt.Errorf("output %q is not the same on all targets; pick one with deploy.HOST.%s", output, output)
	}
	pattern, err := regexp.Compile(cmp.Or(e.Pattern, "(?s).*"))
	if err != nil {
		return Exported{}, err
	}
	pattern.Longest()
	if match := pattern.FindStringIndex(values[0]); !slices.Equal(match, []int{0, len(values[0])}) {
		return Exported{}, fmt.Errorf("output %q does not match the pattern %s as a whole", output, e.Pattern)
	}
	return Exported{Format: ExportString, Value: values[0]}, nil
}

func outputNames(targets []TargetResult) []string {
	var names []string
	for _, target := range targets {
		names = slices.AppendSeq(names, maps.Keys(target.Outputs))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// joinTargets joins JSON lists of targets. Several lists may name the same target, if they agree on it.
func joinTargets(lists []string) ([]ExportedTarget, error) {
	var joined []ExportedTarget
	seen := map[string]ExportedTarget{}
	for _, list := range lists {
		var items []json.RawMessage
		if json.Unmarshal([]byte(list), &items) != nil {
			return nil, errors.New("is not a list")
		}
		for i, item := range items {
			target, err := readTarget(item)
			if err != nil {
				return nil, fmt.Errorf("has at index %d neither a host nor a {host, port, user, labels} object: %w", i, err)
			}
			if earlier, ok := seen[target.Host]; !ok {
				joined, seen[target.Host] = append(joined, target), target
			} else if !reflect.DeepEqual(earlier, target) {
				return nil, fmt.Errorf("has host %q twice, with different settings", target.Host)
			}
		}
	}
	return joined, nil
}

// readTarget takes a port or label of any scalar type, since the engine turns
// the numbers of a map into strings, and leaves those of an object as they are.
func readTarget(item json.RawMessage) (target ExportedTarget, err error) {
	var members, labels map[string]json.RawMessage
	if json.Unmarshal(item, &target.Host) != nil && json.Unmarshal(item, &members) != nil {
		return target, errors.New("it is of another type")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var ok bool
		switch value := members[name]; name {
		case "host":
			ok = json.Unmarshal(value, &target.Host) == nil
		case "user":
			ok = json.Unmarshal(value, &target.User) == nil
		case "labels":
			ok = json.Unmarshal(value, &labels) == nil
		case "port":
			port, err := strconv.ParseUint(cmp.Or(scalarText(value), "0"), 10, 16)
			target.Port, ok = int(port), err == nil
		default:
			return target, fmt.Errorf("it has the member %q", name)
		}
		if !ok {
			return target, fmt.Errorf("its %s cannot be %.40s", name, members[name])
		}
	}
	for name, value := range labels {
		if value[0] == '{' || value[0] == '[' {
			return target, errors.New("each label must be a single value")
		}
		put(&target.Labels, name, scalarText(value))
	}
	var wrong mistakes
	if wrong.checkName("the host", target.Host); len(wrong.List) > 0 {
		return target, errors.New(wrong.List[0])
	}
	return target, nil
}

// scalarText is a string's contents, nothing for null, and any other value as it is written.
func scalarText(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

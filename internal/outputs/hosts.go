package outputs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Depth needs no limit of its own: nothing may nest below a host's labels, and nothing here recurses.
const (
	maxListBytes = 4 << 20
	maxHosts     = 100_000
)

// joinHosts joins JSON lists of hosts. Several lists may name the same host, if they agree on it.
func joinHosts(lists []source) ([]host, error) {
	var joined []host
	seen := map[string]host{}
	for _, list := range lists {
		err := eachHost(list.value, func(h host) error {
			switch earlier, ok := seen[h.Host]; {
			case ok && !reflect.DeepEqual(earlier, h):
				return fmt.Errorf("names host %.100q a second time, with different settings", h.Host)
			case !ok && len(joined) == maxHosts:
				return fmt.Errorf("takes the export past the limit of %d hosts", maxHosts)
			case !ok:
				joined, seen[h.Host] = append(joined, h), h
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s %w", list, err)
		}
	}
	return joined, nil
}

// eachHost decodes one item at a time, so that a long list of wrong ones costs nothing.
func eachHost(list string, take func(host) error) error {
	if len(list) > maxListBytes {
		return fmt.Errorf("is larger than the limit of %d MiB", maxListBytes>>20)
	}
	decoder := json.NewDecoder(strings.NewReader(list))
	if opening, _ := decoder.Token(); opening != json.Delim('[') || !json.Valid([]byte(list)) {
		return errors.New("is not a list")
	}
	for i := 0; decoder.More(); i++ {
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		h, err := readHost(item)
		if err != nil {
			return fmt.Errorf("has at index %d neither a host nor a {host, port, user, labels} object: %w", i, err)
		} else if err := take(h); err != nil {
			return err
		}
	}
	return nil
}

func readHost(item json.RawMessage) (h host, err error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(item, &h.Host) != nil && json.Unmarshal(item, &members) != nil {
		return h, errors.New("it is of another type")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var ok bool
		switch value := members[name]; name {
		case "host":
			ok = json.Unmarshal(value, &h.Host) == nil
		case "user":
			ok = json.Unmarshal(value, &h.User) == nil
		case "labels":
			if h.Labels, ok = readLabels(value); !ok {
				return h, errors.New("its labels must be a map in which each is a single value")
			}
		case "port":
			port, err := strconv.ParseUint(cmp.Or(scalarText(value), "0"), 10, 16)
			h.Port, ok = int(port), err == nil
		default:
			return h, fmt.Errorf("it has the member %.40q", name)
		}
		if !ok {
			return h, fmt.Errorf("its %s cannot be %.40s", name, members[name])
		}
	}
	if strings.TrimSpace(h.Host) == "" {
		return h, errors.New("the host is missing")
	} else if strings.ContainsFunc(h.Host, unicode.IsControl) {
		return h, fmt.Errorf("the host, %.100q, has characters that cannot be printed", h.Host)
	}
	return h, nil
}

// readLabels leaves out a null label. As an empty one it would fill a placeholder with nothing.
func readLabels(object json.RawMessage) (map[string]string, bool) {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return nil, false
	}
	labels := map[string]string{}
	for name, value := range members {
		if value[0] == '{' || value[0] == '[' {
			return nil, false
		} else if string(value) != "null" {
			labels[name] = scalarText(value)
		}
	}
	return orNil(labels), true
}

// scalarText is a string's contents, nothing for null, and any other value as it is
// written. The engine turns the numbers of a map into strings, but not those of an object.
func scalarText(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

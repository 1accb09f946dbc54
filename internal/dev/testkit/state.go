package testkit

import (
	"encoding/json"
	"slices"
	"testing"
)

// Resources lists, in order, the addresses of the managed objects in a state
// file, such as module.web.random_id.name["a"]. An empty file has none.
func Resources(t testing.TB, stateFile []byte) []string {
	t.Helper()
	if len(stateFile) == 0 {
		return nil
	}
	var state struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                []struct {
				Key json.RawMessage `json:"index_key"`
			}
		}
	}
	must(t, json.Unmarshal(stateFile, &state))

	var addresses []string
	for _, resource := range state.Resources {
		if resource.Mode != "managed" {
			continue
		}
		for _, instance := range resource.Instances {
			address := resource.Type + "." + resource.Name
			if resource.Module != "" {
				address = resource.Module + "." + address
			}
			if instance.Key != nil {
				address += "[" + string(instance.Key) + "]"
			}
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

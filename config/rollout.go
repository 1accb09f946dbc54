package config

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// servers reads the rollout section of manent's own file, which lies beside
// plugins. It leaves the keys of other metrics systems to manent.
func (d *decoder) servers(n *yaml.Node, s *settings) {
	v := reflect.ValueOf(&s.Rollout).Elem()
	if n.Kind != yaml.MappingNode {
		d.decode(n, "rollout", v)
		return
	}
	own := fieldsOf(v.Type())
	d.fill(slices.DeleteFunc(d.entries(n), func(e entry) bool { return nearKey(e.key.Value, own) == "" }), "rollout", v)
}

package changes

import (
	"maps"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// OutputsFromStream is [Plan.Outputs] for a plan that [FromStream] could read.
func OutputsFromStream(stream *tf.Stream) (outputs []Output) {
	for _, name := range slices.Sorted(maps.Keys(stream.OutputActions)) {
		if action := stream.OutputActions[name]; action != "noop" {
			outputs = append(outputs, Output{Name: name, Action: action})
		}
	}
	return outputs
}

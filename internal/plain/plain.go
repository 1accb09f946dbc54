// Package plain handles data that survives JSON.
package plain

import "encoding/json"

// Copy returns a value that shares no memory with the one given.
func Copy[T any](value T) (copied T, err error) {
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &copied)
	}
	return copied, err
}

package tfdeploytest

import "github.com/manent-deployer/tfdeploy/internal/tf/script"

// Values are an object's attributes, or a module's outputs. Each is anything that encodes as JSON.
type Values map[string]any

// Sensitive marks the value of an output as such.
type Sensitive struct{ Value any }

// A Change is what a plan does to one object. Its values are for guards that
// read the whole plan, and may be nil.
type Change struct {
	address, action string
	before, after   Values
}

// Create plans a new object.
func Create(address string, values Values) Change { return Change{address, script.Create, nil, values} }

// Update plans to change an object in place.
func Update(address string, before, after Values) Change {
	return Change{address, script.Update, before, after}
}

// Replace plans to destroy an object, and to create it again.
func Replace(address string, before, after Values) Change {
	return Change{address, script.Replace, before, after}
}

// Delete plans to destroy an object.
func Delete(address string, values Values) Change { return Change{address, script.Delete, values, nil} }

// Keep puts an object in the state that the plan leaves alone, such as one that is protected.
func Keep(address string, values Values) Change { return Change{address, script.Keep, values, values} }

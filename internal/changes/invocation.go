package changes

import "cmp"

// An invocation is one run of an action block.
type invocation struct {
	Address string `json:"address"`
	Trigger *struct {
		Resource string `json:"triggering_resource_address"`
		Event    string `json:"action_trigger_event"`
	} `json:"lifecycle_action_trigger"`
}

// events spells the plan's events as a module does.
var events = map[string]string{
	"BeforeCreate": "before_create", "AfterCreate": "after_create",
	"BeforeUpdate": "before_update", "AfterUpdate": "after_update",
	"BeforeDestroy": "before_destroy", "AfterDestroy": "after_destroy",
}

func (i invocation) reason() string {
	if i.Trigger == nil {
		return "invoked on request"
	}
	return "triggered by " + cmp.Or(events[i.Trigger.Event], i.Trigger.Event) + " of " + i.Trigger.Resource
}

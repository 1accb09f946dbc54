package tfdeploy

import (
	"context"
	"slices"
)

// A State is where one target's state lives.
type State struct {
	Host string `json:"host"`
	// ID is the same for all requests that lead to this state, whatever their
	// credentials. It is a digest of the backend's type, address and workspace.
	ID string `json:"id"`
	// FormerID is the ID that the first release of tfdeploy gave this state, if it differs.
	FormerID string `json:"former_id,omitempty"`
	// Modules is a digest of the remote child modules as fetched, if there are any. See [Target.Modules].
	Modules string `json:"modules,omitempty"`
	// Blocked is why this machine refuses to deploy the state, if it does.
	Blocked *Error `json:"blocked,omitempty"`
}

// States identifies each target's state, for a host that queues work by state.
// It runs the engine's init, takes no lock and plans nothing.
func (d *Deployer) States(ctx context.Context, req Request) ([]State, error) {
	c := d.newCall(req, toWatch)
	defer c.close()
	states := make([]State, len(req.Targets))
	identify := func(r *run, ctx context.Context) error {
		if err := r.open(ctx); err != nil {
			return err
		}
		state := &states[slices.Index(c.runs, r)]
		state.Host, state.ID = r.host, r.stateID
		err := r.checkJournal(ctx)
		if errs := Errors(err); len(errs) == 1 {
			state.Blocked, err = errs[0], nil
			state.Blocked.Target, state.Blocked.Message = r.host, c.clean(state.Blocked.Message)
		}
		return err
	}
	_, err := c.do(ctx, "states", c.validate, c.prepare, func(ctx context.Context) error { return c.each(ctx, c.runs, identify) })
	if err != nil {
		return nil, err
	}
	return states, nil
}

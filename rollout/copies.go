package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/callback"
	"github.com/manent-deployer/tfdeploy/internal/plain"
)

// callWithCopy calls the host's code, which can then neither change value nor end the process.
func callWithCopy[T any](ctx context.Context, call func(context.Context, T) error, value T) error {
	copied, err := plain.Copy(value)
	if err != nil {
		return err
	}
	return callback.Run(ctx, func() error { return call(ctx, copied) })
}

// checkSameRequest refuses a request that the stages, probes and approvals were not made for.
func checkSameRequest(own, running tfdeploy.Request) error {
	running, copyErr := plain.Copy(running)
	want, ownErr := json.Marshal(withoutPins(own))
	got, runningErr := json.Marshal(withoutPins(running))
	if err := errors.Join(copyErr, ownErr, runningErr); err != nil || bytes.Equal(got, want) {
		return err
	}
	var wrong mistakes
	wrong.add("the schedule was made for another request, that of %q %q in %q; nothing was applied; make a schedule for each request",
		own.Artifact.Name, own.Artifact.Version, own.Environment)
	return wrong.err()
}

// withoutPins leaves out what may be filled in later without changing what a request
// asks for, and the operation, which a sealed plan brings with it.
func withoutPins(req tfdeploy.Request) tfdeploy.Request {
	req.Operation = tfdeploy.Operation{}
	req.Artifact.Type, req.Artifact.SHA256 = "", ""
	req.Targets = slices.Clone(req.Targets)
	for i := range req.Targets {
		target := &req.Targets[i]
		target.Remote, target.Modules, target.ProtectedElsewhere = nil, "", nil
	}
	return req
}

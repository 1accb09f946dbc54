package manent

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/manent-deployer/tfdeploy"
)

// noChanges is the fingerprint of a plan with nothing to do.
const noChanges = "none"

// fingerprint is the same for two plans exactly if they make the same changes, to
// the last value. It depends on the key, so that it confirms no guess at a secret.
func fingerprint(ctx context.Context, review tfdeploy.Review, key tfdeploy.Key) (string, error) {
	if !review.Summary.HasChanges {
		return noChanges, nil
	}
	plan, err := review.Plan(ctx)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(plan.OutputChanges, func(_ string, c *tfjson.Change) bool { return c.Actions.NoOp() })
	objects := slices.DeleteFunc(plan.ResourceChanges, func(c *tfjson.ResourceChange) bool {
		return c.Change.Actions.NoOp() && c.PreviousAddress == "" && c.Change.Importing == nil
	})
	sum := hmac.New(sha256.New, []byte(key.Reveal()))
	err = json.NewEncoder(sum).Encode(tfjson.Plan{ResourceChanges: objects, OutputChanges: plan.OutputChanges, ActionInvocations: plan.ActionInvocations})
	return hex.EncodeToString(sum.Sum(nil)), err
}

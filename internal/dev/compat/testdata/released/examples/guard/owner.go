package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/manent-deployer/tfdeploy"
)

// bucketsHaveOwners needs values, which the summary lacks, and so asks for the
// whole plan. That also lists the buckets that do not change.
func bucketsHaveOwners(ctx context.Context, review tfdeploy.Review) error {
	plan, err := review.Plan(ctx)
	if err != nil {
		return err
	}
	var ownerless []string
	for _, resource := range plan.ResourceChanges {
		remains := resource.Change.After != nil && !resource.Change.Actions.Forget()
		if resource.Mode == tfjson.ManagedResourceMode && resource.Type == "aws_s3_bucket" && remains && !hasOwner(resource.Change) {
			ownerless = append(ownerless, resource.Address)
		}
	}
	if len(ownerless) > 0 {
		return fmt.Errorf("give these buckets an owner tag that is known when planning: %s", strings.Join(ownerless, ", "))
	}
	return nil
}

// hasOwner says no when in doubt: a value that is not known yet is absent.
func hasOwner(change *tfjson.Change) bool {
	var bucket struct {
		Tags map[string]string `json:"tags"`
		// TagsAll includes the provider's default_tags.
		TagsAll map[string]string `json:"tags_all"`
	}
	planned, err := json.Marshal(change.After)
	return err == nil && json.Unmarshal(planned, &bucket) == nil && bucket.Tags["owner"]+bucket.TagsAll["owner"] != ""
}

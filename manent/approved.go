package manent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// ApprovedPlans has a dry-run seal each target's plan, and a deploy apply exactly that.
type ApprovedPlans struct {
	// Dir keeps the plans. It is made private, and one user's processes may share it.
	Dir string
	Key tfdeploy.Key
}

// approved is the flow of [ApprovedPlans]. Each target has a seal, and so calls
// of its own, because manent may deploy in other batches than it has dry-run.
type approved struct {
	shelf shelf
	key   tfdeploy.Key
}

func newApproved(config ApprovedPlans) (approved, error) {
	if config.Key.Reveal() == "" {
		return approved{}, &tfdeploy.Error{Code: tfdeploy.CodeInvalidRequest, Message: "approved_plans has no key"}
	} else if err := tree.MkdirPrivate(config.Dir); err != nil {
		return approved{}, &tfdeploy.Error{Code: tfdeploy.CodeInvalidRequest, Message: "approved_plans.dir cannot be used: " + err.Error()}
	}
	return approved{shelf(config.Dir), config.Key}, nil
}

func (a approved) dryRun(ctx context.Context, b batch) (outcome, error) {
	all, err := split(ctx, b)
	defer all.close()
	if err == nil {
		err = survey(ctx, b, all)
	}
	if err == nil {
		err = all.each(func(j *job) error { return a.planAndSeal(ctx, b.deployer, j) })
	}
	// Nobody sees the plans of a dry-run that fails, so none of them is kept.
	if err == nil {
		err = a.shelf.locked(ctx, func() error { return a.offer(b, all) })
	}
	done := all.outcome()
	done.digests = map[string]string{}
	for _, j := range all {
		done.digests[j.result.Host] = j.seal.Digest
	}
	return done, err
}

// survey does what calls for one target cannot: it refuses two targets on
// one state, and finds the patterns of protect that match in any of them.
func survey(ctx context.Context, b batch, all jobs) error {
	if len(all) == 1 {
		return nil
	}
	states, err := b.deployer.States(ctx, b.Request)
	var protected []string
	for _, state := range states {
		protected = append(protected, state.Protected...)
	}
	protected = slices.Compact(slices.Sorted(slices.Values(protected)))
	for _, j := range all {
		j.req.Targets[0].ProtectedElsewhere = protected
		if slices.ContainsFunc(tfdeploy.Errors(err), func(e *tfdeploy.Error) bool { return e.Target == j.result.Host }) {
			j.result.Status = tfdeploy.StatusFailed
		}
	}
	return err
}

func (a approved) planAndSeal(ctx context.Context, deployer *tfdeploy.Deployer, j *job) error {
	j.seal.Protected = j.req.Targets[0].ProtectedElsewhere
	deployer, err := deployer.With(tfdeploy.WithGuard(tfdeploy.GuardFunc(func(ctx context.Context, review tfdeploy.Review) (err error) {
		j.seal.Changes, err = fingerprint(ctx, review, a.key)
		return err
	})))
	if err != nil {
		return err
	}
	plan, err := deployer.Plan(ctx, j.req)
	if j.result = plan.Result().Targets[0]; err != nil {
		return err
	}
	defer plan.Close()
	return a.shelf.draft(&j.seal, plan, a.key)
}

// offer shelves a dry-run's plans. Where an unused one has other changes, neither can be applied.
func (a approved) offer(b batch, all jobs) error {
	if err := a.shelf.sweep(); err != nil {
		return err
	}
	for _, j := range all {
		earlier, err := a.shelf.read(j.slot)
		if err != nil {
			return err
		}
		if earlier != nil && earlier.rivals(j.seal.record) {
			b.logger.Warn("tfdeploy: an unused dry-run has other changes, so the next deploy will be refused", "target", j.result.Host)
			err = a.shelf.note(j.slot, record{Contested: true, Expires: j.seal.Expires})
		} else {
			err = a.shelf.put(j.slot, j.seal)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a approved) deploy(ctx context.Context, b batch) (outcome, error) {
	all, err := split(ctx, b)
	defer all.close()
	var shelved map[slot]record
	if err == nil {
		err = a.shelf.locked(ctx, func() (err error) {
			shelved, err = a.shelf.records()
			return errors.Join(err, a.find(all), a.shelf.sweep())
		})
	}
	if err == nil {
		err = a.apply(ctx, b, all)
	}
	if err != nil && !tfdeploy.Retryable(err) {
		a.tidy(ctx, b, func() error { return a.abandon(all[0].slot.release(), shelved) })
	}
	return all.outcome(), err
}

// apply guards every job's plan before it applies any.
func (a approved) apply(ctx context.Context, b batch, all jobs) error {
	err := all.each(func(j *job) error { return a.open(ctx, b.deployer, j) })
	if err == nil {
		err = all.inTurn(b.atOnce, func(j *job) error {
			result, err := b.deployer.Apply(ctx, j.plan)
			j.result = result.Targets[0]
			return err
		})
	}
	a.tidy(ctx, b, func() error { return a.settle(all, tfdeploy.Retryable(err)) })
	for _, j := range all {
		if j.result.Status == tfdeploy.StatusPlanned {
			j.result.Status = tfdeploy.StatusSkipped
		}
	}
	return err
}

// tidy updates the shelf after a deploy, whose outcome a failure here must not change.
func (a approved) tidy(ctx context.Context, b batch, work func() error) {
	if err := a.shelf.locked(context.WithoutCancel(ctx), work); err != nil {
		b.logger.Warn("tfdeploy: approved_plans.dir was not updated after the deploy", "error", err)
	}
}

// find gives each job its seal, or refuses it.
func (a approved) find(all jobs) error {
	for _, j := range all {
		found, err := a.shelf.read(j.slot)
		switch {
		case err != nil:
			j.err = err
		case found == nil:
			j.refuse(tfdeploy.CodePlanMismatch, "no dry-run has left a plan for this artifact, these parameters and this target")
		case found.expired():
			j.refuse(tfdeploy.CodePlanExpired, "the dry-run's plan has expired")
		case found.Contested:
			j.refuse(tfdeploy.CodePlanMismatch, "two dry-runs differ in their changes, so nobody can tell which was approved, and both are dropped")
		default:
			j.seal, j.err = a.shelf.take(j.slot, *found)
		}
		if j.err != nil {
			j.result.Status = tfdeploy.StatusRefused
		}
	}
	return all.err()
}

func (j *job) refuse(code tfdeploy.Code, reason string) {
	j.result.Status = tfdeploy.StatusRefused
	j.err = &tfdeploy.Error{
		Code: code, Target: j.result.Host, Message: fmt.Sprintf("%s; nothing was applied\nmake a new dry-run, approve it, and deploy again", reason),
	}
}

// open guards a job's sealed plan. If that is used up, the deploy is being repeated, and may find nothing to do.
func (a approved) open(ctx context.Context, deployer *tfdeploy.Deployer, j *job) (err error) {
	j.req.Targets[0].ProtectedElsewhere = j.seal.Protected
	if j.seal.file != nil {
		j.plan, err = deployer.Open(ctx, j.req, j.seal.file, a.key, j.seal.Digest)
		j.result = j.plan.Result().Targets[0]
		return err
	}
	j.plan, err = deployer.Plan(ctx, j.req)
	if j.result = j.plan.Result().Targets[0]; err == nil && j.result.HasChanges {
		j.refuse(tfdeploy.CodePlanMismatch, "the dry-run's plan was applied already, and there are new changes that nobody has approved")
	}
	return cmp.Or(err, j.err)
}

// settle removes the plans that were used, or that never can be.
func (a approved) settle(all jobs, retried bool) error {
	var failures []error
	for _, j := range all {
		now, err := a.shelf.read(j.slot)
		switch status := j.result.Status; {
		case now == nil || now.Contested || now.Digest != j.seal.Digest: // Another call has been here since.
		case status == tfdeploy.StatusApplied || status == tfdeploy.StatusUnchanged:
			used := record{Expires: now.Expires, Protected: now.Protected}
			if retried { // The retry must not apply the changes of a dry-run that comes in between.
				used.Changes = noChanges
			}
			err = a.shelf.note(j.slot, used)
		case j.err != nil && !tfdeploy.Retryable(j.err):
			err = a.shelf.remove(j.slot)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// abandon follows a deploy that has failed for good, and so has spent its approval. What it
// found of its release, in any batch, is then no rival of the next dry-run. Otherwise the next
// deploy would be refused too, perhaps in the middle of its rollout.
func (a approved) abandon(release string, found map[slot]record) error {
	shelved, err := a.shelf.records()
	for at, r := range shelved {
		switch {
		case at.release() != release || r.Digest != found[at].Digest || !r.Expires.Equal(found[at].Expires): // It is another dry-run's.
		case r.Contested:
			err = errors.Join(err, a.shelf.remove(at))
		case r.Changes != "":
			r.Changes = ""
			err = errors.Join(err, a.shelf.write(at, r))
		}
	}
	return err
}

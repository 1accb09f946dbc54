package script

import "github.com/manent-deployer/tfdeploy/internal/tf"

// unsavedState is where the engines leave a state that the backend has refused.
const unsavedState = "errored.tfstate"

func (r *run) apply() error {
	var p plan
	if err := readJSON(r.path(r.operand()), &p); err != nil || !r.lockIsFree() {
		return err
	}
	if p.Base.Serial != r.current().Serial {
		r.fail(diagnostic{Summary: "Saved plan is stale", Detail: "The state was changed by another operation after the plan was created."})
		return nil
	}
	r.applying[r.name] = true
	defer delete(r.applying, r.name)

	next, done := p.Base, []Change{}
	r.announce(p.Changes)
	for _, change := range p.Changes {
		if !r.carryOut(change) {
			break
		}
		if next.put(change.Address, change.After); change.Action == Delete {
			next.remove(change.Address)
		}
		next.Applied, done = append(next.Applied, change.ID), append(done, change)
	}
	if len(done) > 0 {
		r.applies = append(r.applies, Apply{Name: r.name, Done: done, Vars: p.Vars, Env: r.env})
	}
	if next.Serial = r.current().Serial + 1; r.exitCode == 0 {
		next.Outputs = p.Outputs
	}
	if !r.store(next) {
		return writeJSON(r.path(unsavedState), next)
	} else if r.exitCode == 0 {
		r.conclude(p)
	}
	return nil
}

// carryOut reports whether the change was made.
func (r *run) carryOut(change Change) bool {
	for _, step := range change.steps() {
		hook := hookOf(change.Address, step)
		r.tell(message{Type: tf.HookStart, Hook: hook})
		if failure := r.work(change.Address); failure != "" {
			r.tell(message{Type: tf.HookErrored, Hook: hook})
			r.fail(diagnostic{Summary: failure, Address: change.Address})
			return false
		}
		r.tell(message{Type: tf.HookComplete, Hook: hook})
	}
	return true
}

// work is the provider's part. Other commands run while it is held.
func (r *run) work(address string) (failure string) {
	if hold := r.scripted.Hold; hold != nil {
		r.mu.Unlock()
		hold.Reached()
		select {
		case <-hold.Released:
		case <-r.ctx.Done():
		}
		r.mu.Lock()
	}
	if r.ctx.Err() != nil {
		r.interrupts = 1
		return "the operation was interrupted"
	} else if address == r.scripted.FailsAt {
		return r.scripted.ApplyError
	}
	return ""
}

func (r *run) conclude(p plan) {
	r.tell(message{Type: "change_summary", Changes: summaryOf(p.Changes)})
	outputs := map[string]outputMessage{}
	for name, output := range p.Outputs {
		if outputs[name] = (outputMessage{Value: output.Value}); output.Sensitive {
			outputs[name] = outputMessage{Sensitive: true}
		}
	}
	r.tell(message{Type: "outputs", Outputs: outputs})
}

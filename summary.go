package tfdeploy

import "github.com/manent-deployer/tfdeploy/internal/summary"

// Text summarizes the result for a terminal, in full: a headline, the release, each
// target's changes and the warnings. Targets with the same status and changes are
// grouped, and destructions come first. The errors' messages are in [Result.Err].
func (r *Result) Text() string { return r.summary().Text() }

// Markdown summarizes the result for a pull request, like [Result.Text] but with
// the errors. It stays under 60,000 bytes by leaving out the least grave changes,
// and then says so. All names and messages are set as code.
func (r *Result) Markdown() string { return r.summary().Markdown() }

func (r *Result) summary() summary.Summary {
	s := summary.Summary{Release: summary.Release(r.Release)}
	for _, t := range r.Targets {
		s.Targets = append(s.Targets, t.summary())
	}
	for _, e := range r.Errors {
		s.Errors = append(s.Errors, summary.Note{Code: string(e.Code), Target: e.Target, Message: e.Message})
	}
	for _, w := range r.Warnings {
		s.Warnings = append(s.Warnings, summary.Note{Code: string(w.Code), Target: w.Target, Message: w.Message})
	}
	return s
}

func (t TargetResult) summary() summary.Target {
	s := summary.Target{
		Host: t.Host, Status: string(t.Status), HasChanges: t.HasChanges, NewState: t.NewState,
		Add: t.Add, Change: t.Change, Destroy: t.Destroy,
	}
	for _, c := range t.Resources {
		s.Objects = append(s.Objects, summary.Object{
			Address: c.Address, Action: string(c.Action), Previous: c.PreviousAddress, Reason: c.Reason, Progress: string(c.Progress),
		})
	}
	for _, o := range t.ChangedOutputs {
		s.Outputs = append(s.Outputs, summary.Output{Name: o.Name, Action: string(o.Action)})
	}
	for _, d := range t.Drifted {
		s.Drifted = append(s.Drifted, summary.Drift(d))
	}
	return s
}

package changes

// Refreshes is [Plan.List] for a refresh-only plan, which changes nothing but the state.
func (p *Plan) Refreshes() []Change {
	changes := p.List()
	for _, r := range p.drift {
		for _, change := range r.changes() {
			switch change.Action {
			case Delete:
				change.Action, change.Reason = Forget, "it was deleted outside"
			case Update:
				change.Reason = "changed outside; only the state is updated"
			}
			changes = append(changes, change)
		}
	}
	return Sorted(changes)
}

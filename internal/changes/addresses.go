package changes

// Addresses lists all that the plan knows, changed or not, under its present and its previous address.
func (p *Plan) Addresses() []string {
	var addresses []string
	for _, r := range p.resources {
		if addresses = append(addresses, r.Address); r.Previous != "" {
			addresses = append(addresses, r.Previous)
		}
	}
	return addresses
}

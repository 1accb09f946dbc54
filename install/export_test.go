package install

// WithPublicKey trusts this ASCII-armored OpenPGP key instead of the maker's.
func WithPublicKey(armored string) Option {
	return func(p *pinned) { p.publicKey = armored }
}

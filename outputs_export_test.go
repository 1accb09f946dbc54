package tfdeploy

var (
	Collect             = collect
	CheckExportsAgainst = checkExportsAgainst
)

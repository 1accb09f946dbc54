package tfdeploy

// The copies that a deployer makes of what it is given, and of what it hands out.
var (
	CloneRequest = Request.clone
	CloneResult  = (*Result).clone
)

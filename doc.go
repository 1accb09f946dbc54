// Package tfdeploy releases infrastructure with OpenTofu or Terraform from
// inside a Go program.
//
// A [Request] names an artifact, which is a .tgz of a root module, and the
// targets to release it to, each of which is one state. [Deployer.Deploy] plans
// every target, refuses destructive plans, applies exactly what was planned and
// returns the outputs. [Deployer.Plan] and [Deployer.Apply] are its two halves,
// and [Plan.Seal] carries a plan between them, past a person's approval. An
// [Operation] takes an operator's work, such as a replacement or a retirement,
// through the same plan and guard.
//
// Every failure is an [Error] with a stable [Code]. [Retryable] says whether
// making the same call again is safe.
//
// The package prints nothing, handles no signals and changes no process-wide
// state. Cancel a call's context to stop it: the call returns once the engine
// has saved its state and released its lock.
package tfdeploy

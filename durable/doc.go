// Package durable runs rollouts as DBOS workflows, so that they outlive the
// processes that run them: on SQLite for one machine, on PostgreSQL for many.
//
// A [Client] submits releases, answers their approvals and reads their records.
// A [Worker] runs them. The database holds the names of secrets and references
// to them, but no secret and no unsealed plan.
package durable

// Four workflows do the work, each started by the one before:
//
//	release  follows rollout.Schedule, and starts a turn for each plan and apply
//	turn     holds a state: its queue runs one at a time in each partition
//	claim    is taken by a worker with a free slot, which puts the run on its own queue
//	run      calls the Deployer
//
// Each worker has its own queue of runs, for two reasons. A queue has one concurrency
// limit for all who listen to it. And DBOS gives an interrupted workflow to any listener,
// while an interrupted apply must go back to the disk that may hold its state.

// Package campaign knows what is asked for, what is stored and what is left.
//
// A [Plan] (plan.go) joins a config to a program, and checks all that needs no store and no rank.
// [Open] (open.go) then takes ownership, stores what was spooled (open_spool.go), makes sure that
// the stored results mean what the config says (compare.go), finds their positions in an edited
// sweep (renumber.go), and works out the tasks that are [Remaining] (remaining.go).
//
// A stage with after or gather also reads the one that it comes from (upstream.go), removes what it
// has made from results that are gone (outdated.go), and copies those that its tasks need (inputs.go).
//
// A joined run (join.go) is a [Member] of a group, and takes its tasks in leases (leases.go).
//
// A [Driver] (driver.go) runs the user's driver in place of a sweep: it answers the tasks that are
// stored (driver_replay.go), and asks the master for the rest.
package campaign

// Package sqlstore is the logic of a store, written once over what differs between
// PostgreSQL and SQLite (dialect.go).
//
// A batch commits in commit.go: plan.go finds a column for each value, encode.go makes the
// rows, and the owner (owner.go) runs that in one transaction (transaction.go) which holds the
// lock on the campaign's row (state.go). preload.go may load the rows ahead of their turn.
// floats.go keeps what SQLite would lose of a float, and upgrades a campaign of format 1.
//
// Who may write is settled in acquire.go, and kept up in lease.go. Joined runs write together:
// join.go, group.go and commit_joined.go. Readers need none of that: they
// work on a snapshot (snapshot.go). What a cut connection interrupts is repeated in retry.go.
package sqlstore

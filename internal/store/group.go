package store

import (
	"context"
	"fmt"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
)

// ErrFull says that the server has no connection to spare. It is an ErrAway.
var ErrFull = fmt.Errorf("%w: the server is full", ErrAway)

// ErrExpelled says that a joined run is a member no more. It is an ErrFenced.
var ErrExpelled = fmt.Errorf("the other runs have taken this one for dead, and its tasks are theirs%.0w", ErrFenced)

// A Group is the joined runs that own a campaign together, as one of them sees it. Each may commit
// for as long as it is a member. Which tasks are whose is in their leases, which the store only keeps.
// No call holds a lock between two round trips, so a frozen run holds up no other.
type Group interface {
	// First reports whether this run found no other. It alone may define the campaign, and no other
	// joins before its first Swap.
	First() bool
	// Look returns the group as it is now, or ErrFenced once later runs have taken the campaign.
	Look(ctx context.Context) (GroupState, error)
	// Swap replaces the leases, unless they have changed since that version.
	Swap(ctx context.Context, version int64, leases []byte) (swapped bool, err error)
	// Expel ends a run's membership. What it has not committed by then, it never will.
	Expel(ctx context.Context, run int64) error
	// Disconnect ends a member's sessions, and so frees their locks. It stays a member.
	Disconnect(ctx context.Context, run int64) error

	// These read on the connection that the run writes with, so that a full server cannot refuse them.

	// StoredBy returns the positions of a run's results and failures, and FailedBefore those of
	// the failures whose last attempt began before a time.
	StoredBy(ctx context.Context, run int64) ([]int64, error)
	FailedBefore(ctx context.Context, t time.Time) ([]int64, error)
	Count(ctx context.Context) (Counts, error)
}

// A GroupState is what the members share.
type GroupState struct {
	Version int64 // of Leases; 0 until the first Swap, when they are still those of the last group
	Leases  []byte
	Members map[int64]Member // by run
	LastSeq int64
}

// A Member is a joined run.
type Member struct {
	// Pulse changes with each sign of life: a renewal or a commit.
	Pulse int64
	// Silent is the time since its last renewal, on the database's clock. Of another run, it leaves out
	// the time in which this one could not renew either.
	Silent time.Duration
	// Lapsed says that it is taken for dead: it has been silent for Doubt and its sessions are gone, or for clock.Silence.
	Lapsed bool
}

// Doubt is how long a member is sure not to lapse after a renewal.
var Doubt = 3 * clock.Heartbeat

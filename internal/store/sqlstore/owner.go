package sqlstore

import (
	"context"
	"errors"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
)

var errEnded = errors.New("the campaign has been released or dropped")

// An owner is the store.Owner. It runs one transaction at a time, and knows the campaign's row
// as last committed. Its methods in other files reach that state only through the ones here.
type owner struct {
	store    *campaignStore
	lease    *lease
	preloads preloads

	mu       sync.Mutex // keeps Store.Close from the connection during a call
	state    state
	receipts receipts
	conn     Conn // nil until a call needs it
	alone    bool // conn has ended all that may be left of broken connections and preloads
	ended    bool
	dropping bool // a Drop has reached the database, which may have committed it
}

func newOwner(ctx context.Context, s *campaignStore, run *store.Run) (*owner, error) {
	o := &owner{store: s, preloads: preloads{location: s.location}}
	lease, st, err := acquire(ctx, s.location, run, o.preloads.trim)
	if err != nil {
		return nil, err
	}
	o.lease, o.state = lease, *st
	if lease.joined {
		s.reader.lease.Store(lease)
	}
	return o, nil
}

func (o *owner) Run() int64 { return o.lease.run }

func (o *owner) Preload(ctx context.Context, b *store.Batch) {
	if !o.lease.joined { // which cannot know the rows' numbers ahead
		o.preloads.add(ctx, b)
	}
}

func (o *owner) Report(p store.Progress) {
	before := o.lease.progress.Swap(&p)
	if p.Submitted != before.Submitted { // the round's first commit may be hours away
		o.lease.renewNow()
	}
}

func (o *owner) Campaign() *store.Campaign {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state.describe(o.store.name)
}

func (o *owner) receipt(batch int64) store.Receipt {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.receipts.take(batch, o.state.lastSeq)
}

// change runs fn in a transaction that holds the guard, and commits it. After a cut it calls fn
// again, which must then start afresh, unless the catalog shows that the commit went through.
func (o *owner) change(ctx context.Context, fn func(*transaction) error) error {
	var last *transaction
	return o.store.retry(ctx, func() error {
		return o.tryChange(ctx, func(tx *transaction) error {
			if last != nil && last.committing && last.edited && last.revision == tx.revision {
				return nil
			}
			last = tx
			return fn(tx)
		})
	})
}

// tryChange is change, but returns a cut.
func (o *owner) tryChange(ctx context.Context, fn func(*transaction) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return errEnded
	}
	hadPreloads := o.preloads.suspend()
	if hadPreloads {
		o.alone = false
	}
	defer func() {
		if o.conn != nil {
			o.conn.Rollback()
		}
	}()
	idle := o.conn != nil && !o.conn.Broken()
	tx, err := o.begin(ctx)
	if err != nil && idle && o.conn.Broken() && ctx.Err() == nil {
		tx, err = o.begin(ctx) // the connection had died unseen, which says nothing of the server
	}
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		return err
	}
	if err := o.finish(ctx, tx); err != nil {
		return err
	}
	o.preloads.resume(o.state)
	return nil
}

// finishPreload reports whether the batch had a preload, and that is now committed.
func (o *owner) finishPreload(ctx context.Context, batch int64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	tx, err := o.preloads.completeFirst(ctx, batch)
	if err != nil || o.finish(ctx, tx) != nil {
		return false
	}
	o.preloads.removeFirst()
	return true
}

// finish commits a transaction, whose state then becomes the owner's.
func (o *owner) finish(ctx context.Context, tx *transaction) error {
	o.receipts.note(tx.stored, tx.warnings) // now, since the reply may be lost
	sql, args := o.lease.renewal()
	tx.Queue(sql, args...)
	if err := tx.commit(ctx); err != nil {
		return err
	}
	o.state = tx.state
	return nil
}

// connect makes sure of a connection, and that no other session of this owner's holds locks.
func (o *owner) connect(ctx context.Context) error {
	if o.conn == nil || o.conn.Broken() {
		conn, err := o.store.db.Connect(ctx, Writing)
		if err != nil {
			return err
		}
		if o.conn != nil {
			o.conn.Close()
			o.lease.renewNow() // the token has probably been lost too
		}
		o.conn, o.alone = conn, false
	}
	if o.alone {
		return nil
	}
	o.preloads.closeIdle()
	err := o.conn.AddWriter(ctx, o.lease.ownToken(), true)
	if err == nil && o.lease.joined {
		err = o.lease.hold(ctx, o.conn)
	}
	o.alone = err == nil
	return err
}

// begin locks the campaign's row, and learns from it whether a commit whose reply was lost
// went through.
func (o *owner) begin(ctx context.Context) (*transaction, error) {
	if err := o.connect(ctx); err != nil {
		return nil, err
	}
	c := session{o.conn, o.store.location}
	c.Queue(c.dialect.BeginWrite)
	for {
		tx := &transaction{session: c, state: o.state}
		if o.lease.joined {
			tx.member = o.lease.run
		}
		found, err := tx.guard(ctx)
		if err != nil {
			return nil, err
		}
		if found.revision == o.state.revision {
			tx.counters, o.state.counters = found, found
			return tx, nil
		}
		st, err := c.load(ctx)
		if err != nil {
			return nil, err
		}
		o.state = *st
	}
}

func (o *owner) Release(ctx context.Context, outcome string) error {
	defer o.disconnect()
	if o.lease.joined {
		return joinedGroup{o}.leave(ctx, outcome)
	}
	err := o.change(ctx, func(tx *transaction) error {
		tx.Queue("UPDATE "+campaignsTable+" SET owner = 0 WHERE name = $1", tx.name)
		tx.Queue("UPDATE "+runsTable+" SET ended = "+tx.dialect.Now+", outcome = $3 WHERE name = $1 AND number = $2", tx.name, tx.run, cleanName(outcome))
		tx.Queue("DELETE FROM "+runsTable+" WHERE name = $1 AND number = 0", tx.name)
		return nil
	})
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}

func (o *owner) Drop(ctx context.Context) error {
	err := o.change(ctx, func(tx *transaction) error {
		o.dropping = true
		tx.Queue("DELETE FROM "+runsTable+" WHERE name = $1", tx.name)
		tx.Queue("DELETE FROM "+campaignsTable+" WHERE name = $1", tx.name)
		shared, err := tx.presence(ctx, sharedMark, leasesTable)
		if err != nil {
			return err
		} else if shared[leasesTable] == ours {
			tx.Queue("DELETE FROM "+leasesTable+" WHERE name = $1", tx.name)
		}
		tx.dropTables()
		return tx.dropStale(ctx)
	})
	if o.dropping && errors.Is(err, store.ErrFenced) { // an earlier call may have lost only its reply
		if _, gone := o.store.Campaign(ctx); errors.Is(gone, store.ErrNoCampaign) {
			err = nil
		}
	}
	if err == nil {
		o.disconnect()
	}
	return err
}

func (o *owner) disconnect() {
	o.lease.end()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended = true
	o.preloads.suspend()
	o.preloads.closeIdle()
	if o.conn != nil {
		o.conn.Close()
		o.conn = nil
	}
}

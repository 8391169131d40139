package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	// dyingWait is how long Own gives a killed owner's session or lock to go.
	dyingWait = 2 * time.Second
	ownPoll   = 50 * time.Millisecond
)

// errRaced says that another process changed the campaign's owner during an attempt to own it.
var errRaced = errors.New("another run is starting")

// An owner has two connections. One holds its token and renews its lease, so that a long
// transaction on the other is never taken for a freeze. Its stages have theirs besides.
type owner struct {
	store    *campaignStore
	token    int64
	progress atomic.Pointer[store.Progress]

	mu       sync.Mutex // keeps Store.Close from the connection during a call
	state    state      // as last committed
	conn     Conn       // nil until a call needs it
	alone    bool       // conn has ended all that may be left of broken connections and stages
	ended    bool
	dropping bool
	last     lastBatch
	warnings map[string]bool // whether each has been given

	stages stages

	uuid       string // these three never change, so the renewals may read them
	epoch, run int64
	stop       context.CancelFunc
	renewals   sync.WaitGroup
	wake       chan struct{}
}

func randomID() (id value.ID) {
	_, _ = rand.Read(id[:]) // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

func (s *campaignStore) Own(ctx context.Context, run *store.Run) (store.Owner, error) {
	s.closeIdle()
	access, record := Writing, store.Run{PID: os.Getpid(), User: cmp.Or(os.Getenv("USER"), fmt.Sprint(os.Getuid()))}
	record.Host, _ = os.Hostname()
	if run != nil {
		access, record = Creating, *run
	}
	if record.Started.IsZero() {
		record.Started = time.Now()
	}
	conn, err := s.db.Connect(ctx, access)
	if err != nil {
		return nil, err
	}
	id := randomID()
	o := &owner{store: s, token: int64(binary.BigEndian.Uint64(id[8:])>>2) | 1<<61, warnings: map[string]bool{}, wake: make(chan struct{}, 1)}
	o.Report(record.Progress)
	if err := o.acquire(ctx, session{conn, s}, &record, run != nil); err != nil {
		conn.Close()
		return nil, err
	}
	if run != nil {
		run.Number = record.Number
	}
	o.uuid, o.epoch, o.run = o.state.uuid, o.state.epoch, o.state.run
	var renewing context.Context
	renewing, o.stop = context.WithCancel(context.WithoutCancel(ctx))
	o.renewals.Go(func() { o.renew(renewing, conn) })
	s.mu.Lock()
	s.owners[o] = true
	s.mu.Unlock()
	if run != nil {
		if err := o.change(ctx, func(tx *transaction) error { return tx.repair(ctx) }); err != nil {
			_ = o.Release(ctx, "could not start") // the first error is the one to tell
			return nil, err
		}
	}
	return o, nil
}

func (o *owner) acquire(ctx context.Context, c session, run *store.Run, isRun bool) error {
	for deadline := time.Now().Add(dyingWait); ; {
		err := o.tryAcquire(ctx, c, run, isRun)
		c.Rollback()
		switch late := time.Now().After(deadline); {
		case errors.Is(err, errRaced) && late:
			return fmt.Errorf("%w %q in %s, and is just starting; wait for it to end, or stop it", store.ErrHeld, c.name, c.db)
		case late || !errors.Is(err, errRaced) && !errors.Is(err, store.ErrHeld):
			return err
		}
		select {
		case <-ctx.Done():
			return Interrupted(ctx, c.db.String())
		case <-time.After(ownPoll):
		}
	}
}

func (o *owner) tryAcquire(ctx context.Context, c session, run *store.Run, isRun bool) error {
	st, err := c.load(ctx)
	if errors.Is(err, store.ErrNoCampaign) && isRun {
		st, err = &state{catalog: &catalog{}, uuid: randomID().String()}, nil
	}
	if err != nil {
		return err
	}
	if live, err := c.liveOwner(ctx, st); err != nil {
		return err
	} else if live != nil {
		return c.heldBy(live)
	}
	if st.token != 0 {
		if err := c.Evict(ctx, st.token); err != nil {
			return err
		}
	}
	if err := c.Hold(ctx, o.token); errors.Is(err, store.ErrHeld) {
		return errRaced
	} else if err != nil {
		return err
	}
	c.Queue(c.dialect.BeginWrite)
	if err := o.raiseEpoch(ctx, c, st, run, isRun); err != nil {
		return err
	}
	// The last owner may have committed between the first look and the raise.
	if st, err = c.load(ctx); err != nil {
		return err
	}
	o.state = *st
	return c.Commit(ctx)
}

// raiseEpoch fences off every earlier owner, unless another has done so since st was read.
func (o *owner) raiseEpoch(ctx context.Context, c session, st *state, run *store.Run, isRun bool) error {
	if err := c.createShared(ctx); err != nil {
		return err
	}
	if st.epoch == 0 {
		c.Queue("INSERT INTO "+campaignsTable+" (name, format, "+FieldList(campaignFields)+
			") VALUES ($1, $2, $3, 0, 0, 0, 0, 0, 0, $4) ON CONFLICT DO NOTHING", c.name, int64(format), st.uuid, toJSON(st.catalog))
	}
	run.Number = 0
	if isRun {
		last, err := c.ints(ctx, 1, "SELECT max(number) FROM "+runsTable+" WHERE name = $1", c.name)
		if err != nil {
			return err
		}
		run.Number = last[0] + 1
	}
	changed, err := c.Exec(ctx, "UPDATE "+campaignsTable+" SET epoch = epoch + 1, owner = $4, run = $5, last_batch = 0"+guardSQL,
		c.name, st.uuid, st.epoch, o.token, run.Number)
	if err != nil {
		return err
	}
	if changed == 0 {
		return errRaced
	}
	c.Queue("DELETE FROM "+runsTable+" WHERE name = $1 AND number = 0", c.name)
	return c.insertRun(ctx, run)
}

// renew keeps the token held and the lease alive. A failure is not its to report: the next
// change meets the same fault, or the guard.
func (o *owner) renew(ctx context.Context, conn Conn) {
	ticker := time.NewTicker(clock.Heartbeat)
	defer ticker.Stop()
	defer func() { conn.Close() }()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			o.stages.trim()
		case <-o.wake:
		}
		sql, args := o.renewal()
		if _, err := conn.Exec(ctx, sql, args...); err == nil || !conn.Broken() {
			continue
		}
		fresh, err := o.store.db.Connect(ctx, Writing)
		if err != nil {
			continue
		}
		conn.Close()
		if conn = fresh; conn.Hold(ctx, o.token) != nil {
			conn.Close()
		}
	}
}

func (o *owner) renewal() (sql string, args []any) {
	return "UPDATE " + runsTable + " SET seen = " + o.store.dialect.Now + ", progress = $4 WHERE name = $1 AND number = $5" +
			" AND EXISTS (SELECT 1 FROM " + campaignsTable + guardSQL + ")",
		[]any{o.store.name, o.uuid, o.epoch, progressJSON(*o.progress.Load()), o.run}
}

func (o *owner) Report(p store.Progress) { o.progress.Store(&p) }
func (o *owner) Run() int64              { return o.run }

func (o *owner) Campaign() *store.Campaign {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state.describe(o.store.name)
}

func (o *owner) Release(ctx context.Context, outcome string) error {
	defer o.disconnect()
	err := o.change(ctx, func(tx *transaction) error {
		tx.Queue("UPDATE "+campaignsTable+" SET owner = 0 WHERE name = $1", tx.name)
		tx.Queue("UPDATE "+runsTable+" SET ended = "+tx.dialect.Now+", outcome = $3 WHERE name = $1 AND number = $2", tx.name, o.run, cleanName(outcome))
		tx.Queue("DELETE FROM "+runsTable+" WHERE name = $1 AND number = 0", tx.name)
		return nil
	})
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}

func (o *owner) disconnect() {
	o.stop()
	o.mu.Lock()
	o.stages.suspend()
	o.stages.closeIdle()
	if o.ended = true; o.conn != nil {
		o.conn.Close()
		o.conn = nil
	}
	o.mu.Unlock()
	o.renewals.Wait()
	o.store.mu.Lock()
	delete(o.store.owners, o)
	o.store.mu.Unlock()
}

package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/farmrun/farmrun/internal/store"
)

const (
	// deadOwnerWait is how long acquire waits for a killed owner's session or lock to go.
	deadOwnerWait = 2 * time.Second
	acquirePoll   = 50 * time.Millisecond
)

// errRaced says that another process changed the campaign's owner during a try to own it.
var errRaced = errors.New("another run is starting")

// acquire makes this process the campaign's only writer, and gives run its number. With a nil
// run it creates nothing. It returns the campaign's row as it is from then on.
func acquire(ctx context.Context, at *location, run *store.Run, onTick func()) (*lease, *state, error) {
	access, record := Writing, store.Run{PID: os.Getpid(), User: cmp.Or(os.Getenv("USER"), fmt.Sprint(os.Getuid()))}
	record.Host, _ = os.Hostname()
	if run != nil {
		access, record = Creating, *run
	}
	if record.Started.IsZero() {
		record.Started = time.Now()
	}
	c := &claim{session: session{location: at}, token: rand.Int64N(1<<61) | 1<<61, run: record, isRun: run != nil}
	var st *state
	err := at.retry(ctx, func() (err error) {
		c.Conn, err = at.db.Connect(ctx, access)
		if err != nil {
			return err
		}
		st, err = c.await(ctx)
		if err == nil && record.Joined {
			err = errors.Join(c.Hold(ctx, st.token), c.Hold(ctx, memberToken(st.token, c.number)))
		}
		if err != nil {
			c.Close()
			c.wasCut = true
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if run != nil {
		run.Number = c.number
	}
	return startLease(ctx, c, st, onTick), st, nil
}

// A claim is a process's request to own a campaign.
type claim struct {
	session
	token  int64 // positive, and this process's alone
	run    store.Run
	isRun  bool // false for a command such as farmrun forget
	wasCut bool // an earlier connection has made this claim

	number     int64     // the run's, once the claim is met
	emptySince time.Time // no joined run has been seen alive since then
}

// await tries until the campaign is free, or is clearly another's.
func (c *claim) await(ctx context.Context) (*state, error) {
	if c.wasCut { // the server may not have noticed, and then keeps that session's locks
		if err := c.Evict(ctx, c.token); err != nil {
			return nil, err
		}
	}
	c.emptySince = time.Now()
	for deadline := time.Now().Add(deadOwnerWait); ; {
		st, err := c.try(ctx)
		c.Rollback()
		switch late := time.Now().After(deadline); {
		case c.run.Joined && (errors.Is(err, errOpening) || errors.Is(err, errRaced) || isAway(err) && !c.Broken()):
			deadline = time.Now().Add(deadOwnerWait)
		case errors.Is(err, errRaced) && late:
			return nil, fmt.Errorf("%w %q in %s, and is just starting; wait for it to end, or stop it", store.ErrHeld, c.name, c.db)
		case late || !errors.Is(err, errRaced) && !errors.Is(err, store.ErrHeld):
			return st, err
		}
		select {
		case <-ctx.Done():
			return nil, Interrupted(ctx, c.db.String())
		case <-time.After(acquirePoll):
		}
	}
}

func (c *claim) try(ctx context.Context) (*state, error) {
	st, err := c.load(ctx)
	if errors.Is(err, store.ErrNoCampaign) && c.isRun {
		st, err = &state{catalog: &catalog{}, uuid: uuid.NewString()}, nil
	}
	if err != nil {
		return nil, err
	}
	if st.token == c.token { // only the reply to the commit was lost
		c.number = st.run
		return st, c.Hold(ctx, c.token)
	}
	if c.run.Joined && st.token != 0 {
		joined, err := c.tryJoin(ctx, st)
		if joined != nil || err != nil {
			return joined, err
		}
	}
	if live, err := c.liveRuns(ctx, st); err != nil {
		return nil, err
	} else if len(live) > 0 && c.run.Joined && live[0].Joined {
		return nil, errOpening
	} else if len(live) > 0 {
		return nil, c.heldBy(live)
	}
	if st.token != 0 {
		if err := c.Evict(ctx, st.token); err != nil {
			return nil, err
		}
	}
	if err := c.Hold(ctx, c.token); errors.Is(err, store.ErrHeld) {
		return nil, errRaced
	} else if err != nil {
		return nil, err
	}
	c.Queue(c.dialect.BeginWrite)
	if err := c.raiseEpoch(ctx, st); err != nil {
		return nil, err
	}
	st, err = c.load(ctx) // the last owner may have committed between the first look and the raise
	if err != nil {
		return nil, err
	}
	c.number = st.run
	return st, c.Commit(ctx)
}

// raiseEpoch fences off every earlier owner, unless another has done so since st was read.
func (c *claim) raiseEpoch(ctx context.Context, st *state) error {
	if err := c.createShared(ctx, campaignsTable, runsTable); err != nil {
		return err
	}
	if st.epoch == 0 {
		c.Queue("INSERT INTO "+campaignsTable+" (name, format, "+FieldList(campaignFields)+
			") VALUES ($1, $2, $3, 0, 0, 0, 0, 0, 0, $4) ON CONFLICT DO NOTHING", c.name, int64(format), st.uuid, toJSON(st.catalog))
	}
	run, err := c.nextRun(ctx)
	if err != nil {
		return err
	}
	changed, err := c.Exec(ctx, "UPDATE "+campaignsTable+" SET epoch = epoch + 1, owner = $4, run = $5, last_batch = 0"+guardSQL,
		c.name, st.uuid, st.epoch, c.token, run.Number)
	if err != nil {
		return err
	}
	if changed == 0 {
		return errRaced
	}
	c.Queue("DELETE FROM "+runsTable+" WHERE name = $1 AND number = 0", c.name)
	c.queueRun(run)
	if !run.Joined {
		return nil
	}
	return errors.Join(c.Hold(ctx, memberToken(c.token, run.Number)), c.foundGroup(ctx, run.Number))
}

// nextRun returns the claim's run with the number that it would get now.
func (c *claim) nextRun(ctx context.Context) (*store.Run, error) {
	run := c.run
	run.Number = 0
	if !c.isRun {
		return &run, nil
	}
	last, err := c.ints(ctx, 1, "SELECT max(number) FROM "+runsTable+" WHERE name = $1", c.name)
	if err != nil {
		return nil, err
	}
	run.Number = last[0] + 1
	return &run, nil
}

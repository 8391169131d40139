package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// Joined runs share one epoch and one token, which the first of them acquires as any run does. So to
// a run that is not joined they are one owner. leasesTable has a row for each member, whose version
// is its last batch, and the row of run 0 for their leases. A row counts while its token is the campaign's.
const leasesTable = "farmrun_leases"

var leaseFields = []Field{{"run", value.Int}, {"token", value.Int}, {"version", value.Int}, {"leases", value.Text}}

const memberSQL = " WHERE name = $1 AND token = $2 AND run = $3"

// memberToken is held by a member's sessions, beside the group's own.
func memberToken(group, run int64) int64 { return group + run }

// errOpening says that a joined run has the campaign to itself for now.
var errOpening = errors.New("another joined run is opening or closing the campaign")

// require queues a statement that ends the transaction unless another returns so many rows. The
// server then decides by itself, with no round trip during which it would hold that one's locks.
func (s session) require(rows int64, sql string, args ...any) {
	s.Queue(fmt.Sprintf("WITH found AS (%s) SELECT 1 / CAST(count(*) = %d AS integer) FROM found", sql, rows), args...)
}

// foundGroup makes the run that has just raised the epoch the first member of a group.
func (c *claim) foundGroup(ctx context.Context, run int64) error {
	if err := c.createShared(ctx, leasesTable); err != nil {
		return err
	}
	c.Queue("DELETE FROM "+leasesTable+" WHERE name = $1 AND run > 0", c.name)
	c.Queue("INSERT INTO "+leasesTable+" VALUES ($1, 0, $2, 0, ''), ($1, $3, $2, 0, '') ON CONFLICT (name, run) DO UPDATE SET token = $2, version = 0", c.name, c.token, run)
	return nil
}

// members returns the runs in the group that has this token, and its version. There are none if no group has it.
func (s session) members(ctx context.Context, token int64) (runs []int64, version int64, err error) {
	found, err := s.presence(ctx, sharedMark, leasesTable)
	if err != nil || found[leasesTable] != ours {
		return nil, 0, err
	}
	runs = []int64{}
	grouped := false
	err = s.Scan(ctx, "SELECT run, version FROM "+leasesTable+" WHERE name = $1 AND token = $2", []any{s.name, token}, []value.Type{value.Int, value.Int}, func(c []Cell) error {
		if c[0].Int == 0 {
			grouped, version = true, c[1].Int
		} else {
			runs = append(runs, c[0].Int)
		}
		return nil
	})
	if !grouped {
		runs = nil
	}
	return runs, version, err
}

// tryJoin joins the campaign's group, if that has a live member. Otherwise it returns nil,
// and the campaign is to be acquired.
func (c *claim) tryJoin(ctx context.Context, st *state) (*state, error) {
	runs, version, err := c.members(ctx, st.token)
	if err != nil || runs == nil {
		return nil, err
	}
	live, err := c.liveRuns(ctx, st)
	if err != nil {
		return nil, err
	}
	if version > 0 && slices.ContainsFunc(live, func(r store.Run) bool { return slices.Contains(runs, r.Number) }) {
		return c.join(ctx, st)
	}
	if len(live) > 0 {
		c.emptySince = time.Now()
	}
	// After a crash of the server no run has a session, and each is about to reconnect.
	if len(live) > 0 || len(runs) > 0 && time.Since(c.emptySince) < store.Doubt {
		return nil, errOpening
	}
	return nil, nil
}

func (c *claim) join(ctx context.Context, st *state) (*state, error) {
	run, err := c.nextRun(ctx)
	if err != nil {
		return nil, err
	}
	c.Queue(c.dialect.BeginWrite)
	c.require(1, "SELECT 1 FROM "+campaignsTable+guardSQL+" FOR SHARE", c.name, st.uuid, st.epoch)
	c.queueRun(run)
	c.Queue("INSERT INTO "+leasesTable+" VALUES ($1, $2, $3, 0, '')", c.name, run.Number, st.token)
	_, err = c.Exec(ctx, "COMMIT")
	if errors.Is(err, ErrRefused) || isAway(err) && !c.Broken() { // another has taken the number, the campaign or its lock
		return nil, errOpening
	} else if err != nil {
		return nil, err
	}
	st, err = c.load(ctx) // as the first run has defined it
	if err != nil {
		return nil, err
	}
	c.number = run.Number
	return st, nil
}

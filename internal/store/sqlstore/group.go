package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// joinedGroup is the store.Group of a joined owner. What concerns the leases goes over the connection that
// renews, so that it never waits for a commit.
type joinedGroup struct{ *owner }

func (o *owner) Group() store.Group {
	if !o.lease.joined {
		return nil
	}
	return joinedGroup{o}
}

func (g joinedGroup) First() bool { return g.lease.first }

func (g joinedGroup) Look(ctx context.Context) (state store.GroupState, err error) {
	l := g.lease
	sql := "SELECT l.run, l.version, l.leases, r.seen, " + l.dialect.Now + ", c.last_seq FROM " + leasesTable + " l JOIN " + campaignsTable +
		" c ON c.name = l.name AND c.owner = l.token LEFT JOIN " + runsTable + " r ON r.name = l.name AND r.number = l.run WHERE l.name = $1 AND l.token = $2"
	types := []value.Type{value.Int, value.Int, value.Text, value.Time, value.Time, value.Int}
	err = l.use(ctx, func(c session) error {
		steady := l.steadyFor()
		err := c.Scan(ctx, sql, []any{l.name, l.token}, types, func(row []Cell) error {
			if state.Members == nil {
				state.Members, state.LastSeq = map[int64]store.Member{}, row[5].Int
			}
			run, silent := row[0].Int, row[4].time().Sub(row[3].time())
			if run != l.run {
				silent = min(silent, steady)
			}
			if run == 0 {
				state.Version, state.Leases = row[1].Int, append([]byte(nil), row[2].Data...)
			} else {
				state.Members[run] = store.Member{Pulse: row[1].Int + row[3].Int, Silent: silent}
			}
			return nil
		})
		for run, m := range state.Members {
			if err == nil && run != l.run && m.Silent > store.Doubt {
				var connected bool
				connected, err = c.Held(ctx, memberToken(l.token, run))
				m.Lapsed = !connected || m.Silent > clock.Silence
				state.Members[run] = m
			}
		}
		return err
	})
	if err == nil && state.Members == nil {
		err = fmt.Errorf("%w %q in %s", store.ErrFenced, l.name, l.db)
	}
	return state, err
}

func (g joinedGroup) Swap(ctx context.Context, version int64, leases []byte) (swapped bool, err error) {
	l := g.lease
	err = l.use(ctx, func(c session) error {
		changed, err := c.Exec(ctx, "UPDATE "+leasesTable+" SET version = version + 1, leases = $5"+memberSQL+" AND version = $4", l.name, l.token, int64(0), version, string(leases))
		swapped = changed > 0
		return err
	})
	return swapped, err
}

func (g joinedGroup) Expel(ctx context.Context, run int64) error {
	l := g.lease
	if run != l.run { // it may be frozen in a transaction that has locked its row
		if err := g.Disconnect(ctx, run); err != nil {
			return err
		}
	}
	return l.use(ctx, func(c session) error {
		_, err := c.Exec(ctx, "DELETE FROM "+leasesTable+memberSQL, l.name, l.token, run)
		return err
	})
}

func (g joinedGroup) Disconnect(ctx context.Context, run int64) error {
	return g.lease.use(ctx, func(c session) error { return c.Evict(ctx, memberToken(g.lease.token, run)) })
}

// view calls fn inside one read-only transaction on the owner's connection. After a cut it calls fn again.
func (o *owner) view(ctx context.Context, fn func(*snapshot) error) error {
	return o.store.retry(ctx, func() error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if err := o.connect(ctx); err != nil {
			return err
		}
		defer o.conn.Rollback()
		v, err := session{o.conn, o.store.location}.snapshot(ctx, o.state.tableNames())
		if err != nil {
			return err
		}
		return fn(v)
	})
}

func (g joinedGroup) Count(ctx context.Context) (n store.Counts, err error) {
	err = g.view(ctx, func(v *snapshot) (err error) {
		n, err = v.count(ctx, nil)
		return err
	})
	return n, err
}

func (g joinedGroup) StoredBy(ctx context.Context, run int64) ([]int64, error) {
	return g.positions(ctx, false, "_run = $1", run)
}

func (g joinedGroup) FailedBefore(ctx context.Context, t time.Time) ([]int64, error) {
	return g.positions(ctx, true, "_started < $1", t)
}

func (g joinedGroup) positions(ctx context.Context, failuresOnly bool, condition string, arg any) (positions []int64, err error) {
	err = g.view(ctx, func(v *snapshot) error {
		positions = nil
		for _, table := range v.tableNames() {
			if failuresOnly && table != v.Failures {
				continue
			}
			sql := "SELECT _position FROM " + store.Quote(table) + " WHERE _position IS NOT NULL AND " + condition
			err := v.Scan(ctx, sql, []any{arg}, []value.Type{value.Int}, func(c []Cell) error {
				positions = append(positions, c[0].Int)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return positions, err
}

// leave is Release for a member. The campaign keeps the group's token, which lapses with its last session.
func (g joinedGroup) leave(ctx context.Context, outcome string) error {
	l := g.lease
	return l.retry(ctx, func() error {
		return l.use(ctx, func(c session) error {
			sql, args := l.renewal()
			c.Queue(sql, args...)
			c.Queue("DELETE FROM "+leasesTable+memberSQL, l.name, l.token, l.run)
			_, err := c.Exec(ctx, "UPDATE "+runsTable+" SET ended = "+l.dialect.Now+", outcome = $3 WHERE name = $1 AND number = $2", l.name, l.run, cleanName(outcome))
			return err
		})
	})
}

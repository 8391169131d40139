package sqlstore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
)

// A lease shows other processes that an owner is alive. It holds the token and renews the
// run's row on a connection of its own, so that a long transaction is never taken for a freeze.
type lease struct {
	*location
	uuid              string // these four never change
	token, epoch, run int64

	progress atomic.Pointer[store.Progress]
	wake     chan struct{}
	cancel   context.CancelFunc
	renewals sync.WaitGroup
}

// startLease takes over the session that acquired the campaign. It calls onTick at each heartbeat.
func startLease(ctx context.Context, c session, st *state, p store.Progress, onTick func()) *lease {
	l := &lease{location: c.location, uuid: st.uuid, token: st.token, epoch: st.epoch, run: st.run, wake: make(chan struct{}, 1)}
	l.progress.Store(&p)
	ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	l.renewals.Go(func() { l.renew(ctx, c.Conn, onTick) })
	return l
}

// renew reports no failure: the owner's next change meets the same fault, or the guard.
func (l *lease) renew(ctx context.Context, conn Conn, onTick func()) {
	ticker := time.NewTicker(clock.Heartbeat)
	defer ticker.Stop()
	defer func() { conn.Close() }()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			onTick()
		case <-l.wake:
		}
		sql, args := l.renewal()
		if _, err := conn.Exec(ctx, sql, args...); err == nil || !conn.Broken() {
			continue
		}
		fresh, err := l.db.Connect(ctx, Writing)
		if err != nil {
			continue
		}
		conn.Close()
		conn = fresh
		if conn.Hold(ctx, l.token) != nil {
			conn.Close()
		}
	}
}

// renewal returns the statement that renews the lease and saves the progress.
func (l *lease) renewal() (sql string, args []any) {
	return "UPDATE " + runsTable + " SET seen = " + l.dialect.Now + ", progress = $4 WHERE name = $1 AND number = $5" +
			" AND EXISTS (SELECT 1 FROM " + campaignsTable + guardSQL + ")",
		[]any{l.name, l.uuid, l.epoch, progressJSON(*l.progress.Load()), l.run}
}

func (l *lease) renewNow() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// end stops the renewals, and lets go of the token.
func (l *lease) end() {
	l.cancel()
	l.renewals.Wait()
}

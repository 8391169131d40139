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
	uuid              string // these never change
	token, epoch, run int64
	joined, first     bool

	progress atomic.Pointer[store.Progress]
	wake     chan struct{}
	cancel   context.CancelFunc
	renewals sync.WaitGroup

	mu                   sync.Mutex
	conn                 Conn
	renewed, steadySince time.Time
}

// startLease takes over the session that acquired the campaign. It calls onTick at each heartbeat.
func startLease(ctx context.Context, c *claim, st *state, onTick func()) *lease {
	l := &lease{
		location: c.location, uuid: st.uuid, token: st.token, epoch: st.epoch, run: c.number, joined: c.run.Joined, first: st.token == c.token,
		wake: make(chan struct{}, 1), conn: c.Conn, renewed: time.Now(), steadySince: time.Now(),
	}
	l.progress.Store(&c.run.Progress)
	ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	l.renewals.Go(func() { l.renew(ctx, onTick) })
	return l
}

// renew reports no failure: the owner's next change meets the same fault, or the guard.
func (l *lease) renew(ctx context.Context, onTick func()) {
	ticker := time.NewTicker(clock.Heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			onTick()
		case <-l.wake:
		}
		for range 2 { // the first may only find that the connection has died
			err := l.use(ctx, func(c session) error {
				sql, args := l.renewal()
				_, err := c.Exec(ctx, sql, args...)
				if err == nil {
					l.steadySince, l.renewed = time.Now().Add(-l.steadyFor()), time.Now()
				}
				return err
			})
			if err == nil {
				break
			}
		}
	}
}

// steadyFor returns how long the renewals have gone on without a gap. The caller is inside use.
func (l *lease) steadyFor() time.Duration {
	if time.Since(l.renewed) > store.Doubt {
		return 0
	}
	return time.Since(l.steadySince)
}

// use lends the lease's connection, which it makes anew if it has broken.
func (l *lease) use(ctx context.Context, fn func(session) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn.Broken() {
		fresh, err := l.db.Connect(ctx, Writing)
		if err != nil {
			return err
		}
		l.conn.Close()
		l.conn, l.steadySince = fresh, time.Now()
		if err := l.hold(ctx, fresh); err != nil {
			fresh.Close()
			return err
		}
	}
	return fn(session{l.conn, l.location})
}

// hold makes a connection one that shows the owner to be alive, and that ends when it is evicted.
func (l *lease) hold(ctx context.Context, c Conn) error {
	err := c.Hold(ctx, l.token)
	if err == nil && l.joined {
		err = c.Hold(ctx, l.ownToken())
	}
	return err
}

// ownToken is that of this run alone.
func (l *lease) ownToken() int64 {
	if l.joined {
		return memberToken(l.token, l.run)
	}
	return l.token
}

// renewal returns the statement that renews the lease and saves the progress.
func (l *lease) renewal() (sql string, args []any) {
	return "UPDATE " + runsTable + " SET seen = " + l.dialect.Now + ", progress = $4 WHERE name = $1 AND number = $5" +
			" AND EXISTS (SELECT 1 FROM " + campaignsTable + guardSQL + ")",
		[]any{l.name, l.uuid, l.epoch, l.dialect.progressJSON(*l.progress.Load()), l.run}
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
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn.Close()
}

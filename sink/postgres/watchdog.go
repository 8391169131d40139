package postgres

import (
	"context"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/farmrun/farmrun/internal/clock"
)

// A watchdog ends a connection whose server has fallen silent. No deadline could do that, since
// sorting or rewriting a large table is silent for minutes too, and TCP's keepalive misses a
// frozen server or proxy. So after a silence it asks, on a new connection, whether the
// session is at work.
type watchdog struct {
	busy     atomic.Bool  // a statement is under way
	waiting  atomic.Int32 // reads and writes that have not returned
	finished atomic.Int64 // those that have
	gaveUp   atomic.Bool
	cancel   context.CancelFunc
	done     sync.WaitGroup
}

type watchedSocket struct {
	net.Conn
	watchdog *watchdog
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	s.watchdog.waiting.Add(1)
	defer s.watchdog.finishIO()
	return s.Conn.Read(p)
}

func (s *watchedSocket) Write(p []byte) (int, error) {
	s.watchdog.waiting.Add(1)
	defer s.watchdog.finishIO()
	return s.Conn.Write(p)
}

func (w *watchdog) finishIO() {
	w.finished.Add(1)
	w.waiting.Add(-1)
}

func (w *watchdog) start(db *database, pid int64, socket net.Conn) {
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(context.Background())
	period := clock.Silence / 2
	ticker := time.NewTicker(period)
	w.done.Go(func() {
		defer ticker.Stop()
		for last := int64(-1); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			finished := w.finished.Load()
			stuck := func() bool { return w.busy.Load() && w.waiting.Load() > 0 && w.finished.Load() == last }
			if stuck() && !db.isActive(ctx, pid, max(period, time.Second)) && stuck() {
				w.gaveUp.Store(true)
				_ = socket.SetDeadline(time.Now()) // the statement fails, and closes the connection
			}
			last = finished
		}
	})
}

func (w *watchdog) stop() {
	if w.cancel != nil {
		w.cancel()
		w.done.Wait()
	}
}

// isActive reports whether the server says, within the timeout, that the session is not waiting for us.
func (db *database) isActive(ctx context.Context, pid int64, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, min(db.address.ConnectTimeout, timeout))
	defer cancel()
	pg, err := pgconn.ConnectConfig(ctx, db.address.Config)
	if err != nil {
		return code(err) == tooManyConnections // the server lives, and that is all we can know
	}
	defer pg.Close(ctx)
	const sql = `SELECT 1 FROM pg_stat_activity WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client'`
	return len(pg.ExecParams(ctx, sql, [][]byte{strconv.AppendInt(nil, pid, 10)}, nil, nil, nil).Read().Rows) > 0
}

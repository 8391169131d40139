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

// A watch ends a connection whose server has fallen silent. No deadline could do that, since
// sorting or rewriting a large table is silent for minutes too, and TCP's keepalive misses a
// frozen server or proxy. So after a silence it asks, on a new connection, whether the
// session is at work.
type watch struct {
	busy    atomic.Bool  // a statement is under way
	waiting atomic.Int32 // reads and writes that have not returned
	moves   atomic.Int64 // those that have
	gaveUp  atomic.Bool
	cancel  context.CancelFunc
	done    sync.WaitGroup
}

type watchedSocket struct {
	net.Conn
	watch *watch
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	s.watch.waiting.Add(1)
	defer s.watch.moved()
	return s.Conn.Read(p)
}

func (s *watchedSocket) Write(p []byte) (int, error) {
	s.watch.waiting.Add(1)
	defer s.watch.moved()
	return s.Conn.Write(p)
}

func (w *watch) moved() {
	w.moves.Add(1)
	w.waiting.Add(-1)
}

func (w *watch) start(db *database, pid int64, socket net.Conn) {
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(context.Background())
	ticker := time.NewTicker(clock.Silence / 2)
	w.done.Go(func() {
		defer ticker.Stop()
		for last := int64(-1); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			moves := w.moves.Load()
			stuck := func() bool { return w.busy.Load() && w.waiting.Load() > 0 && w.moves.Load() == last }
			if stuck() && !db.atWork(ctx, pid) && stuck() {
				w.gaveUp.Store(true)
				_ = socket.SetDeadline(time.Now()) // the statement fails, and closes the connection
			}
			last = moves
		}
	})
}

func (w *watch) stop() {
	if w.cancel != nil {
		w.cancel()
		w.done.Wait()
	}
}

func (db *database) atWork(ctx context.Context, pid int64) bool {
	ctx, cancel := context.WithTimeout(ctx, min(db.config.ConnectTimeout, max(clock.Silence/2, time.Second)))
	defer cancel()
	pg, err := pgconn.ConnectConfig(ctx, db.config)
	if err != nil {
		return code(err) == tooManyConnections // the server lives, and that is all we can know
	}
	defer pg.Close(ctx)
	const sql = `SELECT 1 FROM pg_stat_activity WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client'`
	return len(pg.ExecParams(ctx, sql, [][]byte{strconv.AppendInt(nil, pid, 10)}, nil, nil, nil).Read().Rows) > 0
}

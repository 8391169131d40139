package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

// poolerRounds makes it unlikely that a busy pooler gives the same answers by chance.
const poolerRounds = 4

var errPoolFull = sqlstore.WithKind(store.ErrAway, errors.New("its pooler has no second session free, and a run needs two; ask for a larger pool_size"))

// checkPooler refuses a pooler that lends a session for one transaction only. A run's locks and
// settings would stay with sessions that others use.
func (c *conn) checkPooler(ctx context.Context, access sqlstore.Access) error {
	if c.db.unshared.Load() {
		return nil
	}
	own, err := c.backend(ctx)
	if err == nil && own != int64(c.pg.PID()) { // a pooler greets with a number of its own
		err = c.compareClients(ctx, own)
	}
	if errors.Is(err, errPoolFull) && access == sqlstore.Reading { // which needs no second session
		return nil
	}
	c.db.unshared.Store(err == nil)
	return err
}

// compareClients finds a pooler's mode, which it does not tell. One that shares sessions gives
// two clients the same process, or one client two.
func (c *conn) compareClients(ctx context.Context, own int64) (err error) {
	wait, cancel := context.WithTimeout(ctx, c.db.address.ConnectTimeout/2)
	defer cancel()
	other := &conn{db: c.db}
	other.pg, err = pgconn.ConnectConfig(ctx, c.db.address.Config)
	if err != nil {
		return c.db.connectError(ctx, err)
	}
	defer other.Close()
	for range poolerRounds {
		mine, err := c.backend(ctx) // twice in a row, or two sessions that are lent in turn would pass
		if err != nil {
			return err
		}
		theirs, err := other.backend(wait)
		if err != nil && wait.Err() != nil && ctx.Err() == nil {
			return fmt.Errorf("%s: %w", c.db, errPoolFull)
		}
		if err != nil {
			return err
		}
		if mine != own || theirs == own {
			return fmt.Errorf("%s is behind a pooler in transaction or statement mode, and farmrun needs a session of its own; "+
				"connect to the server itself, or ask for pool_mode=session for your user or database", c.db)
		}
	}
	return nil
}

// backend returns the server's process that runs the connection's next statement.
func (c *conn) backend(ctx context.Context) (pid int64, err error) {
	err = c.Select(ctx, "SELECT pg_backend_pid()", nil, func(row []any) error {
		pid, _ = row[0].(int64)
		return nil
	})
	return pid, err
}

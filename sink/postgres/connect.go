package postgres

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/libpq"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

const (
	// writeLockWait is above the second after which an autovacuum gives way.
	writeLockWait = 2 * time.Second
	readLockWait  = 30 * time.Second
)

type database struct {
	address  *libpq.Address
	name     string
	reached  atomic.Bool            // a connection has been made
	unshared atomic.Bool            // checkPooler has passed
	encoding atomic.Pointer[string] // the server's; nil until a connection has been set up
}

func newDatabase(text string) (*database, error) {
	a, err := libpq.Parse(text)
	if err != nil {
		return nil, err
	}
	place := net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
	return &database{address: a, name: fmt.Sprintf("PostgreSQL database %q at %s", cmp.Or(a.Database, a.User), place)}, nil
}

func (db *database) String() string       { return db.name }
func (db *database) CheckWritable() error { return nil }

func (db *database) Connect(ctx context.Context, access sqlstore.Access) (sqlstore.Conn, error) {
	c := &conn{db: db}
	config := db.address.Copy()
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		raw, err := db.address.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &watchedSocket{raw, &c.watchdog}, nil
	}
	var err error
	c.pg, err = pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, db.connectError(ctx, err)
	}
	db.reached.Store(true)
	setup, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	pid, err := c.setUp(setup, access)
	if err != nil {
		c.Close()
		if setup.Err() != nil && ctx.Err() == nil { // a pooler greets at once, and then queues its client
			err = sqlstore.WithKind(store.ErrAway, fmt.Errorf("%s took the connection, but gave no session within %s; if it is behind a pooler, ask for a larger pool_size", db, config.ConnectTimeout))
		}
		return nil, err
	}
	c.watchdog.start(db, pid, c.pg.Conn())
	return c, nil
}

// setUp prepares a new session, and returns its process.
func (c *conn) setUp(ctx context.Context, access sqlstore.Access) (pid int64, err error) {
	if err := c.checkPooler(ctx, access); err != nil { // before anything is set in a session that may be shared
		return 0, err
	}
	if err := c.db.address.Apply(ctx, c.pg); err != nil {
		return 0, fmt.Errorf("applying the parameters of the store's address: %w", c.classify(ctx, err))
	}
	err = c.Select(ctx, settings(access), nil, func(row []any) error {
		pid, _ = row[0].(int64)
		encoding, _ := row[1].(string)
		c.db.encoding.Store(&encoding)
		return nil
	})
	return pid, err
}

// settings returns the query that sets a session up, whatever the role's defaults are, and
// gives its process and encoding. Settings that the server is too old for are left out. Scans
// start at a table's first page, so that a read which is repeated after a cut finds its rows in the same order.
func settings(access sqlstore.Access) string {
	lockWait, idle := writeLockWait, clock.Lease
	if access == sqlstore.Reading {
		lockWait, idle = readLockWait, 0
	}
	return fmt.Sprintf(`SELECT pg_backend_pid(), current_setting('server_encoding'), count(set_config(name, wanted, false)) FROM (VALUES
		('lock_timeout', '%d'), ('idle_in_transaction_session_timeout', '%d'), ('idle_session_timeout', '0'),
		('statement_timeout', '0'), ('transaction_timeout', '0'),
		('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'),
		('extra_float_digits', '3'), ('DateStyle', 'ISO'), ('TimeZone', 'UTC'), ('bytea_output', 'hex'), ('jit', 'off'),
		('synchronize_seqscans', 'off'),
		('default_toast_compression', (SELECT CASE WHEN 'lz4' = ANY (enumvals) AND source = 'default' THEN 'lz4' ELSE setting END
			FROM pg_settings WHERE name = 'default_toast_compression')),
		('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
		) AS s (name, wanted) WHERE current_setting(name, true) IS NOT NULL`, lockWait.Milliseconds(), idle.Milliseconds())
}

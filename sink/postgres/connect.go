package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

const (
	// connectTimeout applies to each address, unless the user has set connect_timeout.
	connectTimeout = 10 * time.Second
	// writeLockWait is above the second after which an autovacuum gives way.
	writeLockWait = 2 * time.Second
	readLockWait  = 30 * time.Second
)

type database struct {
	config  *pgconn.Config
	name    string
	reached atomic.Bool // a connection has been made
}

func newDatabase(address string) (*database, error) {
	const forms = "write the store as postgres://USER@HOST/DATABASE, as 'host=HOST dbname=DATABASE' or as sqlite:PATH"
	isURL := strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
	if key, _, ok := strings.Cut(address, "="); !isURL && (!ok || strings.Contains(key, "://")) {
		return nil, errors.New("the store's address is of no known kind; " + forms)
	}
	if isURL && hasStrayAt(address) {
		return nil, errors.New("the store's URL has an @ outside its user and password; write the characters @ / ? # in a password as %40 %2F %3F %23, or put it in ~/.pgpass")
	}
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return nil, fmt.Errorf("the store's address cannot be read%s; %s", parseReason(address, err), forms)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "farmrun")
	config.RuntimeParams["client_encoding"] = "UTF8"
	name := cmp.Or(config.Database, config.User)
	return &database{config: config, name: fmt.Sprintf("PostgreSQL database %q at %s", name, net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))))}, nil
}

// hasStrayAt finds a URL whose password would be taken in part for a host or a database,
// which messages show.
func hasStrayAt(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	end := strings.IndexAny(rest+"/", "/?#")
	path, _, _ := strings.Cut(rest[end:], "=")
	return strings.Count(rest[:end], "@") > 1 || strings.Contains(path, "@")
}

// parseReason gives pgx's reason only for an address with no password, since it quotes parts.
func parseReason(address string, err error) string {
	before, _, hasUser := strings.Cut(strings.Replace(address, "://", "", 1), "@")
	if hasUser && strings.Contains(before, ":") || strings.Contains(strings.ToLower(address), "password") {
		return " (it is not shown, since it holds a password)"
	}
	return ": " + err.Error()
}

func (db *database) String() string { return db.name }

func (db *database) Connect(ctx context.Context, access sqlstore.Access) (sqlstore.Conn, error) {
	c := &conn{db: db}
	config := db.config.Copy()
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		raw, err := db.config.DialFunc(ctx, network, address)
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
	var pid int64
	err = c.Select(setup, settings(access), nil, func(row []any) error {
		pid, _ = row[0].(int64)
		return nil
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	c.watchdog.start(db, pid, c.pg.Conn())
	return c, nil
}

// settings returns the query that sets a session up, whatever the role's defaults are, and
// gives its process. Settings that the server is too old for are left out. Scans start at
// a table's first page, so that a read which is repeated after a cut finds its rows in the same order.
func settings(access sqlstore.Access) string {
	lockWait, idle := writeLockWait, clock.Lease
	if access == sqlstore.Reading {
		lockWait, idle = readLockWait, 0
	}
	return fmt.Sprintf(`SELECT pg_backend_pid(), count(set_config(name, wanted, false)) FROM (VALUES
		('lock_timeout', '%d'), ('idle_in_transaction_session_timeout', '%d'), ('idle_session_timeout', '0'),
		('statement_timeout', '0'), ('transaction_timeout', '0'),
		('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'),
		('extra_float_digits', '3'), ('DateStyle', 'ISO'), ('TimeZone', 'UTC'), ('bytea_output', 'hex'), ('jit', 'off'),
		('synchronize_seqscans', 'off'),
		('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
		) AS s (name, wanted) WHERE current_setting(name, true) IS NOT NULL`, lockWait.Milliseconds(), idle.Milliseconds())
}

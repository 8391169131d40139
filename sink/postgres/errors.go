package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/libpq"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

const (
	insufficientPrivilege = "42501"
	invalidText           = "22P02"
	protocolViolation     = "08P01" // also every error of PgBouncer's own
	readOnlyTransaction   = "25006"
	tooManyConnections    = "53300"
)

// SQLSTATE classes and codes.
var (
	// Connections, rollbacks, resources, shutdowns, the server's files, locks, failover, timeouts.
	transientCodes = []string{"08", "40", "53", "57", "58", "55P03", "55006", readOnlyTransaction, "25P03", "25P04"}
	// A server that is starting or stopping, or a pooler that cannot reach it.
	downCodes = []string{"08", "57"}
	// Data, constraints, triggers, check options, limits.
	refusalCodes = []string{"22", "23", "09", "27", "P0", "44", "54"}
)

var remedies = map[string]string{
	"28P01":               "check the user, and the password in ~/.pgpass or PGPASSWORD",
	"28000":               "check the user's name, and that the server's pg_hba.conf admits it from this host",
	"3D000":               "create it with createdb, or name another",
	insufficientPrivilege: "ask the database's owner for the right, or choose a schema of your own with search_path",
	"3F000":               "create the schema that search_path names",
	tooManyConnections:    "close other sessions, or try again later",
	"53100":               "free some space on the server",
	"55P03":               "another session is using the table; pg_stat_activity shows which",
	readOnlyTransaction:   "connect to the primary server",
	"22P05":               "the database's encoding lacks a character; use a database made with createdb -E UTF8 -T template0",
	"2BP01":               "drop what depends on it first",
}

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func hasPrefixIn(list []string, code string) bool {
	return slices.ContainsFunc(list, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

func (db *database) serverError(e *pgconn.PgError) error {
	advice := ""
	if strings.HasPrefix(e.Code, "2B") || strings.HasPrefix(e.Code, "0A") && e.Detail != "" {
		advice = "; " + e.Detail + "; " + remedies["2BP01"]
	} else if remedy := remedies[e.Code]; remedy != "" {
		advice = "; " + remedy
	}
	err := fmt.Errorf("%s: %w%s", db, e, advice)
	switch {
	case e.Code == tooManyConnections:
		return sqlstore.WithKind(store.ErrFull, err)
	case hasPrefixIn(transientCodes, e.Code) && e.Code != protocolViolation:
		return sqlstore.WithKind(store.ErrAway, err)
	case e.Code == "22P03" || e.Code == "22P04": // not one row's fault
		return fmt.Errorf("%w; if a column's type was changed by hand, change it back", err)
	case hasPrefixIn(refusalCodes, e.Code) || strings.Contains(e.Where, "PL/pgSQL"): // a trigger may fail with any code, and only the call stack shows it
		return sqlstore.WithKind(sqlstore.ErrRefused, err)
	}
	return err
}

func (db *database) connectError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return sqlstore.Interrupted(ctx, db.name)
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		if e.Code == protocolViolation && db.address.RuntimeParams["options"] != "" {
			return db.unreachable(fmt.Errorf("%w; a pooler may refuse options and PGOPTIONS, so give each setting by itself, as in ?search_path=mine", db.serverError(e)))
		}
		if hasPrefixIn(downCodes, e.Code) {
			return db.unreachable(db.serverError(e))
		}
		return db.serverError(e)
	}
	if errors.Is(err, libpq.ErrKerberos) {
		return fmt.Errorf("cannot connect to %s: %w", db, libpq.ErrKerberos)
	}
	const advice = "check that the server is running, and that this host may reach it"
	var cause string
	var network *net.OpError
	var lookup *net.DNSError
	switch {
	case errors.As(err, &lookup):
		cause = lookup.Error()
	case pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded):
		cause = "no answer within " + db.address.ConnectTimeout.String()
	case errors.As(err, &network):
		cause = strings.TrimPrefix(network.Err.Error(), "connect: ")
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		cause = "the connection was closed"
	case errors.Is(err, pgconn.ErrReadOnlyConnection) || errors.Is(err, pgconn.ErrStandbyConnection):
		cause = "no server takes writes"
	default:
		return fmt.Errorf("cannot connect to %s: %s; check the address and its sslmode", db, strings.Join(strings.Fields(err.Error()), " "))
	}
	return db.unreachable(fmt.Errorf("cannot reach %s: %s; %s", db, cause, advice))
}

// unreachable marks a failure to connect. A server that has never answered is not waited for,
// since its address may be wrong, and the user is still there.
func (db *database) unreachable(err error) error {
	if db.reached.Load() {
		return sqlstore.WithKind(sqlstore.ErrCut, err)
	}
	return sqlstore.WithKind(store.ErrAway, err)
}

// classify adds the place and the kind to the error of a statement.
func (c *conn) classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	e, fromServer := errors.AsType[*pgconn.PgError](err)
	if !fromServer || e.Code == readOnlyTransaction {
		c.abandon() // after a failover, only a new connection finds the primary
	}
	switch {
	case ctx.Err() != nil:
		return sqlstore.Interrupted(ctx, c.db.name)
	case fromServer && !c.pg.IsClosed():
		return c.db.serverError(e)
	case c.watchdog.gaveUp.Load():
		err = errors.New("the server has stopped answering")
	}
	return sqlstore.WithKind(sqlstore.ErrCut, fmt.Errorf("lost the connection to %s: %w", c.db, err))
}

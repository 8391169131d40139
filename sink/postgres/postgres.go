// Package postgres keeps campaigns in PostgreSQL. Importing it makes the store available; it
// exports nothing.
package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/libpq"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

func init() { store.Register(store.Postgres, open) }

func open(ctx context.Context, address, campaign string) (store.Store, error) {
	db, err := newDatabase(address)
	if err != nil {
		return nil, err
	}
	d := dialect
	d.Holds = func(r rune) bool { return holds(*db.encoding.Load(), r) }
	return sqlstore.Open(ctx, db, &d, campaign)
}

var dialect = sqlstore.Dialect{
	Name: store.Postgres,
	Types: map[value.Type]string{
		value.Unknown: "text", value.Bool: "boolean", value.Int: "bigint", value.Uint: "numeric(20)",
		value.Float: "double precision", value.Number: "numeric", value.Text: "text", value.Bytes: "bytea", value.Time: "timestamptz",
		value.JSON: "jsonb", sqlstore.ID: "uuid", sqlstore.Small: "integer",
	},
	Reserved:    []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"},
	LosesShapes: true,
	Leases:      true,

	BeginRead:   "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
	BeginWrite:  "BEGIN ISOLATION LEVEL READ COMMITTED",
	Now:         "clock_timestamp()",
	ForUpdate:   " FOR UPDATE",
	Temporary:   "pg_temp",
	LockCreate:  "SELECT pg_advisory_xact_lock(1717662317, 1)", // "farm" in ASCII
	CheckAtOnce: "SET CONSTRAINTS ALL IMMEDIATE",
	PreferSort: `SELECT set_config('max_parallel_workers_per_gather', '0', true),
		CASE WHEN pg_size_bytes(current_setting('work_mem')) < 32 << 20 THEN set_config('work_mem', '32MB', true) END`,
	PreferRanges: "SET LOCAL enable_seqscan = off",
	LockRead:     func(table string) string { return "LOCK TABLE " + store.Quote(table) + " IN ACCESS SHARE MODE" },
	Preloadable:  preloadable,

	RowKey: "(((ctid::text::point)[0]::bigint << 16) + (ctid::text::point)[1]::bigint)",
	// The keys have two names that no column can have.
	ByKeys: func(fields, table string) string {
		return "SELECT " + fields + " FROM unnest(translate($1, '[]', '{}')::bigint[]) WITH ORDINALITY AS k (cmin, cmax) JOIN " + table +
			" AS t ON t.ctid = format('(%s,%s)', k.cmin >> 16, k.cmin & 65535)::tid ORDER BY k.cmax"
	},

	// The mark is a column's comment, which survives a dump and leaves the table's to the user.
	// The catalog is read as a table, since its cache may miss what another session just made.
	Presence: `(SELECT coalesce(max(CASE WHEN EXISTS (SELECT 1 FROM pg_description d WHERE d.objoid = c.oid
		AND d.classoid = 'pg_class'::regclass AND d.description = %[2]s) THEN 1 ELSE 2 END), 0)::bigint
		FROM pg_class c WHERE c.relname = %[1]s AND ` + libpq.InReach + `)`,
	Create: func(table string, columns []string, marked sqlstore.Field, mark string) []string {
		table, column := store.Quote(table), store.Quote(marked.Name)
		return []string{
			"CREATE TABLE " + table + " (" + strings.Join(columns, ", ") + ")",
			"ALTER TABLE " + table + " ALTER " + column + " SET NOT NULL",
			"COMMENT ON COLUMN " + table + "." + column + " IS '" + strings.ReplaceAll(mark, "'", "''") + "'",
		}
	},
}

func preloadable(ctx context.Context, c sqlstore.Conn, table, mark string) (bool, error) {
	const sql = `SELECT FROM pg_description WHERE objoid = $1::regclass AND description = $2
		AND NOT EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = $1::regclass)`
	c.Queue("LOCK TABLE " + store.Quote(table) + " IN ROW EXCLUSIVE MODE")
	found, err := c.Exec(ctx, sql, store.Quote(table), mark)
	return found > 0, err
}

func (c *conn) Retype(ctx context.Context, table, column string, from, to value.Type) error {
	column = store.Quote(column)
	if from.Element().Kind == 'f' && to == value.JSON {
		c.queueFloatsToJSON()
	}
	_, err := c.Exec(ctx, fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s USING %s",
		store.Quote(table), column, dialect.Types[to], strings.ReplaceAll(conversion(from, to), "@", column)))
	if code(err) == invalidText && to == value.Number {
		return fmt.Errorf("%w; %s, so upgrade the server, or remove the rows that hold an infinity with farmrun forget", err, needsInfinity)
	}
	return err
}

// wholeFloat is the float @ with all its digits if it is a whole number of 64 bits, and else NULL.
// A plain cast to numeric keeps 15 digits.
const wholeFloat = `CASE WHEN @ = trunc(@) AND @ >= -(2 ^ 63) AND @ < 2 ^ 63 THEN @::bigint
	WHEN @ >= 2 ^ 63 AND @ < 2 ^ 64 THEN (@ - 2 ^ 63)::bigint + 9223372036854775808 END`

// conversion returns sqlstore.Convert as an expression on @.
func conversion(from, to value.Type) string {
	text := "@::text"
	switch from {
	case value.Unknown:
		return "NULL"
	case value.Time:
		text = `rtrim(rtrim(to_char(@ AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z'`
	case value.Float:
		text = "CASE WHEN abs(@) >= 1e-6 AND abs(@) < 1e21 THEN @::text::numeric::text ELSE @::text END"
	case value.Number:
		text = "CASE WHEN abs(@) >= 1e-6 AND abs(@) < 1e21 THEN @::text ELSE @::float8::text END"
	case value.Bytes:
		text = "replace(encode(@, 'base64'), chr(10), '')"
	}
	switch {
	case to == value.Text:
		return text
	case from == value.Float && to == value.Number:
		return "coalesce(" + wholeFloat + ", @::text::numeric)"
	case from == value.Float && to == value.JSON:
		return "coalesce(to_jsonb(" + wholeFloat + "), to_jsonb(@))"
	case to != value.JSON:
		return "@"
	case from.Element().Kind == 'f':
		return floatsToJSON + "(@)"
	case from == value.Time || from == value.Bytes:
		return "to_jsonb(" + text + ")"
	}
	return "to_jsonb(@)"
}

// IndexSeq keeps a BRIN index, which costs COPY far less than a B-tree. A search reads every
// page that the index has not summarised, and only a vacuum would otherwise do that.
func (c *conn) IndexSeq(ctx context.Context, table string) error {
	const summarise = `SELECT brin_summarize_new_values(i.indexrelid) FROM pg_index i
		JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
		JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
		WHERE i.indrelid = $1::regclass AND m.amname = 'brin' AND a.attname = '_seq'`
	found, err := c.Exec(ctx, summarise, store.Quote(table))
	if err == nil && found == 0 {
		_, err = c.Exec(ctx, "CREATE INDEX ON "+store.Quote(table)+" USING brin (_seq) WITH (pages_per_range = 16)")
	}
	return err
}

// writersKey returns the advisory lock that an owner's writing sessions hold. The session that
// renews its lease holds the token itself, which is positive.
func writersKey(token int64) int64 { return -token }

// lockedSessions finds the sessions that hold an advisory lock.
const lockedSessions = ` FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND granted
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND (classid::bigint << 32 | objid::bigint) = $1`

func (c *conn) Hold(ctx context.Context, token int64) error {
	_, err := c.Exec(ctx, "SELECT pg_advisory_lock_shared($1)", token)
	return err
}

func (c *conn) Held(ctx context.Context, token int64) (bool, error) {
	sessions, err := c.Exec(ctx, "SELECT pid"+lockedSessions, token)
	return sessions > 0, err
}

func (c *conn) AddWriter(ctx context.Context, token int64, alone bool) error {
	var err error
	if alone {
		err = c.terminate(ctx, writersKey(token))
	} else {
		err = c.checkSpareConnections(ctx)
	}
	if err != nil {
		return err
	}
	return c.Hold(ctx, writersKey(token))
}

// spareConnections is how many a preload leaves to sinks, farmrun status and other people.
const spareConnections = 4

func (c *conn) checkSpareConnections(ctx context.Context) error {
	const sql = `SELECT FROM pg_stat_activity WHERE datid IS NOT NULL HAVING $1 <= least(
		current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int - count(*),
		(SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user) - count(*) FILTER (WHERE usename = session_user),
		(SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()) - count(*) FILTER (WHERE datname = current_database()))`
	enough, err := c.Exec(ctx, sql, spareConnections)
	if err == nil && enough == 0 {
		err = fmt.Errorf("%s has no connection to spare", c.db)
	}
	return err
}

func (c *conn) Evict(ctx context.Context, token int64) error {
	if err := c.terminate(ctx, writersKey(token)); err != nil {
		return err
	}
	return c.terminate(ctx, token)
}

// terminate is the only way to free the locks of a session that is frozen inside COPY. A role
// may not end another role's sessions; those are left to their timeouts.
func (c *conn) terminate(ctx context.Context, key int64) error {
	_, err := c.Exec(ctx, "SELECT pg_terminate_backend(pid)"+lockedSessions+" AND pid <> pg_backend_pid()", key)
	if code(err) == insufficientPrivilege {
		return nil
	}
	return err
}

// Package sqlite keeps campaigns in an SQLite file. Importing it makes the store available; it
// exports nothing.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

// How long a statement waits for another connection's lock.
const (
	writeLockWait = 2 * time.Second
	readLockWait  = 10 * time.Second
	lockPoll      = 10 * time.Millisecond // where SQLite itself does not wait
)

func init() { store.Register(store.SQLite, open) }

func open(ctx context.Context, address, campaign string) (store.Store, error) {
	path := strings.TrimPrefix(address, store.SQLite+":")
	if path == "" {
		return nil, errors.New("the store names no file; write it as sqlite:PATH")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return sqlstore.Open(ctx, &database{path: path, campaign: campaign}, &dialect, campaign)
}

var dialect = sqlstore.Dialect{
	Name: store.SQLite,
	// A column of uint64 has no type, since INTEGER would round the upper half to floats.
	// Nor has one of numbers, which holds each as it is.
	Types: map[value.Type]string{
		value.Unknown: "", value.Bool: "BOOLEAN", value.Int: "INTEGER", value.Uint: "", value.Float: "REAL", value.Number: "",
		value.Text: "TEXT", value.Bytes: "BLOB", value.Time: "TEXT", value.JSON: "TEXT",
		sqlstore.ID: "TEXT", sqlstore.Small: "INTEGER",
	},
	Reserved:       []string{"rowid", "oid", "_rowid_"},
	ReservedPrefix: "sqlite_",
	FoldsCase:      true,
	LosesFloats:    true,

	BeginRead:  "BEGIN",
	BeginWrite: "BEGIN IMMEDIATE",
	Now:        "strftime('%Y-%m-%dT%H:%M:%f000Z', 'now')",
	SeqKey:     " PRIMARY KEY",
	Temporary:  "temp",
	RowKey:     "rowid",

	ByKeys: func(fields, table string) string {
		return joinKeys(fields, table, "SELECT value AS oid, key AS _rowid_ FROM json_each($1)")
	},

	Sorted: func(fields, table, where, key string) string {
		return joinKeys(fields, table, "SELECT rowid AS oid, "+key+" AS _rowid_ FROM "+table+where)
	},

	// The mark is a constraint's name, which survives ALTER TABLE and a dump.
	Presence: `(SELECT coalesce(max(CASE WHEN instr(m.sql, %[2]s) THEN 1 ELSE 2 END), 0)
		FROM sqlite_master m WHERE m.name = %[1]s COLLATE NOCASE AND m.type <> 'trigger')`,
	Create: func(table string, columns []string, marked sqlstore.Field, mark string) []string {
		i := slices.IndexFunc(columns, func(c string) bool { return strings.HasPrefix(c, store.Quote(marked.Name)+" ") })
		columns[i] += " CONSTRAINT " + store.Quote(mark) + " NOT NULL"
		return []string{"CREATE TABLE " + store.Quote(table) + " (" + strings.Join(columns, ", ") + ")"}
	},
}

// joinKeys sorts only the keys, under two names that no column can have: oid for the row, and
// _rowid_ for its order. SQLite sees that the join keeps that order.
func joinKeys(fields, table, keys string) string {
	return "SELECT " + fields + " FROM (" + keys + " ORDER BY 2 LIMIT -1) AS k CROSS JOIN " + table + " AS t ON t.rowid = k.oid ORDER BY k._rowid_"
}

type database struct {
	path     string
	campaign string
	hasLocks atomic.Bool // checkLocks has passed
}

func (db *database) String() string { return "SQLite file " + db.path }

func (db *database) Connect(ctx context.Context, access sqlstore.Access) (sqlstore.Conn, error) {
	unwritable := db.CheckWritable()
	if access == sqlstore.Creating && unwritable != nil {
		return nil, unwritable
	}
	file, err := db.find(access)
	if err != nil {
		return nil, err
	}
	if err := db.checkLocks(); err != nil {
		return nil, err
	}
	// A reader opens the file for writing where it may, so that the last one to leave can
	// remove the journal.
	address := url.URL{Scheme: "file", Path: db.path, RawQuery: "mode=rw"}
	// One who may not would fail to make the log's files, or leave some that the owner cannot use.
	immutable := access == sqlstore.Reading && unwritable != nil && !db.inUse()
	if immutable {
		address.RawQuery = "immutable=1"
	}
	raw, err := openHandle(address.String())
	if err != nil {
		return nil, db.classify(ctx, err)
	}
	c := &conn{db: db, raw: raw, file: file, immutable: immutable}
	if err := c.setUp(ctx, access); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// find returns the database's file, and makes it if the access allows.
func (db *database) find(access sqlstore.Access) (fs.FileInfo, error) {
	file, err := os.Stat(db.path)
	switch {
	case err == nil && file.IsDir():
		return nil, fmt.Errorf("the store %s is a folder; name a file in it", db.path)
	case errors.Is(err, fs.ErrNotExist) && access != sqlstore.Creating:
		return nil, store.ErrNoCampaign
	case errors.Is(err, fs.ErrNotExist):
		file, err = db.create()
	}
	if err != nil {
		return nil, classifyFileError(fmt.Errorf("cannot open %s: %w; choose a folder that you can write to", db, err))
	}
	return file, nil
}

// create leaves opening the file to SQLite, since closing any other descriptor of it would
// drop the locks of this process's connections.
func (db *database) create() (fs.FileInfo, error) {
	if err := os.MkdirAll(filepath.Dir(db.path), 0o777); err != nil {
		return nil, err
	}
	raw, err := openHandle((&url.URL{Scheme: "file", Path: db.path}).String())
	if err != nil {
		return nil, err
	}
	raw.close()
	return os.Stat(db.path)
}

func (c *conn) setUp(ctx context.Context, access sqlstore.Access) error {
	if access == sqlstore.Reading {
		c.Queue(fmt.Sprint("PRAGMA busy_timeout = ", readLockWait.Milliseconds()))
		c.Queue("PRAGMA query_only = 1")
		_, err := c.Exec(ctx, "PRAGMA schema_version") // finds a file that is no database
		return err
	}
	c.Queue(fmt.Sprint("PRAGMA busy_timeout = ", writeLockWait.Milliseconds()))
	c.Queue("PRAGMA synchronous = FULL")
	c.Queue("PRAGMA journal_size_limit = 67108864")
	if _, err := c.Exec(ctx, "PRAGMA cache_size = -16384"); err != nil || access != sqlstore.Creating {
		return err
	}
	c.Queue("PRAGMA page_size = 16384") // of a new file; each page costs several system calls
	// A write-ahead log lets readers and the writer work at once, but needs shared memory, which
	// hosts that share a file do not have.
	journal := "DELETE"
	if isLocal(c.db.path) {
		journal = "WAL"
	}
	// SQLite does not wait for the lock that changing the journal needs.
	for deadline := time.Now().Add(writeLockWait); ; time.Sleep(lockPoll) {
		_, err := c.Exec(ctx, "PRAGMA journal_mode = "+journal)
		if !errors.Is(err, store.ErrAway) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

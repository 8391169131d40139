package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A Dialect is the SQL in which databases differ.
type Dialect struct {
	Name  string
	Types map[value.Type]string
	// Reserved lists the column names that the database keeps for itself, and ReservedPrefix
	// starts the table names that it keeps.
	Reserved       []string
	ReservedPrefix string
	FoldsCase      bool // T and t are one name
	LosesFloats    bool // NaN and -0; see floats.go
	LosesShapes    bool // of empty arrays; see arrays.go
	// Holds, if set, reports whether the database's encoding has a character.
	Holds func(rune) bool
	// Leases says that an owner which falls silent can be taken over.
	Leases bool

	BeginRead, BeginWrite string
	Now                   string // the database's clock
	ForUpdate             string // ends a SELECT that locks its rows
	SeqKey                string // follows the type of _seq
	Temporary             string // the schema of temporary tables
	RowKey                string // a whole number that finds a row at once, within a snapshot
	// The following may be empty.
	LockCreate   string // lets one transaction at a time create tables
	CheckAtOnce  string // makes deferred constraints refuse a row as it is loaded
	PreferSort   string // prepares this transaction for sorting a whole table
	PreferRanges string // makes this transaction find a range of _seq by its index

	// ByKeys returns a query for the rows whose RowKeys are in the JSON list $1, in that order.
	ByKeys func(fields, table string) string
	// Sorted, if set, takes the place of a plain ORDER BY key, where that would copy whole rows.
	// where is a WHERE clause, or empty.
	Sorted func(fields, table, where, key string) string
	// LockRead, if set, returns a statement that keeps a table's columns as they are, and
	// takes no snapshot.
	LockRead func(table string) string
	// Preloadable is set if several transactions can load one table at once. It reports whether
	// this table has the mark and no trigger, which would see the order of the rows; and keeps
	// it so until the transaction ends.
	Preloadable func(ctx context.Context, c Conn, table, mark string) (bool, error)
	// Presence is an expression for the presence of the table named by %[1]s, given the mark %[2]s.
	Presence string
	// Create returns the statements that make a table, with a mark on one of its columns.
	Create func(table string, columns []string, marked Field, mark string) []string
}

// Access is what a connection is for.
type Access int

// The kinds of access. Only Creating may make a database file.
const (
	Reading Access = iota
	Writing
	Creating
)

// A Database makes connections.
type Database interface {
	// Connect returns store.ErrNoCampaign if there is no database and it may not make one.
	Connect(ctx context.Context, access Access) (Conn, error)
	// CheckWritable reports what is sure to keep a run from writing, as far as that can be told
	// without a connection.
	CheckWritable() error
	String() string
}

// A Conn is one session. Its errors wrap store.ErrAway where they may pass, and those of a
// callback are returned as they are. Arguments are nil, bool, int64, uint64, float64, string,
// []byte and time.Time, and value.Array where a dialect passes on what Cell.Argument gives.
type Conn interface {
	Exec(ctx context.Context, sql string, args ...any) (changed int64, err error)
	// Queue runs a statement no later than the next call, which then returns its error.
	Queue(sql string, args ...any)
	// Scan runs a query whose columns have these types. The cells are reused.
	Scan(ctx context.Context, sql string, args []any, types []value.Type, row func([]Cell) error) error
	// Select is store.Store's.
	Select(ctx context.Context, sql string, args []any, row func([]any) error) error
	// Load inserts rows until next returns nil, and says how many the database kept.
	Load(ctx context.Context, table string, fields []Field, next func() ([]Cell, error)) (int64, error)
	Commit(ctx context.Context) error
	// Rollback ends any transaction, or else breaks the connection.
	Rollback()
	// Retype changes a column's type, converting its values as Convert does.
	Retype(ctx context.Context, table, column string, from, to value.Type) error
	// IndexSeq does what is needed for ranges of _seq to be found quickly.
	IndexSeq(ctx context.Context, table string) error

	// Hold shows that the owner with this token lives, until Close. It may return store.ErrHeld.
	Hold(ctx context.Context, token int64) error
	// Held reports whether any connection holds the token.
	Held(ctx context.Context, token int64) (bool, error)
	// AddWriter makes this a connection that writes for the token. With alone it ends all others,
	// and without it fails if the server has few connections left.
	AddWriter(ctx context.Context, token int64, alone bool) error
	// Evict ends what is left of the token's connections, as far as it may.
	Evict(ctx context.Context, token int64) error

	// Ping reports whether a connection that has been idle still serves.
	Ping(ctx context.Context) bool
	Broken() bool
	Close()
}

// A Field is a column as SQL knows it.
type Field struct {
	Name string     `json:"name"`
	Type value.Type `json:"type"`
}

// Types that only bookkeeping has.
const (
	ID    value.Type = "id"
	Small value.Type = "small" // int32
)

// ErrRefused marks an error that a row's content caused, so that other rows may be stored.
var ErrRefused = errors.New("the database refused the row")

// WithKind returns an error with the text of err, which errors.Is also finds to be kind.
func WithKind(kind, err error) error { return fmt.Errorf("%w%.0w", err, kind) }

// Interrupted is the error of a call whose context has ended.
func Interrupted(ctx context.Context, place string) error {
	return WithKind(store.ErrAway, fmt.Errorf("%s: %w", place, ctx.Err()))
}

// Package store is what farmrun asks of a database: the interface that PostgreSQL and
// SQLite implement by way of package sqlstore, the records that go in, and the rows that come out.
package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

var (
	// ErrNoCampaign says that the store holds nothing under the campaign's name.
	ErrNoCampaign = errors.New("the campaign has not run yet")
	// ErrHeld says that a live run owns the campaign. The error that wraps it names the run.
	ErrHeld = errors.New("another run holds the campaign")
	// ErrFenced says that a later run has taken the campaign. This one can store nothing more.
	ErrFenced = errors.New("another run has taken over the campaign")
	// ErrAway marks a fault that may pass, such as a lost connection, a lock or a full disk.
	// The same call may be made again, and reconnects. Any other error is lasting. A store waits for
	// a lost connection by itself first, except in Open and in the Commit of the run's own batch.
	ErrAway = errors.New("the store is away")
)

// A Store reads one campaign, also while a run writes it, and changes nothing until Own is
// called. It is safe for concurrent use.
type Store interface {
	// Campaign returns the campaign as it is now, or ErrNoCampaign.
	Campaign(ctx context.Context) (*Campaign, error)
	Count(ctx context.Context) (Counts, error)
	// Causes groups the failures inside the sweep, the commonest first.
	Causes(ctx context.Context, most int) ([]event.Cause, error)
	Runs(ctx context.Context) ([]Run, error)
	// Read streams one snapshot of a table in bounded memory. It calls begin once, with the
	// columns of that snapshot, and then row for each row. The Row is reused.
	Read(ctx context.Context, q Query, begin func(*Table) error, row func(*Row) error) error
	// Select runs a query that changes nothing, with $1, $2 and so on standing for args. The
	// row is reused, and holds nil, int64, float64, string and []byte. In both stores true is
	// 1, and a time is text in the layout TimeLayout.
	Select(ctx context.Context, sql string, args []any, row func([]any) error) error
	// Names lists all the campaigns that the database holds.
	Names(ctx context.Context) ([]string, error)
	// Under returns a view for reading, in which the total and all positions are those of this
	// sweep, unless a driver makes the tasks. It lasts until the store is closed.
	Under(sweep Sweep) Store
	// Check returns the refusal that Own and Define would give, apart from ErrHeld.
	Check(ctx context.Context, def Definition, signatures []Signature, fresh bool) error
	// Dialect returns Postgres or SQLite.
	Dialect() string
	// Own makes this process the campaign's only writer, creating the campaign if need be,
	// and records the run. With a nil run it records none and creates nothing. A joined run
	// becomes one of the writers, and waits while another of them opens the campaign.
	Own(ctx context.Context, run *Run) (Owner, error)
	// String names the store for messages, without its password.
	String() string
	Close() error
}

// A View is a Store that knows the config which it is read for.
type View interface {
	Store
	// Stale counts the results that a run would find stale, and says why, and what to do.
	Stale(ctx context.Context) (results int64, why string, err error)
	// Blocked counts a stage's tasks that cannot run, since one that they come from has failed.
	Blocked(ctx context.Context) (tasks int64, err error)
}

// An Owner writes a campaign. Each change is atomic, and fails with ErrFenced once a later
// run has taken over. It keeps its lease alive by itself. It serves one goroutine at a time.
type Owner interface {
	// Campaign returns the campaign as of this owner's last change.
	Campaign() *Campaign
	// Group returns nil unless the run is joined.
	Group() Group
	// Run returns this run's number.
	Run() int64
	// Define saves the definition, and creates or extends a table for each signature. A new
	// parameter is filled in the old rows where the definition assumes a value for it. A
	// declared type that differs from its column's is accepted where one holds the other,
	// and is an error otherwise. While no result is stored, Define starts the tables afresh
	// if fresh is set, dropping the failures.
	Define(ctx context.Context, def Definition, signatures []Signature, fresh bool) error
	// Known calls each for every result and failure of every table, in no order.
	Known(ctx context.Context, each func(Known)) error
	// Renumber moves rows to new positions, and saves the sweep that they now belong to.
	Renumber(ctx context.Context, sweep string, total int64, moves iter.Seq2[value.ID, int64]) error
	// Commit stores a batch once, however often it is called with it. It adds and widens
	// discovered columns. A result that the database refuses is stored as a failure.
	Commit(ctx context.Context, b *Batch) (Receipt, error)
	// Preload says that b is to be committed next, or after the batch that is being committed.
	// The store may start on it, which nobody sees before its Commit. Any goroutine may call
	// it. The batch must not change until its Commit, or any that fails, has returned.
	Preload(ctx context.Context, b *Batch)
	// Report sets the progress that the next commit or renewal saves. Any goroutine may call it.
	Report(p Progress)
	// Forget removes the results and failures that meet every condition.
	Forget(ctx context.Context, where []Condition) (results, failures int64, err error)
	// MoveStale moves results to the table NAME_stale, and removes failures, so that their tasks run again.
	MoveStale(ctx context.Context, rows StaleRows) (moved int64, err error)
	// Drop removes all that the store holds of the campaign.
	Drop(ctx context.Context) error
	// Release records how the run ended and gives the campaign up, even if that fails.
	Release(ctx context.Context, outcome string) error
}

// A Sweep gives tasks their positions. The definition is the stored one, which identities depend on.
type Sweep interface {
	Len() int64
	// Fingerprint equals Campaign.Sweep if the stored positions are this sweep's.
	Fingerprint(def Definition) string
	// Place turns stored positions into this sweep's.
	Place(ctx context.Context, c *Campaign, places []Place) error
}

// A Place is a task's position, or NoPosition.
type Place struct {
	ID       value.ID
	Position int64
}

// Known is a task that the store holds.
type Known struct {
	ID       value.ID
	Position int64
	Run      int64 // given for failures only
	Failed   bool
}

// A Receipt tells what a commit stored.
type Receipt struct {
	Results  int64
	Failures int64 // refused results included
	LastSeq  int64
	Warnings []string // each is given once in a run
}

// A Query selects rows of one table.
type Query struct {
	Function string // may be empty where the campaign has one table
	Failures bool   // the failures in place of the results; only parameters are columns
	Outside  bool   // also the rows with no position; they come last, by identity
	LeftOut  *int64 // if set, gets the number of those rows that are not given
	Where    []Condition
	// BySeq selects the results with After < sequence number <= Through, inside the sweep or
	// not, in commit order. Its cost follows that range, not the table's size. Otherwise rows
	// come by position.
	BySeq          bool
	After, Through int64
	Encoded        bool // fill Row.Encoded in place of Row.Cells
	// NoMeta leaves Row.Run, all of Row.Meta but Position, and without BySeq or Seq Row.Seq, zero.
	// That reads much faster, as does NoCells.
	NoMeta, Seq, NoCells bool
	// Timing fills in Run, Rank, Started, Seconds and From in spite of NoMeta.
	Timing bool
	// Stderr fills in Usage.Stderr, and in spite of NoMeta Row.Failure.
	Stderr bool
	// Only, if set, chooses the columns that are read. The cells of the others may be null.
	Only func(*Column) bool
	// AnyOrder spares the store a sort. With Outside, positions are then as they are stored.
	AnyOrder bool
}

// A Row is a stored result or failure.
type Row struct {
	Meta
	Seq     int64 // 0 for a failure
	Run     int64
	Cells   []value.Value // one for each column: null, or of the column's type
	Encoded value.Value   // of a driver's result: a map of its fields, exactly as computed
	Failure event.Failure
}

// The dialects of SQL, as Store.Dialect names them.
const (
	Postgres = "postgres"
	SQLite   = "sqlite"
)

// TimeLayout is the form of a time that is held as text. It is always in UTC.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// MaxColumns is the most parameters and result fields that one table holds. That many
// numbers still fit a PostgreSQL row.
const MaxColumns = 900

// An Opener opens one campaign at an address.
type Opener func(ctx context.Context, address, campaign string) (Store, error)

var openers = map[string]Opener{}

// Register makes a dialect known to Open. Call it only from init.
func Register(dialect string, open Opener) { openers[dialect] = open }

// Open returns the store of a campaign. The address is sqlite:PATH, or a PostgreSQL URL or
// keyword string. A server that cannot be reached is ErrAway. Open creates nothing.
func Open(ctx context.Context, address, campaign string) (Store, error) {
	if campaign == "" {
		return nil, errors.New("the campaign has no name; set name in the config")
	}
	dialect := Postgres
	if strings.HasPrefix(address, SQLite+":") {
		dialect = SQLite
	}
	open, ok := openers[dialect]
	if !ok {
		return nil, fmt.Errorf("this program was built without the %s store; import sink/%[1]s", dialect)
	}
	return open(ctx, address, campaign)
}

// List returns the names of the campaigns at an address, of which each stage is one, and the store's name for messages.
func List(ctx context.Context, address string) (names []string, where string, err error) {
	st, err := Open(ctx, address, "any")
	if err != nil {
		return nil, "", err
	}
	defer st.Close()
	names, err = st.Names(ctx)
	return names, st.String(), err
}

// Quote returns the name of a table or column as both dialects need it in SQL.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

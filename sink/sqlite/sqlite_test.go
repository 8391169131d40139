package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // for a second program on the file

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/test/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func newAddress(t testing.TB) string { return "sqlite:" + filepath.Join(t.TempDir(), "a b?#%41.db") }
func pathOf(address string) string   { return strings.TrimPrefix(address, "sqlite:") }

// userDB opens the file as another program would.
func userDB(t testing.TB, address string) *sql.DB {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: pathOf(address), RawQuery: "_pragma=busy_timeout(10000)"}).String())
	storetest.Check(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { storetest.Check(t, db.Close()) })
	return db
}

func execSQL(t testing.TB, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	storetest.Check(t, err)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	trigger := func(raise string) string {
		return "CREATE TRIGGER picky BEFORE INSERT ON c WHEN new.y % 3 = 0 BEGIN SELECT RAISE(" + raise + "); END"
	}
	storetest.Run(t, storetest.Backend{
		Address: newAddress,
		Exec:    func(t testing.TB, address, statement string) { execSQL(t, userDB(t, address), statement) },
		Triggers: map[string]string{
			"check": "ALTER TABLE c ADD COLUMN picky CHECK (y % 3 <> 0)",
			"fail":  trigger("FAIL, 'no'"), "rollback": trigger("ROLLBACK, 'no'"), "ignore": trigger("IGNORE"),
		},
	})
}

func BenchmarkStore(b *testing.B) { storetest.Bench(b, newAddress(b), 1_000_000) }

func wantFiles(t *testing.T, dir string, want int) {
	t.Helper()
	files, err := os.ReadDir(dir)
	if err != nil || len(files) != want {
		t.Fatalf("got the files %v (%v), want %d", files, err, want)
	}
}

func TestOnlyTheDatabaseIsLeftBehind(t *testing.T) {
	address := newAddress(t)
	dir := filepath.Dir(pathOf(address))
	reader := storetest.Open(t, address, "c")
	_, err := reader.Store.Own(t.Context(), nil)
	storetest.WantError(t, err, store.ErrNoCampaign)
	wantFiles(t, dir, 0)

	c := storetest.Start(t, address)
	c.Commit(storetest.Result(0))
	storetest.Check(t, c.Owner.Release(t.Context(), "done"))
	reader.WantCounts(store.Counts{Done: 1})
	storetest.Check(t, reader.Store.Close())
	wantFiles(t, dir, 1)
}

// SQLite empties the log by itself only when a connection that closes finds that it is the last.
func TestFileAloneIsWholeAfterACleanClose(t *testing.T) {
	t.Parallel()
	for name, during := range map[string]func(c *storetest.Campaign, end func()){
		"no read": func(_ *storetest.Campaign, end func()) { end() },
		"a read that outlasts the run": func(c *storetest.Campaign, end func()) {
			storetest.Check(c.T, c.Store.Read(c.T.Context(), store.Query{}, nil, func(*store.Row) error {
				end()
				return nil
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := storetest.Start(t, newAddress(t))
			c.Commit(storetest.Result(0))
			execSQL(t, userDB(t, c.Address), "SELECT count(*) FROM c") // this connection stays open
			during(c, func() {
				c.Commit(storetest.Result(1))
				storetest.Check(t, c.Owner.Release(t.Context(), "done"))
			})
			storetest.Check(t, c.Store.Close())

			// Closing a descriptor of the file in this process would drop the open connection's locks.
			copied := newAddress(t)
			storetest.Check(t, exec.Command("cp", pathOf(c.Address), pathOf(copied)).Run())
			storetest.Open(t, copied, "c").WantCounts(store.Counts{Done: 2})
		})
	}
}

func TestOtherFileIsRefusedAndKept(t *testing.T) {
	address := newAddress(t)
	content := strings.Repeat("x,y\n", 100)
	storetest.Check(t, os.WriteFile(pathOf(address), []byte(content), 0o600))
	_, err := store.Open(t.Context(), address, "c")
	storetest.WantError(t, err, nil, pathOf(address), "not a database", "name another file")
	got, _ := os.ReadFile(pathOf(address))
	storetest.Equal(t, string(got), content)
	_, err = store.Open(t.Context(), "sqlite:"+t.TempDir(), "c")
	storetest.WantError(t, err, nil, "is a folder")
}

func TestRemovedFileTakesNoResults(t *testing.T) {
	c := storetest.Start(t, newAddress(t))
	storetest.Check(t, os.Remove(pathOf(c.Address)))
	_, err := c.Owner.Commit(t.Context(), c.Batch(storetest.Result(0)))
	storetest.WantError(t, err, nil, "removed or replaced")
}

func TestLockedFileCostsNoRow(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ journal, lock string }{
		"writer":                 {"WAL", "BEGIN IMMEDIATE"},
		"reader without the WAL": {"DELETE", "BEGIN; SELECT count(*) FROM c"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := storetest.Start(t, newAddress(t))
			storetest.Check(t, c.Owner.Release(t.Context(), "done"))
			user := userDB(t, c.Address)
			execSQL(t, user, "PRAGMA journal_mode = "+test.journal)
			var err error
			c.Owner, err = c.Store.Own(t.Context(), nil) // only a run chooses the journal
			storetest.Check(t, err)
			execSQL(t, user, test.lock)
			batch := c.Batch(storetest.Results(0, 10)...)
			_, err = c.Owner.Commit(t.Context(), batch)
			storetest.WantError(t, err, store.ErrAway, "another program")
			execSQL(t, user, "ROLLBACK")
			_, err = c.Owner.Commit(t.Context(), batch)
			storetest.Check(t, err)
			c.WantCounts(store.Counts{Done: 10})
		})
	}
}

func TestWideningKeepsTheUsersView(t *testing.T) {
	c := storetest.Start(t, newAddress(t))
	c.Commit(storetest.Result(3))
	execSQL(t, userDB(t, c.Address), "CREATE VIEW half AS SELECT x / 2 AS h FROM c")
	c.Define(storetest.Signature("x:float", "y:int"))
	c.WantSelect("SELECT h FROM half", "1.5")
}

func TestEditedCellIsNamed(t *testing.T) {
	c := storetest.Start(t, newAddress(t))
	c.Commit(storetest.Result(0))
	execSQL(t, userDB(t, c.Address), "UPDATE c SET y = 'many'")
	err := c.Store.Read(t.Context(), store.Query{}, nil, func(*store.Row) error { return nil })
	storetest.WantError(t, err, nil, `"y"`, "many")
}

func TestFullDiskCostsNoRow(t *testing.T) {
	db := &smallDisk{database: database{path: pathOf(newAddress(t)), campaign: "c"}}
	s, err := sqlstore.Open(t.Context(), db, &dialect, "c")
	storetest.Check(t, err)
	defer func() { storetest.Check(t, s.Close()) }()
	c := (&storetest.Campaign{T: t, Store: s}).Own().Define(storetest.Signature("x:int", "y:int"))
	db.limit(t, 20)
	batch := c.Batch(storetest.Results(0, 5000)...)
	_, err = c.Owner.Commit(t.Context(), batch)
	storetest.WantError(t, err, store.ErrAway, "free space")
	db.limit(t, 1<<20)
	_, err = c.Owner.Commit(t.Context(), batch)
	storetest.Check(t, err)
	c.WantCounts(store.Counts{Done: 5000})
}

// A smallDisk can limit the file's pages, which only the connection that writes can do.
type smallDisk struct {
	database
	writer sqlstore.Conn
}

func (d *smallDisk) Connect(ctx context.Context, access sqlstore.Access) (sqlstore.Conn, error) {
	conn, err := d.database.Connect(ctx, access)
	if access == sqlstore.Writing {
		d.writer = conn
	}
	return conn, err
}

func (d *smallDisk) limit(t *testing.T, pages int) {
	_, err := d.writer.Exec(t.Context(), fmt.Sprint("PRAGMA max_page_count = ", pages))
	storetest.Check(t, err)
}

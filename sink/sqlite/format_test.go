package sqlite

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/value"
)

var floats = storetest.Signature("x:float", "y:float")

func floatResult(n int, x, y string) store.Record {
	r := storetest.Result(n)
	r.Params, r.Body = storetest.JSON("[%s]", x), storetest.JSON("[%s]", y)
	return r
}

func TestNaNIsNeitherNumberNorTextInSQL(t *testing.T) {
	c := storetest.Open(t, newAddress(t), "c").Own().Define(floats)
	c.Commit(floatResult(0, "Infinity", "2.5"), floatResult(1, "NaN", "NaN"), floatResult(2, "-Infinity", "7.5"), floatResult(3, "NaN", "null"))
	c.WantSelect("SELECT avg(y), count(*) FILTER (WHERE y > 5), max(x), min(x) FROM c", fmt.Sprint("5 1 ", math.Inf(1), math.Inf(-1)))
	c.WantSelect("SELECT typeof(x), typeof(y), _nan FROM c ORDER BY _seq", "real real <nil>", `null null ["x","y"]`, "real real <nil>", `null null ["x"]`)
	c.WantRows(store.Query{}, `"Infinity" 2.5`, `"NaN" "NaN"`, `"-Infinity" 7.5`, `"NaN" null`)
}

// format1 returns a campaign as format 1 held it, in which a user's column could be named _nan.
func format1(t *testing.T) (address string) {
	c := storetest.Open(t, newAddress(t), "c").Own().Define(storetest.Signature("x:float", "y:float mine:int"))
	failed := floatResult(3, "9", "")
	failed.Failed, failed.Body = true, value.AppendList(nil, 0)
	c.Commit(floatResult(0, "9", "null, 1"), floatResult(1, "9", "9, 2"), floatResult(2, "null", "0.5, 3"), failed)
	storetest.Check(t, c.Owner.Release(t.Context(), "done"))
	execSQL(t, userDB(t, c.Address), `UPDATE c SET x = 'NaN' WHERE x = 9; UPDATE c SET y = 'NaN' WHERE y = 9; UPDATE c_failures SET x = 'NaN';
		ALTER TABLE c RENAME mine TO _nan; UPDATE farmrun_campaigns SET format = 1, catalog = replace(catalog, '"mine"', '"_nan"')`)
	return c.Address
}

func TestKillAtAnyStatementOfTheUpgradeSpoilsNothing(t *testing.T) {
	t.Parallel()
	db := &copyingDisk{database: database{path: pathOf(format1(t)), campaign: "c"}, t: t}
	s, err := sqlstore.Open(t.Context(), db, &dialect, "c")
	storetest.Check(t, err)
	(&storetest.Campaign{T: t, Store: s}).Own().Define(floats)
	storetest.Check(t, s.Close())

	formats := map[any]int{}
	for _, address := range db.copies {
		c := storetest.Open(t, address, "c")
		wantRows := func() {
			c.WantRows(store.Query{}, `"NaN" null 1`, `"NaN" "NaN" 2`, `null 0.5 3`)
			c.WantRows(store.Query{Failures: true}, `"NaN"`)
		}
		wantRows()
		storetest.Check(t, c.Store.Select(t.Context(), "SELECT format FROM farmrun_campaigns", nil, func(row []any) error {
			formats[row[0]]++
			return nil
		}))
		c.Own().Define(floats)
		wantRows()
		c.WantSelect("SELECT count(x), count(y), (SELECT count(x) FROM c_failures), (SELECT format FROM farmrun_campaigns) FROM c", "0 1 0 2")
	}
	if formats[int64(1)] < 5 || formats[int64(2)] != 1 {
		t.Errorf("the kills left these formats: %v", formats)
	}
}

// A copyingDisk keeps what a kill would leave after each statement that the owner waits for.
type copyingDisk struct {
	database
	t      *testing.T
	copies []string
}

func (d *copyingDisk) Connect(ctx context.Context, access sqlstore.Access) (sqlstore.Conn, error) {
	conn, err := d.database.Connect(ctx, access)
	if err != nil || access != sqlstore.Writing {
		return conn, err
	}
	conn.Queue("PRAGMA cache_size = 0") // so that pages reach the disk before their commit
	return copyingConn{conn, d}, nil
}

// copy uses cp, since closing a descriptor of the file in this process would drop its locks.
func (d *copyingDisk) copy() {
	dir := d.t.TempDir()
	storetest.Check(d.t, exec.Command("cp", d.path, d.path+"-wal", dir).Run())
	d.copies = append(d.copies, "sqlite:"+filepath.Join(dir, filepath.Base(d.path)))
}

type copyingConn struct {
	sqlstore.Conn
	disk *copyingDisk
}

func (c copyingConn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	defer c.disk.copy()
	return c.Conn.Exec(ctx, sql, args...)
}

func (c copyingConn) Commit(ctx context.Context) error {
	if _, err := c.Exec(ctx, "SELECT 1"); err != nil { // runs what is queued
		return err
	}
	defer c.disk.copy()
	return c.Conn.Commit(ctx)
}

package e2e

import (
	"database/sql"
	"strconv"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "modernc.org/sqlite"             // the driver "sqlite"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

// EachStore runs test as a subtest for each store, with a value for [Campaign.Store].
func EachStore(t *testing.T, test func(t *testing.T, store string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	t.Run("postgres", func(t *testing.T) { test(t, testbed.Database(t)) })
}

// TryQuery runs a statement in the campaign's store, on a connection of its own, and returns
// the rows as text. NULL is "NULL".
func (c *Campaign) TryQuery(statement string) ([][]string, error) {
	driver, source := "pgx", c.Store
	if path, ok := strings.CutPrefix(c.Store, "sqlite:"); ok || c.Store == "" {
		if path == "" {
			path = Results + ".db"
		}
		if !strings.HasPrefix(path, "/") {
			path = c.Path(path)
		}
		driver, source = "sqlite", "file:"+strings.ReplaceAll(path, "#", "%23")+"?mode=rw&_pragma=busy_timeout(30000)"
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.Query(statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return readText(rows)
}

func readText(rows *sql.Rows) (table [][]string, err error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
			if !cell.Valid {
				row[i] = "NULL"
			}
		}
		table = append(table, row)
	}
	return table, rows.Err()
}

// Query is TryQuery for a statement that must succeed.
func (c *Campaign) Query(statement string) [][]string {
	c.t.Helper()
	rows, err := c.TryQuery(statement)
	if err != nil {
		c.t.Fatalf("%s: %v", statement, err)
	}
	return rows
}

// Number returns the one number that a query gives.
func (c *Campaign) Number(query string) float64 {
	c.t.Helper()
	rows := c.Query(query)
	if len(rows) != 1 || len(rows[0]) != 1 {
		c.t.Fatalf("%s gave %v, want one number", query, rows)
	}
	n, err := strconv.ParseFloat(rows[0][0], 64)
	must(c.t, err)
	return n
}

// Stored counts the results. It is for waiting on, and so is 0 while they cannot be read.
func (c *Campaign) Stored() (n int) {
	if rows, err := c.TryQuery("SELECT count(*) FROM " + Results); err == nil {
		n, _ = strconv.Atoi(rows[0][0])
	}
	return n
}

// ExpectEachTaskOnce checks that each task of a sweep of this size has exactly one result or
// one failure, and that no sequence number was given twice.
func (c *Campaign) ExpectEachTaskOnce(total int) {
	c.t.Helper()
	got := c.Query(`SELECT count(*), count(DISTINCT _id), count(DISTINCT _position) FROM (
		SELECT _id, _position FROM ` + Results + ` UNION ALL SELECT _id, _position FROM ` + Failures + `
	) AS tasks WHERE _position IS NOT NULL`)[0]
	if want := strconv.Itoa(total); got[0] != want || got[1] != want || got[2] != want {
		c.t.Errorf("the store has %s rows, for %s tasks in %s positions; want %s of each", got[0], got[1], got[2], want)
	}
	if twice := c.Number("SELECT count(*) - count(DISTINCT _seq) FROM " + Results); twice != 0 {
		c.t.Errorf("%v results share a sequence number", twice)
	}
}

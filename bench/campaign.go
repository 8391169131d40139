package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/farmrun/farmrun/internal/event"
)

// A store is a fresh place for a campaign's results.
type store interface {
	address() string
	scan(query string, into ...any) error
	// reload is the floor: it times the loading of a table's n rows, from memory and with one
	// commit, into an empty table like it. The first table may be gone afterwards.
	reload(table string, n int) (seconds float64, err error)
	drop()
}

// A database is a fresh one in the rig's cluster.
type database struct {
	rig  *rig
	url  string
	conn *pgx.Conn
}

func (r *rig) newDatabase() (*database, error) {
	url, err := r.cluster.CreateDatabase()
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(r.ctx, url)
	if err != nil {
		return nil, err
	}
	db := &database{r, url, conn}
	return db, db.exec("SET work_mem = '256MB'") // for this session's checks alone
}

// drop frees the disk, and spares later benchmarks the autovacuum.
func (db *database) drop() {
	r := db.rig
	_ = db.conn.Close(r.ctx) // FORCE ends the session otherwise
	name := pgx.Identifier{db.conn.Config().Database}.Sanitize()
	if _, err := r.admin.Exec(r.ctx, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
	}
}

func (db *database) address() string { return db.url }

func (db *database) exec(sql string) error {
	_, err := db.conn.Exec(db.rig.ctx, sql)
	return err
}

func (db *database) scan(sql string, into ...any) error {
	return db.conn.QueryRow(db.rig.ctx, sql).Scan(into...)
}

// reload runs one COPY of rows that are encoded already.
func (db *database) reload(table string, n int) (float64, error) {
	ctx, conn := db.rig.ctx, db.conn.PgConn()
	var encoded bytes.Buffer
	_, err := conn.CopyTo(ctx, &encoded, "COPY "+table+" TO STDOUT (FORMAT binary)")
	if err != nil {
		return 0, err
	}
	err = db.exec(fmt.Sprintf("CREATE TABLE copied (LIKE %s); DROP TABLE %[1]s", table))
	if err != nil {
		return 0, err
	}
	err = db.exec("CHECKPOINT")
	if err != nil {
		return 0, err
	}
	began := time.Now()
	tag, err := conn.CopyFrom(ctx, &encoded, "COPY copied FROM STDIN (FORMAT binary)")
	if err == nil && tag.RowsAffected() != int64(n) {
		err = fmt.Errorf("the bare COPY stored %d rows of %d", tag.RowsAffected(), n)
	}
	return time.Since(began).Seconds(), err
}

// rightValue holds for a result of most functions in bench/tasks, and of futures.py.
const rightValue = "value = 2 * i + 1"

// verify checks that a table has one row for each i from 1 to n, and that all are right.
func (db *database) verify(table string, n int, right string) error {
	var rows, good int
	err := db.scan(fmt.Sprintf("SELECT count(*), count(DISTINCT i) FILTER (WHERE i BETWEEN 1 AND %d AND %s) FROM %s", n, right, table), &rows, &good)
	if err == nil && (rows != n || good != n) {
		err = fmt.Errorf("table %s should hold %d results, and has %d rows, of which %d are distinct and right", table, n, rows, good)
	}
	return err
}

// A spec describes a campaign, and what it must store.
type spec struct {
	name   string // of the config and the table
	config string
	np     int
	tasks  int    // their parameter i counts from 1
	right  string // an SQL condition on a result
}

// sweep describes n tasks of a function in bench/tasks. more continues the config's params.
func sweep(name, function string, np, n int, more string) spec {
	config := fmt.Sprintf("program: bin/tasks\ntask: %s\nparams:\n  i: {range: [1, %d]}\n%s", function, n, more)
	return spec{name, config, np, n, rightValue}
}

// A campaign is a spec with its config written and a database of its own.
type campaign struct {
	spec
	*database
	last outcome
}

// An outcome is what one run of farmrun reported, and what it took.
type outcome struct {
	timing
	event.Summary
	peak peak // under watchMemory
}

func (r *rig) newCampaign(s spec) (*campaign, error) {
	if err := os.WriteFile(r.path(s.name+".yaml"), []byte(s.config), 0o644); err != nil {
		return nil, err
	}
	db, err := r.newDatabase()
	return &campaign{spec: s, database: db}, err
}

// A variation changes how a campaign is run.
type variation func(*call, *outcome)

// watchMemory costs some CPU, so that runs for speed go without.
func watchMemory(c *call, o *outcome) {
	c.watch = func(ctx context.Context, pid int) { o.peak = watchPeak(ctx, pid) }
}

func limit(n int) variation {
	return func(c *call, _ *outcome) {
		c.argv, c.exit = append(c.argv, "--limit", strconv.Itoa(n)), event.ExitStopped
	}
}

// farmrun runs one build's farmrun on the config of that name.
func (r *rig) farmrun(build, name string, np int, address string, variations ...variation) (o outcome, err error) {
	c := call{argv: []string{
		r.path(build + "/farmrun"), "-np", strconv.Itoa(np), name + ".yaml", "--json", "--launcher", r.launcher.Path, "--store", address,
	}}
	for _, vary := range variations {
		vary(&c, &o)
	}
	o.timing, err = r.run(c)
	if err != nil {
		return o, err
	}
	err = json.Unmarshal([]byte(o.lastLine()), &o.Summary)
	if err != nil {
		return o, fmt.Errorf("the summary of %s: %w", name, err)
	}
	if o.Transport != "mpi" || o.Workers != np-1 {
		return o, fmt.Errorf("%s should run on %d workers over MPI, and its summary is %s", name, np-1, o.lastLine())
	}
	return o, nil
}

// launch runs farmrun, and leaves the outcome in c.last.
func (c *campaign) launch(variations ...variation) (err error) {
	c.last, err = c.rig.farmrun(ownBuild, c.name, c.np, c.url, variations...)
	return err
}

// complete launches the campaign and checks its results.
func (c *campaign) complete(variations ...variation) error {
	if err := c.launch(variations...); err != nil {
		return err
	}
	return c.verify(c.name, c.tasks, c.right)
}

// firstDispatch returns the seconds from the last launch until the first of its tasks began.
func (c *campaign) firstDispatch() (float64, error) {
	var first time.Time
	err := c.scan(fmt.Sprintf("SELECT min(_started) FROM %s GROUP BY _run ORDER BY _run DESC LIMIT 1", c.name), &first)
	return first.Sub(c.last.began).Seconds(), err
}

// once runs a campaign from nothing to its checked results, lets inspect look at it if that
// is not nil, and drops it.
func (r *rig) once(s spec, inspect func(*campaign) error, variations ...variation) (outcome, error) {
	c, err := r.newCampaign(s)
	if err != nil {
		return outcome{}, err
	}
	defer c.drop()
	err = c.complete(variations...)
	if err == nil && inspect != nil {
		err = inspect(c)
	}
	return c.last, err
}

// seconds returns a measurement of a campaign, from its first dispatch to its last commit.
func (r *rig) seconds(s spec, inspect func(*campaign) error) func() (float64, error) {
	return func() (float64, error) {
		o, err := r.once(s, inspect)
		return o.Seconds, err
	}
}

package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/libpq"
	"github.com/farmrun/farmrun/internal/value"
)

// slowCommit is where commits start to hold up results.
const slowCommit = 250 * time.Millisecond

// checkStore leaves the campaign alone, so it is safe during a run.
func (d *doctor) checkStore(ctx context.Context, address, name string) {
	findings, err := withDeadline(ctx, d.Deadline, func(ctx context.Context) ([]finding, error) {
		st, err := store.Open(ctx, address, name)
		if err != nil {
			return nil, err
		}
		defer st.Close()
		campaign, err := st.Campaign(ctx)
		state := "the campaign has not run yet"
		if err == nil {
			state = "it holds the campaign"
		} else if !errors.Is(err, store.ErrNoCampaign) {
			return nil, err
		}
		var more []finding
		if path, isFile := strings.CutPrefix(address, store.SQLite+":"); isFile {
			more, err = trySQLite(ctx, path)
		} else {
			more, err = tryPostgres(ctx, st, address, campaign)
		}
		return append([]finding{{ok, "store", fmt.Sprintf("%s is within reach; %s", st, state)}}, more...), err
	})
	for _, f := range findings {
		d.record(f)
	}
	if err != nil && ctx.Err() == nil {
		d.add(fault, "store", "%v", err)
	}
}

// timeCommits judges the median of a few.
func timeCommits(commit func() error) (finding, error) {
	times := make([]time.Duration, 5)
	for i := range times {
		start := time.Now()
		if err := commit(); err != nil {
			return finding{}, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	median := times[len(times)/2]
	if median > slowCommit {
		return finding{warning, "commit", "one takes " + event.Duration(median) + "; the store's disk or its network is slow, and short tasks will wait for it"}, nil
	}
	return finding{ok, "commit", "tables can be made and written; a commit takes " + formatLatency(median)}, nil
}

// tryPostgres makes and drops its table within each transaction, so that even a kill leaves nothing.
func tryPostgres(ctx context.Context, st store.Store, address string, campaign *store.Campaign) ([]finding, error) {
	conn, err := libpq.Connect(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%s took one connection but not a second, and a run needs several: %w", st, err)
	}
	defer conn.Close(ctx)
	findings, err := missingRights(ctx, conn, campaign)
	if err != nil {
		return nil, err
	}
	script := fmt.Sprintf("SET LOCAL synchronous_commit = on; CREATE TABLE %[1]s (n bigint); INSERT INTO %[1]s VALUES (1); DROP TABLE %[1]s",
		"farmrun_doctor_"+rand.Text())
	timed, err := timeCommits(func() error { return conn.Exec(ctx, script).Close() })
	if err != nil {
		return findings, fmt.Errorf("cannot make and write a table in %s: %w; the role needs CREATE on a schema in its search_path, on a server that takes writes", st, err)
	}
	return append(findings, timed), nil
}

// missingRights finds tables that a run would write, but that another role has made.
func missingRights(ctx context.Context, conn *pgconn.PgConn, campaign *store.Campaign) (findings []finding, err error) {
	tables := []string{"farmrun_campaigns", "farmrun_runs"}
	if campaign != nil {
		for _, table := range campaign.Tables {
			tables = append(tables, table.Name, table.Failures)
		}
	}
	const lacking = `SELECT string_agg(p, ', ') FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) p, pg_class c
		WHERE c.oid = to_regclass($1::text) AND NOT has_table_privilege(c.oid, p) AND ` + libpq.InReach
	for _, table := range slices.Compact(slices.Sorted(slices.Values(tables))) {
		result := conn.ExecParams(ctx, lacking, [][]byte{[]byte(store.Quote(table))}, nil, nil, nil).Read()
		if result.Err != nil {
			return nil, result.Err
		}
		if rights := result.Rows[0][0]; len(rights) > 0 {
			findings = append(findings, finding{fault, "rights",
				fmt.Sprintf("the role lacks %s on the table %s; ask its owner for a GRANT, or use a schema of your own", rights, table)})
		}
	}
	return findings, nil
}

// trySQLite runs a campaign of its own in a folder beside the store, and removes the folder.
func trySQLite(ctx context.Context, path string) ([]finding, error) {
	if err := unix.Access(path, unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot write to %s: %w; choose a store that you can write to", path, err)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	parent := filepath.Dir(path)
	for unix.Access(parent, unix.F_OK) != nil && parent != filepath.Dir(parent) { // a run would make the folders
		parent = filepath.Dir(parent)
	}
	dir, err := os.MkdirTemp(parent, ".farmrun-doctor-")
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w; choose a folder that you can write to", parent, errors.Unwrap(err))
	}
	defer os.RemoveAll(dir)
	st, err := store.Open(ctx, store.SQLite+":"+filepath.Join(dir, "trial.db"), "trial")
	if err != nil {
		return nil, err
	}
	defer st.Close()
	owner, err := st.Own(ctx, new(store.Run))
	if err != nil {
		return nil, err
	}
	timed, err := timeCommits(func() error { return owner.Renumber(ctx, rand.Text(), 0, func(func(value.ID, int64) bool) {}) })
	if err != nil {
		return nil, err
	}
	findings := []finding{timed}
	// The store keeps a write-ahead log only where it knows that one host has the file.
	err = st.Select(ctx, "SELECT journal_mode FROM pragma_journal_mode", nil, func(row []any) error {
		if row[0] != "wal" {
			findings = append(findings, finding{warning, "file system", parent + " seems to be on a network file system. " +
				"SQLite is safe there only if locks work between hosts, and readers delay commits; prefer PostgreSQL or a local disk"})
		}
		return nil
	})
	return findings, err
}

package postgres

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/value"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// user connects as another program would.
func user(t testing.TB, address string) *pgconn.PgConn {
	t.Helper()
	pg, err := pgconn.Connect(t.Context(), address)
	storetest.Check(t, err)
	t.Cleanup(func() { _ = pg.Close(context.Background()) })
	return pg
}

// run returns the first value of the last result.
func run(t testing.TB, pg *pgconn.PgConn, sql string) string {
	t.Helper()
	results, err := pg.Exec(t.Context(), sql).ReadAll()
	storetest.Check(t, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

// endSessions ends the sessions that a FROM clause finds, and waits until they have gone.
func endSessions(t testing.TB, admin *pgconn.PgConn, from string) {
	t.Helper()
	pids := run(t, admin, "SELECT array_agg(pid), count(pg_terminate_backend(pid))"+from)
	testbed.Eventually(t, "the sessions end", func() bool {
		return pids == "" || run(t, admin, "SELECT count(*) FROM pg_stat_activity WHERE pid = ANY ('"+pids+"')") == "0"
	})
}

func parse(t testing.TB, address string) *url.URL {
	u, err := url.Parse(address)
	storetest.Check(t, err)
	return u
}

func TestConformance(t *testing.T) {
	t.Parallel()
	function := func(action string) string {
		return "CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF new.y % 3 = 0 THEN " + action + "; END IF; RETURN new; END$$;"
	}
	const each = " FOR EACH ROW EXECUTE FUNCTION picky()"
	storetest.Run(t, storetest.Backend{
		Address: testbed.Database,
		Exec:    func(t testing.TB, address, sql string) { run(t, user(t, address), sql) },
		Triggers: map[string]string{
			"check":    "ALTER TABLE c ADD CHECK (y % 3 <> 0)",
			"raise":    function("RAISE 'no' USING ERRCODE = 'ZZ123'") + "CREATE TRIGGER picky BEFORE INSERT ON c" + each,
			"ignore":   function("RETURN NULL") + "CREATE TRIGGER picky BEFORE INSERT ON c" + each,
			"deferred": function("RAISE 'no'") + "CREATE CONSTRAINT TRIGGER picky AFTER INSERT ON c INITIALLY DEFERRED" + each,
		},
	})
}

func BenchmarkStore(b *testing.B) {
	storetest.Bench(b, testbed.NewPostgres(b, testbed.Durable()).URL(), 2_000_000)
}

func TestOpenExplainsItselfWithoutThePassword(t *testing.T) {
	pg := testbed.NewPostgres(t, testbed.Password("s3cret"))
	u := parse(t, pg.URL())
	name, database := u.User.Username(), strings.TrimPrefix(u.Path, "/")
	refuses := func(address string, kind error, words ...string) {
		t.Helper()
		_, err := store.Open(t.Context(), address, "c")
		storetest.WantError(t, err, kind, words...)
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the password is in %q", err)
		}
	}
	refuses(strings.Replace(pg.URL(), "s3cret", "s3cret2", 1), nil, u.Host, ".pgpass")
	refuses(fmt.Sprintf("postgres://%s@%s/nowhere", u.User, u.Host), nil, "nowhere", "createdb")
	refuses("postgres://kim:1/s3cret@"+u.Host+"/db", nil, "%2F")
	refuses("postgres://kim:%zzs3cret@"+u.Host+"/db", nil, "cannot be read")
	refuses("host=127.0.0.1 port="+u.Port()+" password = 's3cret", nil, "cannot be read")
	refuses("mysql://kim:s3cret@"+u.Host+"/db?a=b", nil, "sqlite:PATH")

	passwords, services := filepath.Join(t.TempDir(), "pgpass"), filepath.Join(t.TempDir(), "services")
	storetest.Check(t, os.WriteFile(passwords, []byte("*:*:*:*:s3cret\n"), 0o600))
	storetest.Check(t, os.WriteFile(services, fmt.Appendf(nil, "[lab]\nhost=%s\nport=%s\ndbname=%s\n", u.Hostname(), u.Port(), database), 0o600))
	t.Setenv("PGPASSFILE", passwords)
	t.Setenv("PGSERVICEFILE", services)
	t.Setenv("PGUSER", name)
	storetest.Equal(t, storetest.Start(t, "service=lab").Store.String(), fmt.Sprintf("PostgreSQL database %q at %s", database, u.Host))

	pg.Stop()
	refuses(pg.URL(), store.ErrAway, u.Host, "connection refused")
}

func TestRowTooWideFailsAlone(t *testing.T) {
	t.Parallel()
	var columns, cells []string
	for i := range 600 {
		columns, cells = append(columns, fmt.Sprintf("c%d:text", i)), append(cells, `"twenty letters of it"`)
	}
	c := storetest.Open(t, testbed.Database(t), "c").Own().Define(storetest.Signature(strings.Join(columns, " "), "y:int"))
	wide, narrow := storetest.Result(0), storetest.Result(1)
	wide.Params = storetest.JSON("[%s]", strings.Join(cells, ","))
	storetest.Equal(t, c.Commit(wide, narrow), store.Receipt{Results: 1, Failures: 1, LastSeq: 1})
	c.WantSelect("SELECT kind FROM c_failures WHERE error LIKE '%row is too big%'", "refused")
}

func TestFollowedTableGetsItsIndex(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	const indexes = "SELECT count(*) FROM pg_indexes WHERE tablename = 'c'"
	poll := store.Query{BySeq: true, After: 49_999, Through: 50_000}
	c.Commit(storetest.Results(0, 50_000)...)
	storetest.Open(t, c.Address, "c").WantRows(poll, "49999 499990")
	c.WantSelect(indexes, "0")
	c.WantRows(poll, "49999 499990")
	c.Commit(storetest.Results(50_000, 100_000)...)
	c.WantRows(poll, "49999 499990")
	c.WantSelect(indexes, "1")
	storetest.Equal(t, run(t, user(t, c.Address), "SELECT brin_summarize_new_values('c__seq_idx')"), "0")
}

func TestRetypedColumnIsNoticed(t *testing.T) {
	t.Parallel()
	c := storetest.Start(t, testbed.Database(t))
	storetest.Check(t, c.Owner.Release(t.Context(), "done"))
	run(t, user(t, c.Address), "ALTER TABLE c ALTER y TYPE float8")
	_, err := c.Store.Own(t.Context(), storetest.NewRun())
	storetest.WantError(t, err, nil, `"y"`, "bigint")
}

func FuzzNumeric(f *testing.F) {
	numeric := pgTypes[value.Uint]
	encode := func(t testing.TB, c sqlstore.Cell) []byte {
		raw, err := numeric.encode.Encode((*cell)(&c), nil)
		storetest.Check(t, err)
		return raw
	}
	for _, c := range []sqlstore.Cell{{Int: -1, Big: true}, {Int: -1 << 63}, {}, {Int: 1e18}} {
		var back sqlstore.Cell
		storetest.Check(f, numeric.decode(&back, encode(f, c)))
		storetest.Equal(f, back, c)
		f.Add(encode(f, c))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var first, second sqlstore.Cell
		if numeric.decode(&first, raw) == nil && !first.Null {
			storetest.Check(t, numeric.decode(&second, encode(t, first)))
			storetest.Equal(t, second, first)
		}
	})
}

package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestNoCharacterStopsCommitsToLatin1(t *testing.T) {
	t.Parallel()
	u := parse(t, testbed.Database(t))
	admin := user(t, u.String())
	u.Path += "_latin1"
	run(t, admin, "CREATE DATABASE "+u.Path[1:]+" ENCODING LATIN1 TEMPLATE template0")
	c := storetest.Open(t, u.String(), "c")
	record := storetest.NewRun()
	record.Config = "# é → 😀"
	var err error
	c.Owner, err = c.Store.Own(t.Context(), record)
	storetest.Check(t, err)
	c.Define(storetest.Signature("α:text", ""))

	records := storetest.Results(0, 5)
	for i, param := range []string{"é", "é", "é", "é", "€"} {
		records[i].Params = storetest.JSON("[%q]", param)
	}
	records[0].Body = storetest.JSON(`{"é": "é", "Δ": 1}`)
	records[1].Body = storetest.JSON(`{"é": "€"}`)
	records[2].Body = storetest.JSON(`{"list": ["€"]}`)
	for i := 3; i < 5; i++ {
		records[i].Failed = true
		records[i].Body = store.AppendFailure(nil, event.Failure{Kind: event.FailError, Error: "‘é’", Stderr: "5 €"})
	}
	storetest.Equal(t, c.Commit(records...), store.Receipt{Results: 1, Failures: 4, LastSeq: 1})
	c.WantSelect(`SELECT "\u03b1", "é", "\u0394" FROM c`, "é é 1")
	c.WantSelect("SELECT _position FROM c_failures WHERE kind = 'refused' AND error LIKE '%createdb -E UTF8%' ORDER BY 1", "1", "2")
	c.WantSelect(`SELECT "\u03b1", error, stderr FROM c_failures WHERE kind <> 'refused' ORDER BY _position`,
		`é \u2018é\u2019 5 \u20ac`, `<nil> \u2018é\u2019 5 \u20ac`)
	c.WantSelect("SELECT config FROM farmrun_runs", `# é \u2192 \ud83d\ude00`)
	storetest.Equal(t, c.Describe().Tables[0].Columns[0].Name, "α")
}

func TestServerTakesAllThatItIsSaidToHold(t *testing.T) {
	t.Parallel()
	admin := user(t, testbed.Database(t))
	for encoding := range charmaps {
		var text []rune
		for r := rune(0x80); r <= 0xffff; r++ {
			if holds(encoding, r) {
				text = append(text, r)
			}
		}
		if _, err := admin.Exec(t.Context(), fmt.Sprintf("SELECT convert_to('%s', '%s')", string(text), encoding)).ReadAll(); err != nil || len(text) == 0 {
			t.Errorf("%s, with %d characters: %v", encoding, len(text), err)
		}
	}
}

// The outcome depends on the server: put another's initdb first on PATH to try that one.
func TestInfinityBesideLargeNumberStopsNoBatch(t *testing.T) {
	t.Parallel()
	c := storetest.Open(t, testbed.Database(t), "c").Own().Define(storetest.Signature("x:int", "y:number"))
	records := storetest.Results(0, 2)
	records[0].Body = storetest.JSON("[9007199254740993]")
	records[1].Body = storetest.JSON("[Infinity]")
	c.Commit(records...)
	if run(t, user(t, c.Address), "SELECT current_setting('server_version_num')::int < 140000") == "t" {
		c.WantSelect("SELECT y::text FROM c", "9007199254740993")
		c.WantSelect("SELECT x FROM c_failures WHERE error LIKE '%PostgreSQL 14%'", "1")
	} else {
		c.WantSelect("SELECT y::text FROM c ORDER BY x", "9007199254740993", "Infinity")
	}
}

func TestParametersOfPsqlAreTakenOrExplained(t *testing.T) {
	u := parse(t, testbed.Database(t))
	keywords := fmt.Sprintf("port=%s user=%s dbname=%s ", u.Port(), u.User, u.Path[1:])
	takes := func(address string) {
		t.Helper()
		storetest.Start(t, address).WantSelect("SELECT host(inet_server_addr())", "127.0.0.1")
		run(t, user(t, u.String()), "UPDATE farmrun_campaigns SET owner = 0")
	}
	refuses := func(address string, words ...string) {
		t.Helper()
		_, err := store.Open(t.Context(), address, "c")
		storetest.WantError(t, err, nil, words...)
	}
	const usual = "gssencmode=prefer keepalives=1 keepalives_idle=30 keepalives_interval=5 keepalives_count=3 tcp_user_timeout=9000 " +
		"sslcompression=0 ssl_min_protocol_version=TLSv1.2 gsslib=gssapi krbsrvname=postgres fallback_application_name=x " +
		"load_balance_hosts=disable client_encoding=auto"
	takes(u.String() + "&" + strings.ReplaceAll(usual, " ", "&"))
	takes(keywords + "host=localhost hostaddr=127.0.0.1 " + usual)
	takes(keywords + "hostaddr=127.0.0.1")
	takes(fmt.Sprintf("postgres://%s@:%s%s?hostaddr=127.0.0.1", u.User, u.Port(), u.Path))
	refuses(u.String()+"&gssencmode=require", "gssencmode=disable")
	refuses(u.String()+"&keepalives_idle=soon", "keepalives_idle", "whole number")
	refuses(u.String()+"&hostaddr=db1", "no IP address")
	refuses(u.String()+"&serch_path=mine", "serch_path", "address")

	site := t.TempDir()
	service := "[lab]\n" + strings.ReplaceAll(keywords+"hostaddr=127.0.0.1 "+usual, " ", "\n")
	storetest.Check(t, os.WriteFile(filepath.Join(site, "pg_service.conf"), []byte(service), 0o600))
	t.Setenv("PGSYSCONFDIR", site)
	takes("service=lab")
	t.Setenv("PGHOSTADDR", "127.0.0.1")
	takes(keywords)
	t.Setenv("PGSSLCRL", "revoked.pem")
	refuses(keywords, "PGSSLCRL", "sslcrl=''")
	takes(keywords + "sslcrl=''")
}

func TestKerberosNamesTheRemedy(t *testing.T) {
	t.Parallel()
	pg := testbed.NewPostgres(t)
	rules := run(t, user(t, pg.URL()), "SHOW hba_file")
	pg.Stop()
	storetest.Check(t, os.WriteFile(rules, []byte("host all all 127.0.0.1/32 gss\n"), 0o600))
	pg.Start()
	_, err := store.Open(t.Context(), pg.URL(), "c")
	storetest.WantError(t, err, nil, "Kerberos", "scram-sha-256")
}

func TestColleaguesTablesBlockNoOwnSchema(t *testing.T) {
	t.Parallel()
	u := parse(t, testbed.Database(t))
	colleague := storetest.Start(t, u.String())
	colleague.Commit(storetest.Result(7))
	admin := user(t, u.String())
	as := func(name, rights string) *storetest.Campaign {
		role := name + "_" + u.Path[1:]
		run(t, admin, strings.ReplaceAll("CREATE ROLE @ LOGIN; "+rights, "@", role))
		return storetest.Open(t, strings.Replace(u.String(), u.User.String()+"@", role+"@", 1), "c")
	}
	const ownSchema, reads = "CREATE SCHEMA AUTHORIZATION @; ", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO @"
	for name, rights := range map[string]string{"stranger": ownSchema, "neighbour": ownSchema + reads} {
		c := as(name, rights).Own().Define(storetest.Signature("x:int", "y:int"))
		c.Commit(storetest.Result(1))
		c.WantRows(store.Query{}, "1 10")
	}
	as("viewer", reads).WantRows(store.Query{}, "7 70")
	as("partner", ownSchema+"GRANT ALL ON ALL TABLES IN SCHEMA public TO @").WantRows(store.Query{}, "7 70")
	colleague.WantRows(store.Query{}, "7 70")
}

func TestPoolerInSessionModeTakesSearchPath(t *testing.T) {
	t.Parallel()
	address := testbed.Database(t)
	admin := user(t, address)
	run(t, admin, "CREATE SCHEMA mine")
	pooled := testbed.PgBouncer(t, address, "pool_mode = session")
	c := storetest.Start(t, pooled+"&search_path=mine")
	c.Commit(storetest.Result(1))
	c.Own().WantRows(store.Query{}, "1 10")
	storetest.Equal(t, run(t, admin, "SELECT y FROM mine.c"), "10")
	_, err := storetest.Open(t, pooled+"&search_path=mine", "c").Store.Own(t.Context(), storetest.NewRun())
	storetest.WantError(t, err, store.ErrHeld)
	_, err = store.Open(t.Context(), pooled+"&options=-cgeqo%3Doff", "c")
	storetest.WantError(t, err, store.ErrAway, "PGOPTIONS", "by itself")
}

func TestPoolOfOneServesAReaderButNoRun(t *testing.T) {
	t.Parallel()
	address := testbed.Database(t)
	storetest.Start(t, address).Commit(storetest.Result(1))
	c := storetest.Open(t, testbed.PgBouncer(t, address, "default_pool_size = 1"), "c")
	c.WantRows(store.Query{}, "1 10")
	_, err := c.Store.Own(t.Context(), storetest.NewRun())
	storetest.WantError(t, err, store.ErrAway, "pool_size")
}

func TestPoolerThatSharesSessionsIsRefused(t *testing.T) {
	t.Parallel()
	address := testbed.Database(t)
	for _, settings := range []string{"pool_mode = transaction", "pool_mode = statement", "pool_mode = transaction\nserver_round_robin = 1"} {
		pooled := testbed.PgBouncer(t, address, settings)
		refused := func() {
			_, err := store.Open(t.Context(), pooled, "c")
			storetest.WantError(t, err, nil, "transaction", "pool_mode=session")
		}
		refused()
		if strings.Contains(settings, "transaction") { // again, once the pool has two sessions
			first, second := user(t, pooled), user(t, pooled)
			run(t, first, "BEGIN")
			run(t, second, "SELECT 1")
			run(t, first, "COMMIT")
			refused()
		}
	}
}

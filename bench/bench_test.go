package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestOneAtATimeKeepsTheSweepsOrder(t *testing.T) {
	if got := oneAtATime([]time.Duration{4, 1, 1, 1, 1}, 2); got != 4 {
		t.Errorf("with the long task first: %d, want 4", got)
	}
	if got := oneAtATime([]time.Duration{1, 1, 1, 1, 4}, 2); got != 6 {
		t.Errorf("with the long task last: %d, want 6", got)
	}
}

func TestVerifyNoticesLostDoubledAndWrongResults(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), testbed.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	db := &database{rig: &rig{ctx: t.Context()}, conn: conn}
	for rows, sound := range map[string]bool{
		"(1, 3), (2, 5)":         true,
		"(1, 3)":                 false,
		"(1, 3), (1, 3)":         false,
		"(1, 3), (2, 5), (2, 5)": false,
		"(1, 3), (2, 4)":         false,
		"(1, 3), (3, 7)":         false,
	} {
		if err := db.verify("(VALUES "+rows+") AS t (i, value)", 2, rightValue); (err == nil) != sound {
			t.Errorf("rows %s: %v", rows, err)
		}
	}
}

func TestMedianIgnoresAnOutlier(t *testing.T) {
	if got := (samples{9, 1, 2}).in(secs); got != "2.00 s (1.00 s to 9.00 s)" {
		t.Errorf("of three: %s", got)
	}
	if got := (samples{9, 1, 2, 3}).median(); got != 2.5 {
		t.Errorf("of four: %g, want 2.5", got)
	}
}

func TestRealisticCheckNoticesLostDoubledAndWrongResults(t *testing.T) {
	const fill = `CREATE TABLE realistic AS
		WITH temperatures (temperature) AS (VALUES (0.5), (1.1), (1.7), (2.3), (2.9)),
			models (model) AS (VALUES ('ising'), ('potts')), replicates (_replicate) AS (VALUES (0), (1), (2), (3))
		SELECT *, energy / 3 AS energy_error, energy / 5 AS magnetism, energy / 7 AS magnetism_error, energy / 9 AS heat,
			energy / 11 AS susceptibility, energy / 13 AS binder, energy / 15 AS acceptance, model || ' converged' AS status
		FROM (SELECT 1 AS i, *, 1 + temperature + _replicate AS energy FROM temperatures, models, replicates);`
	for damage, sound := range map[string]bool{
		"":                                      true,
		"DELETE FROM realistic WHERE rowid = 1": false,
		"INSERT INTO realistic SELECT * FROM realistic LIMIT 1": false,
		"UPDATE realistic SET heat = 0 WHERE rowid = 1":         false,
		"UPDATE realistic SET status = NULL WHERE rowid = 1":    false,
	} {
		s, err := (&rig{dir: t.TempDir()}).newSQLiteFile()
		if err != nil {
			t.Fatal(err)
		}
		_, err = s.(*sqliteFile).db.Exec(fill + damage)
		if err != nil {
			t.Fatal(err)
		}
		err = verifyRealistic(s, 1)
		if (err == nil) != sound {
			t.Errorf("after %q: %v", damage, err)
		}
		s.drop()
	}
}

func TestPeakCountsTouchedMemory(t *testing.T) {
	touched := strings.Repeat("x", 100e6)
	if mb := highWater(os.Getpid()); mb < float64(len(touched))/1e6 || mb > 1000 {
		t.Errorf("after touching 100 MB the peak is %.0f MB", mb)
	}
}

func TestMissingPeerNamesItsPackage(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	err := new(rig).findPeers([]benchmark{{needs: []peer{gnuParallel}}})
	if err == nil || !strings.HasSuffix(err.Error(), "apt-get install parallel") {
		t.Errorf("got %v", err)
	}
}

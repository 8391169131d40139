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

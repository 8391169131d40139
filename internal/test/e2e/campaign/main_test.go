// Package campaign tests the life of a campaign from end to end: running, resuming, changing
// and exporting it, under each MPI and in each store.
package campaign

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const taskProgram = "./internal/test/e2e/campaign/testdata/tasks"

func TestMain(m *testing.M) { testbed.Main(m) }

// eachLauncher runs test locally and under each MPI.
func eachLauncher(t *testing.T, test func(*testing.T, e2e.Launcher)) {
	t.Run("local", func(t *testing.T) { test(t, e2e.Launcher{}) })
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) { test(t, e2e.Under(m)) })
}

// attempts returns how often each task has noted itself in the journal.
func attempts(c *e2e.Campaign) map[string]int {
	counts := map[string]int{}
	for _, task := range strings.Fields(c.Read("journal")) {
		counts[task]++
	}
	return counts
}

// expectEachRanOnce checks the journal of the tasks from 1 to n.
func expectEachRanOnce(t *testing.T, c *e2e.Campaign, n int) {
	t.Helper()
	want := map[string]int{}
	for i := range n {
		want[strconv.Itoa(i+1)] = 1
	}
	expect(t, "attempts", attempts(c), want)
}

// expectRows compares a query's rows with lines whose cells are joined by "|".
func expectRows(t *testing.T, c *e2e.Campaign, query string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range c.Query(query) {
		got = append(got, strings.Join(row, "|"))
	}
	expect(t, query, got, want)
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

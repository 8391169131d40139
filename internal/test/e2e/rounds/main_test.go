// Package rounds tests drivers, shared data, team steps and relays from end to end.
package rounds

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the parallel tests mostly wait; -parallel still overrides
	testbed.Main(m)
}

// newCampaign returns a campaign of the program in testdata/drivers, with these params and further
// lines of config.
func newCampaign(t *testing.T, params string, config ...string) *e2e.Campaign {
	t.Helper()
	return e2e.New(t, "./internal/test/e2e/rounds/testdata/drivers", "params: {"+params+"}\n"+strings.Join(config, "\n"))
}

// hold makes the program wait at the points that call waitWhileHeld, until release is called.
func hold(t *testing.T, c *e2e.Campaign) (release func()) {
	c.Write("hold", "")
	return func() {
		if err := os.Remove(c.Path("hold")); err != nil {
			t.Fatal(err)
		}
	}
}

// acrossHosts runs test under each MPI, on three hosts.
func acrossHosts(t *testing.T, test func(*testing.T, e2e.Launcher)) {
	testbed.LockMPI(t)
	hosts := testbed.NewHosts(t, 3)
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) { test(t, e2e.Across(m, hosts)) })
}

// everywhere runs test under each MPI, on one host and on three.
func everywhere(t *testing.T, test func(*testing.T, e2e.Launcher)) {
	testbed.LockMPI(t)
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) { test(t, e2e.Under(m)) })
	t.Run("hosts", func(t *testing.T) { acrossHosts(t, test) })
}

// printed returns the lines of stdout that come before the summary.
func printed(p *e2e.Process) []string {
	lines := strings.Split(strings.TrimSpace(p.Wait().Stdout()), "\n")
	return lines[:len(lines)-1]
}

// expectPrinted checks that a run ends with exit 0, and what its driver printed.
func expectPrinted(t *testing.T, p *e2e.Process, want ...string) {
	t.Helper()
	expect(t, "stdout", printed(p.Expect(0)), want)
}

// expectMatches is expectPrinted with a regular expression for each line.
func expectMatches(t *testing.T, p *e2e.Process, patterns ...string) {
	t.Helper()
	matches := func(line, pattern string) bool { return regexp.MustCompile("^" + pattern + "$").MatchString(line) }
	if got := printed(p.Expect(0)); !slices.EqualFunc(got, patterns, matches) {
		t.Errorf("stdout is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(patterns, "\n"))
	}
}

// expectCounts checks a summary's total, done, failed and ran.
func expectCounts(t *testing.T, p *e2e.Process, total, done, failed, ran int64) {
	t.Helper()
	s := p.Summary()
	expect(t, "total, done, failed and ran", []int64{s.Total, s.Done, s.Failed, s.Ran}, []int64{total, done, failed, ran})
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// journal returns how often the program has noted each line.
func journal(c *e2e.Campaign) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(c.Read("journal")) {
		counts[strings.TrimSpace(line)]++
	}
	return counts
}

// list prints f(0) to f(n-1) as a driver prints its results.
func list[T any](n int, f func(int) T) string {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return fmt.Sprint(values)
}

func same[T any](n int, v T) string { return list(n, func(int) T { return v }) }

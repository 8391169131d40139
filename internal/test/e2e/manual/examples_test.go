package manual

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// runExample runs a copy of an example's config and file, laid out as in the source.
func runExample(t *testing.T, name, file string, flags ...string) *e2e.Campaign {
	c := e2e.New(t, "", "")
	config := "configs/" + name + ".yaml"
	for _, path := range []string{config, filepath.Join("examples", name, file)} {
		c.Write(path, read(t, path))
	}
	c.Store = "sqlite:configs/" + name + ".db"
	c.Exec(append([]string{c.Farmrun, config, "-np", "3", "--launcher", "local"}, flags...)...).Expect(0)
	return c
}

// expectMean allows four standard errors, for n values that each have this variance.
func expectMean(t *testing.T, c *e2e.Campaign, query string, want, variance, n float64) {
	t.Helper()
	if got, allowed := c.Number(query), 4*math.Sqrt(variance/n); !(math.Abs(got-want) <= allowed) {
		t.Errorf("%s is %.4f, want %.4f within %.4f", query, got, want, allowed)
	}
}

func TestFitFindsTheLifetimeWithHonestErrors(t *testing.T) {
	c := runExample(t, "fit", "fit.py", "--set", "interpreter="+testbed.Python(t))
	const fits, oneSigma, degreesOfFreedom = 1200, 0.6827, 97
	expectMean(t, c, "SELECT avg((estimate - lifetime) / sigma) FROM fit", 0, 1, fits)
	expectMean(t, c, "SELECT avg(abs(estimate - lifetime) < sigma) FROM fit", oneSigma, oneSigma*(1-oneSigma), fits)
	expectMean(t, c, "SELECT avg(chi2) FROM fit", 1, 2.0/degreesOfFreedom, fits)
}

func TestSimulatedPowerMeetsTheExactOne(t *testing.T) {
	c := runExample(t, "power", "power.R")
	for _, exact := range []struct{ n, effect, power float64 }{ // from the noncentral t distribution
		{20, 0, 0.05}, {20, 0.5, 0.3379}, {20, 1, 0.8690}, {64, 0, 0.05}, {64, 0.5, 0.8015},
	} {
		query := fmt.Sprintf("SELECT avg(power) FROM power WHERE n = %v AND effect = %v", exact.n, exact.effect)
		expectMean(t, c, query, exact.power, exact.power*(1-exact.power), 1000)
	}
	if !strings.Contains(read(t, "docs/resident.md"), read(t, "examples/power/power.R")) {
		t.Error("docs/resident.md does not show the example as it is")
	}
}

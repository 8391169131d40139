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

// copyExample copies an example's config and file, laid out as in the source.
func copyExample(t *testing.T, name, file string) (c *e2e.Campaign, run func(flags ...string) *e2e.Process) {
	c = e2e.New(t, "", "")
	config := "configs/" + name + ".yaml"
	for _, path := range []string{config, filepath.Join("examples", name, file)} {
		c.Write(path, read(t, path))
	}
	c.Store = "sqlite:configs/" + name + ".db"
	return c, func(flags ...string) *e2e.Process {
		return c.Exec(append([]string{c.Farmrun, config, "-np", "3", "--launcher", "local"}, flags...)...)
	}
}

func runExample(t *testing.T, name, file string, flags ...string) *e2e.Campaign {
	c, run := copyExample(t, name, file)
	run(flags...).Expect(0)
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

func TestMeltGoesOnFromItsRestartFilesAndKeepsItsEnergy(t *testing.T) {
	t.Parallel()
	const template, loop = "examples/melt/in.melt", `if "$(step) < {steps}"`
	c, run := copyExample(t, "melt", "in.melt")
	_, config, _ := strings.Cut(read(t, "configs/melt.yaml"), "\nname:")
	if page := read(t, "docs/simulations.md"); !strings.Contains(page, config) || !strings.Contains(page, read(t, template)) {
		t.Error("docs/simulations.md does not show the example as it is")
	}

	// At steps 1000, 2000 and 3000 LAMMPS waits for the walltime, however fast the machine is.
	c.Write(template, strings.Replace(c.Read(template), loop, `if "$(step) <= 3000" then "shell tail -f /dev/null"`+"\n"+loop, 1))
	small := []string{"--set", "cells=4", "--set", "steps=5000"}
	for range 3 {
		run(append(small, "--set", "walltime=6s")...).Expect(75, "walltime")
	}
	run(small...).Expect(0)

	// The lattice's energy for each atom is a sum over the four shells within the cutoff.
	const atoms, cutoff = 256, 2.5
	pair := func(r float64) float64 { return 4 * (math.Pow(r, -12) - math.Pow(r, -6)) }
	lattice, nearest := 0.0, math.Cbrt(4/0.8442)/math.Sqrt2
	for i, neighbours := range []float64{12, 6, 24, 12} {
		lattice += neighbours / 2 * (pair(nearest*math.Sqrt(float64(i+1))) - pair(cutoff))
	}
	for _, check := range []struct {
		T0           float64
		column       string
		want, within float64
	}{
		{0.5, "energy", lattice + 1.5*0.5*(atoms-1)/atoms, 0.002},
		{3, "energy", lattice + 1.5*3*(atoms-1)/atoms, 0.02},
		{0.5, "temperature", 0.25, 0.08}, // a solid puts half of it into its bonds
		{3, "temperature", 1.65, 0.3},
		{3, "pressure", 5.8, 1.5},
		{3, "atoms", atoms, 0},
		{0.5, "resumed_at", 3000, 0},
		{3, "resumed_at", 3000, 0},
	} {
		if got := c.Number(fmt.Sprintf("SELECT %s FROM melt WHERE T0 = %v", check.column, check.T0)); !(math.Abs(got-check.want) <= check.within) {
			t.Errorf("from T0 = %v, %s is %v, want %v within %v", check.T0, check.column, got, check.want, check.within)
		}
	}
	if left, _ := filepath.Glob(c.Path("configs/melt.checkpoints")); left != nil || c.Read("configs/melt.out/T3/log.lammps") == "" {
		t.Errorf("want the log to be kept, and no checkpoint; there are %v", left)
	}
	c.ExpectNoProcess()
}

package manual

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const diffusion = "configs/diffusion.yaml"

func copyDiffusion(t *testing.T, store string) (c *e2e.Campaign, run func() *e2e.Process, exports func() string) {
	c, start := copyExample(t, "diffusion", "simulate.py")
	for _, name := range []string{"measure.awk", "fit.py"} {
		path := filepath.Join("examples", "diffusion", name)
		c.Write(path, read(t, path))
	}
	c.Env = []string{"FARM_INTERPRETER=" + testbed.Python(t), "FARM_STORE=" + store}
	if store != "" {
		c.Store = store
	}
	return c, func() *e2e.Process { return start() }, func() (all string) {
		for _, stage := range []string{"simulate", "measure", "fit"} {
			all += c.Exec(c.Farmrun, "export", diffusion, "--stage", stage).Expect(0).Stdout()
		}
		return all
	}
}

func TestDiffusionFindsEinsteinsRelationWheneverItIsKilled(t *testing.T) {
	t.Parallel()
	if _, config, _ := strings.Cut(read(t, diffusion), "\nname:"); !strings.Contains(read(t, "docs/stages.md"), config) {
		t.Error("docs/stages.md does not show the example as it is")
	}
	c, run, exports := copyDiffusion(t, "")
	run().Expect(0)
	for _, T := range []float64{0.5, 1, 2} { // 100,000 steps, or 25,000 at the longest lag
		expectMean(t, c, fmt.Sprint(`SELECT "D" FROM diffusion_fit WHERE "T" = `, T), T, 2*T*T, 25_000)
	}
	want := exports()

	e2e.EachStore(t, func(t *testing.T, store string) {
		c, run, exports := copyDiffusion(t, store)
		random := rand.New(rand.NewPCG(16, uint64(len(store))))
		for _, stage := range []struct {
			name  string
			tasks int
		}{{"simulate", 30}, {"simulate", 60}, {"measure", 90}, {"measure", 180}, {"fit", 1}} {
			p, rows := run(), random.IntN(stage.tasks)
			p.Await("the moment of the kill", func() bool {
				got, err := c.TryQuery("SELECT count(*) FROM diffusion_" + stage.name)
				if err != nil {
					return false
				}
				stored, _ := strconv.Atoi(got[0][0])
				return stored >= rows
			})
			p.KillAll()
		}
		run().Expect(0)
		if got := exports(); got != want {
			t.Errorf("the exports differ:\n%s\nwant\n%s", got, want)
		}
	})
}

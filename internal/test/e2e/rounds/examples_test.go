package rounds

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// example returns a campaign with an example's own config.
func example(t *testing.T, name string) *e2e.Campaign {
	config, err := os.ReadFile(filepath.Join(testbed.Root(t), "configs", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	placing := regexp.MustCompile(`(?m)^name: ` + name + `\nprogram: \.\./examples/` + name + `$`)
	return e2e.New(t, "./examples/"+name, placing.ReplaceAllString(string(config), ""))
}

func TestOptimiserIsKilledAndResumed(t *testing.T) {
	c := example(t, "optimise")
	p := c.Start("-np", "5")
	p.Await("a generation is stored", func() bool {
		rows, _ := c.TryQuery("SELECT 1 FROM sweep_score WHERE generation = 1")
		return len(rows) > 0
	})
	p.KillAll()
	stored := int64(c.Number("SELECT count(*) FROM sweep_score"))
	p = c.Run("-np", "4")
	expectMatches(t, p, `lowest cost \S+e-\d+ at .*, the same as the serial search`)
	expectCounts(t, p, 3120, 3120, 0, 3120-stored)
}

func TestLUHasTheSameFactorsOnAnyTeam(t *testing.T) {
	alone := example(t, "lu").Run("-np", "1")
	expectMatches(t, alone, `log \|det\| = 1\d{3}\.\d+, from the same factors as the serial elimination`)
	expectPrinted(t, example(t, "lu").Run("-np", "6"), printed(alone)...)
}

func TestSampleSortMatchesTheSerialSort(t *testing.T) {
	c := example(t, "samplesort")
	expectPrinted(t, c.Run("-np", "5"), "2000000 keys on a team of 4, in the same order as the serial sort")
	if most := c.Number("SELECT max(count) FROM sweep_sort"); most > 600_000 {
		t.Errorf("one member got %v keys, want about a quarter", most)
	}
	for _, keys := range []string{"0", "2"} {
		expectPrinted(t, c.Run("-np", "5", "--set", "params.keys="+keys), keys+" keys on a team of 4, in the same order as the serial sort")
	}
}

package report

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/farmrun/farmrun/farm"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/testcampaign"
	"github.com/farmrun/farmrun/internal/ui/report/chart"
	"github.com/farmrun/farmrun/internal/ui/status"
)

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Error(diff)
	}
}

func TestHeatMapHasMeansAndMarksFailedAndMissingCells(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		at := func(a float64, b string, y float64) task {
			return task{params: fields{"a": a, "b": b}, result: fields{"y": y}}
		}
		c.run(store.Progress{}, at(2, "z", 1), at(2, "z", 3), at(1, "z", 5), at(1, "m", 7),
			task{params: fields{"a": 1.0, "b": "m"}, failure: "no"}, task{params: fields{"a": 3.0, "b": "z"}, failure: "no"})
		m, none := c.view().Map, math.NaN()
		equal(t, chart.Heat{X: "a", Y: "b", Columns: []string{"1", "2", "3"}, Rows: []string{"z", "m"}, NameRows: true, Noise: 1, Spots: []chart.Spot{
			{X: 0, Y: 0, Value: 5}, {X: 1, Y: 0, Value: 2}, {X: 2, Y: 0, Value: none, Failed: true},
			{X: 0, Y: 1, Value: 7, Failed: true}, {X: 1, Y: 1, Value: none}, {X: 2, Y: 1, Value: none},
		}}, m.heat(m.Results[0]))
		c.page("Results over a and b", "mean of up to 2 replicates", "A cross marks failed tasks", "with a dot has no value")
	})
}

func TestGridOfManyValuesIsAHeatMapAloneAndSamplesAreAScatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	drawn := config.FromRecord("params: {a: {uniform: [0, 1]}, b: {uniform: [0, 1]}}", "demo", "")
	for name, test := range map[string]struct {
		config      *config.Config
		tasks, dots int
		point       func(i int) (a, b float64)
		want        string
	}{
		"grid":  {demo, 4900, 0, func(i int) (a, b float64) { return float64(i / 70), float64(i % 70) }, "one of 40 bins of a and one of 40 bins of b"},
		"table": {demo, 50, 50, func(int) (a, b float64) { return random.Float64(), random.Float64() }, "Each dot is one task."},
		"drawn": {drawn, 5000, 1000, func(int) (a, b float64) { return random.Float64(), random.Float64() }, "of a random sample of"},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, c *campaign) {
				var tasks []task
				for i := range test.tasks {
					a, b := test.point(i)
					tasks = append(tasks, task{params: fields{"a": a, "b": b}, result: fields{"y": a - b}})
				}
				c.config = test.config
				c.run(store.Progress{}, tasks...)
				c.page(test.want)
				v := c.view()
				if n := len(v.Map.dots); n < test.dots*9/10 || n > test.dots*11/10 || (len(v.Plots) == 0) != (test.dots == 0) {
					t.Errorf("there are %d dots and %d plots", n, len(v.Plots))
				}
				for _, s := range v.Map.scatter(v.Map.Results[0]).Spots {
					equal(t, s.X-s.Y, s.Value)
				}
			})
		})
	}
}

func TestCurvesComeFromAllOverTheSweepAndKeepTheirPeaks(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		var tasks []task
		for i := range 22 {
			walk := make([]float64, 10_000)
			walk[7777] = float64(1 + i/2)
			tasks = append(tasks, task{params: fields{"a": i / 2, "same": 1}, result: fields{"walk": farm.Array[float64]{Data: walk},
				"matrix": farm.Array[float64]{Shape: []int{2, 2}, Data: walk[:4]}}})
		}
		c.run(store.Progress{}, tasks...)
		a := c.view().Arrays
		equal(t, []string{"a=0", "a=1", "a=2", "a=5", "a=7", "a=10"}, a.Tasks)
		if last := a.Charts[0].Lines[5]; len(a.Charts) != 1 || len(last) > 2*curveParts || !slices.Contains(last, chart.Point{X: 7777, Y: 11}) {
			t.Errorf("the charts are %v", a.Charts)
		}
		c.page("<h4>walk</h4>")
	})
}

func TestBestSoFarGoesByTimeOrByRound(t *testing.T) {
	for name, want := range map[string][]chart.Point{
		"time running (s)": {{X: 30, Y: 3}, {X: 60, Y: 7}, {X: 120, Y: 7}},
		"round":            {{X: 1, Y: 5}, {X: 2, Y: 7}, {X: 3, Y: 7}},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, c *campaign) {
				c.config = config.FromRecord("objective: {maximise: y}", "demo", "")
				c.signatures[0].Driven = name == "round"
				scored := func(round int64, seconds, y float64) task {
					return task{params: fields{"at": seconds}, result: fields{"y": y}, round: round, seconds: seconds}
				}
				c.run(store.Progress{}, scored(1, 120, 5), scored(1, 30, 3), scored(2, 60, 7), scored(2, 45, math.Inf(1)), scored(3, 90, 7))
				s, err := status.Read(t.Context(), c.config, c.Store)
				must(t, err)
				a, err := readActivity(t.Context(), c.source())
				must(t, err)
				curves, err := readBestSoFar(t.Context(), c.source(), s.Best, a)
				must(t, err)
				equal(t, chart.Curves{X: name, Style: chart.Steps, Lines: [][]chart.Point{want}}, curves)
				c.page("y = 7</h2>", "<td>at</td><td>60</td>", "The greatest y so far")
			})
		})
	}
}

func TestLabelsTellTheirValuesApart(t *testing.T) {
	equal(t, []string{"1.000001", "1.000002"}, shortNumbers([]float64{1.000001, 1.000002}, 5))
	equal(t, []string{"0.333", "1230"}, shortNumbers([]float64{1.0 / 3, 1234}, 3))
	equal(t, []string{"…_2024/sam…", "…_2025/sam…"}, shortNames([]string{"data/run_2024/sample_A/input.csv", "data/run_2025/sample_A/input.csv"}))
	equal(t, []string{"ising", "isling"}, shortNames([]string{"ising", "isling"}))
}

func TestMapIsOfParametersThatVaryFreelyAndHidesNoTask(t *testing.T) {
	c := open(t, testcampaign.SQLite(t.TempDir()))
	c.config = config.FromRecord("params: {a: {uniform: [0, 1]}, b: {expr: 1/a}, c: {uniform: [0, 1]}, d: [0, 4]}", "demo", "")
	var tasks []task
	for i := range 40 {
		a := float64(1 + i/2)
		tasks = append(tasks, task{params: fields{"a": a, "b": 1 / a, "c": i / 2 * 7 % 20, "d": i % 2 * 4}, result: fields{"y": a + float64(i%2*4)}})
	}
	c.run(store.Progress{}, tasks...)
	c.page("Results over a and c", "Those at one place, which differ in d, show their mean.")
	m := c.view().Map
	for _, s := range m.scatter(m.Results[0]).Spots {
		equal(t, s.X+2, s.Value)
	}
}

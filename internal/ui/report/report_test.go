package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/farmrun/farmrun/farm"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/report/chart"
)

func (c *campaign) view() *tableView {
	v, err := readTable(c.t.Context(), c.source(), &c.state().Tables[0], mostCharts, false)
	must(c.t, err)
	return v
}

// firstCurves returns the first result against the first parameter.
func (c *campaign) firstCurves() chart.Curves {
	p := c.view().Plots[0]
	return p.Curves(p.Results[0])
}

func TestPointsAreMeansOfReplicatesWithTheirStandardErrors(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		const offset = 1e9 // which a plain sum of squares does not survive
		tasks := []task{{params: fields{"a": 1, "b": 16}, result: fields{"y": 5.0}, outside: true}}
		for _, b := range []int{16, 8} {
			for a := 1; a <= 2; a++ {
				for _, noise := range []float64{-1, 0, 1, math.NaN(), math.Inf(1), math.Inf(-1), 1e300} {
					tasks = append(tasks, task{params: fields{"a": a, "b": b}, result: fields{"y": offset + float64(a*b) + float64(a)*noise}})
				}
			}
		}
		c.run(store.Progress{}, tasks...)
		e := 1 / math.Sqrt(3)
		want := [][]chart.Point{
			{{X: 1, Y: offset + 8, Error: e}, {X: 2, Y: offset + 16, Error: 2 * e}},
			{{X: 1, Y: offset + 16, Error: e}, {X: 2, Y: offset + 32, Error: 2 * e}},
		}
		if diff := cmp.Diff(want, c.firstCurves().Lines, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
			t.Error(diff)
		}
		c.page("up to 3 replicates", "b = 8", "a = 2", "16 left out", "1 result outside the sweep")
	})
}

func TestManyValuesGoIntoBinsOnTheirOwnScale(t *testing.T) {
	for name, x := range map[string]func(float64) float64{"linear": func(i float64) float64 { return i + 1 }, "log": math.Exp2} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, c *campaign) {
				var tasks []task
				for i := range 5 * paramBins {
					tasks = append(tasks, task{params: fields{"x": x(float64(i))}, result: fields{"y": i}})
				}
				c.run(store.Progress{}, tasks...)
				curves := c.firstCurves()
				if curves.LogX != (name == "log") || len(curves.Lines[0]) != paramBins {
					t.Fatalf("the curves are %v", curves)
				}
				for i, p := range curves.Lines[0] {
					if p.Y != float64(5*i+2) || math.Abs(p.Error-math.Sqrt(2.5)) > 1e-9 {
						t.Errorf("bin %d is %v", i, p)
					}
				}
				c.page("one of 40 bins of x")
			})
		})
	}
}

func TestTimelineSharesEachTaskAmongItsBinsAndSkipsTheTimeBetweenRuns(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		c.run(store.Progress{Slots: 2, Ran: 3, Seconds: 100, StoreWait: 30},
			task{rank: 1, seconds: 100}, task{rank: 2, start: 0.25, seconds: 2.25}, task{rank: 2, start: 2.5, seconds: 0.125, failure: "no"})
		c.run(store.Progress{Slots: 2, Ran: 1, Seconds: 20}, task{rank: 2, start: 86400, seconds: 20})
		a, err := readActivity(t.Context(), c.source())
		must(t, err)
		want := [][]float64{make([]float64, timeBins), make([]float64, timeBins)}
		copy(want[0], slices.Repeat([]float64{1}, 100))
		copy(want[1], []float64{0.75, 1, 0.625})
		copy(want[1][100:], slices.Repeat([]float64{1}, 20))
		if diff := cmp.Diff(want, a.busy, cmpopts.EquateApprox(0, 1e-5)); diff != "" {
			t.Error(diff)
		}
		if a.finished[2] != 2 || a.finished[timeBins-1] != 1 || a.durations[0] != 1 || a.durations[durationBins-1] != 1 {
			t.Errorf("finished are %v, and durations %v", a.finished, a.durations)
		}
		c.page("computing 51%", "waiting for the store 12%", "idle 37%", "2 runs lie end to end", "The longest tasks are the limit")
	})
}

func TestSentenceNamesTheLimit(t *testing.T) {
	for _, test := range []struct {
		want            string
		tasks           int64
		computing, wait float64
		driven, running bool
	}{
		{want: "The tasks themselves", tasks: 1000, computing: 900},
		{want: "The store is", tasks: 1000, computing: 300, wait: 600},
		{want: "too early", tasks: 3, computing: 300, running: true},
		{want: "The number of tasks", tasks: 3, computing: 300},
		{want: "Handing tasks out", tasks: 1e6, computing: 100},
		{want: "The driver", tasks: 1000, computing: 300, driven: true},
		{want: "idle 70%", tasks: 1000, computing: 300},
	} {
		a := &activity{tasks: test.tasks, computing: test.computing, seconds: 100,
			spans: []span{{run: 1, seconds: 100, tasks: test.tasks, computing: test.computing}}}
		b := newTimeUse(a, []store.Run{{Number: 1, Progress: store.Progress{Slots: 10, Seconds: 100, StoreWait: test.wait}}})
		if got := b.limit(a, test.driven, test.running); !strings.Contains(got, test.want) {
			t.Errorf("%+v: %s", test, got)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		const text = `<script>" style="' $1 %d`
		c.run(store.Progress{}, task{params: fields{text: text, "on": true}, result: fields{"<img>": true}},
			task{params: fields{text: "<img>\x01", "on": false}, result: fields{"<img>": false}},
			task{params: fields{text: text}, failure: text})
		c.page("against &lt;script&gt;&#34; style=&#34;&#39; $1 %d", "&lt;img&gt;\uFFFD</text>", "<pre>&lt;script&gt;", "on = true")
	})
}

func TestCampaignsWithNothingToPlotSaySo(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		c.page("has not run yet", "No task has finished yet")
		c.run(store.Progress{})
		c.page("No task has finished yet")
		c.run(store.Progress{}, task{failure: "no such file"})
		c.page("no such file", "Task durations")
		c.run(store.Progress{}, task{result: fields{"text": "a", "y": math.NaN()}})
		c.page("no numeric result", "1 left out")
		c.run(store.Progress{}, task{result: fields{"y": 1.0}}, task{result: fields{"y": 3.0}})
		c.page("No parameter varies", "2 ± 1<")
	})
}

func TestOddNumbersAndTypesArePlotted(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		var tasks []task
		for i := range 100 {
			odd := fields{"tiny": float64(i) * 5e-324, "close": 1 + float64(i)*0x1p-52, "huge": uint64(math.MaxUint64) - uint64(i)<<20,
				"span": math.Pow(10, float64(4*i-300)), "list": []int{i}, "inf": []float64{1, math.Inf(1)}[i%2], "zero": 0}
			tasks = append(tasks, task{params: odd, result: odd})
		}
		c.run(store.Progress{}, tasks...)
		if n := strings.Count(c.page("Only the first 20 values"), `role="img"`); n != 6*6+6+3 {
			t.Errorf("there are %d charts", n)
		}
	})
}

func TestArrayParametersAreNamedAndArrayResultsDrawn(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		var tasks []task
		for i := range 3 {
			a := farm.Array[float64]{Data: []float64{0, float64(i)}}
			tasks = append(tasks, task{params: fields{"start": a}, result: fields{"walk": a, "y": i}})
		}
		c.run(store.Progress{}, tasks...)
		c.page("arrays of float64", "Only arrays vary", "<h4>walk</h4>")
	})
}

func TestHundredsOfColumnsAndRanksGiveASmallPage(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		var tasks []task
		for i := range 700 {
			params, result := fields{"p000": i % 60}, fields{"r000": i}
			for j := 1; j < 420 && i%70 == 0; j++ {
				params[fmt.Sprintf("p%03d", j)], result[fmt.Sprintf("r%03d", j)] = i*j%61, i*j%7
			}
			tasks = append(tasks, task{params: params, result: result, rank: int32(i), start: float64(i % 13), seconds: 1})
		}
		c.run(store.Progress{Slots: 700}, tasks...)
		c.page("no charts of p006", "768 more columns", "A lane is the mean of 22 ranks")
	})
}

func TestEachFunctionOfADriverHasItsOwnCharts(t *testing.T) {
	eachStore(t, func(t *testing.T, c *campaign) {
		c.signatures = []store.Signature{{Function: "fit", Driven: true}, {Function: "score", Driven: true}, {Function: "unused", Driven: true}}
		var tasks []task
		for i := range 8 {
			tasks = append(tasks, task{function: uint16(i % 2), params: fields{"xz"[i%2:][:1]: i}, result: fields{"y": i}, seconds: 1})
		}
		c.run(store.Progress{}, tasks...)
		c.page("Results of fit against x", "Results of score against z", `id="computing">8s`)
	})
}

package sweep

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
)

func TestGridsHitTheirDecimals(t *testing.T) {
	for spec, want := range map[string]string{
		"range: [0, 0.5, 0.1]":                              "0, 0.1, 0.2, 0.3, 0.4, 0.5",
		"range: [1, 0, -0.3]":                               "1, 0.7, 0.4, 0.1",
		"range: [9223372036854775806, 9223372036854775807]": "9223372036854775806, 9223372036854775807",
		"range: [-1e-30, 2e-30, 1e-30]":                     "-1e-30, 0, 1e-30, 2e-30",
		"linspace: [-0.1, 0.2, 4]":                          "-0.1, 0, 0.1, 0.2",
		"linspace: [0, 1, 4]":                               "0, 0.333333333333333, 0.666666666666667, 1",
		"linspace: [2, 9, 1]":                               "2",
		"linspace: [2, 2, 2]":                               "2, 2#1",
		"logspace: [1e-5, 1e-1, 5]":                         "0.00001, 0.0001, 0.001, 0.01, 0.1",
		"logspace: [-1, -10, 3]":                            "-1, -3.16227766016838, -10",
		"logspace: [1e-300, 1e300, 4]":                      "1e-300, 1e-100, 1e+100, 1e+300",
		"logspace: [64, 1024, 5]":                           "64, 128, 256, 512, 1024",
	} {
		expect(t, tasks(t, open(t, "params: {x: {"+spec+"}}")), want)
	}
}

func TestFinerGridMeetsTheOldPoints(t *testing.T) {
	for _, spec := range []string{"linspace: [-1.3, 2.9, %d]", "logspace: [3e-7, 41, %d]"} {
		coarse, fine := open(t, fmt.Sprintf("params: {x: {"+spec+"}}", 701)), open(t, fmt.Sprintf("params: {x: {"+spec+"}}", 700*33+1))
		for a, b, i := coarse.Cursor(), fine.Cursor(), int64(0); i < coarse.Len(); i++ {
			expect(t, task(t, fine, b, 33*i), task(t, coarse, a, i))
		}
	}
}

const allDraws = "params: {u: {uniform: [-1, 3]}, l: {loguniform: [1e-5, 1]}, n: {normal: [5, 2]}, r: {randint: [1, 8]}, c: {choice: [a, b]}}\n"

// Stored campaigns hold these values. If this test fails, the code is wrong, not the test.
func TestGeneratedValuesNeverChange(t *testing.T) {
	expect(t, tasks(t, open(t, allDraws+"samples: 1")), "-0.9083760796641003 0.27511931030005093 8.302560258954415 8 b")
	for text, want := range map[string]string{
		allDraws + "samples: 2000\nseed: -7":                "b423c69072104ee2",
		allDraws + "samples: 2000\nsampling: lhs":           "d8eeff20f817e016",
		"params: {x: {linspace: [-1.3, 2.9, 2000]}}":        "646bd62194045cbc",
		"params: {x: {logspace: [3e-7, 41, 2000]}}":         "043f2707b2159497",
		"params: {x: {range: [0, 99, 0.0628318530717958]}}": "8c5b86110eae1048",
	} {
		if got := fmt.Sprintf("%016x", xxh3.HashString(tasks(t, open(t, text)))); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestRandomDrawDependsOnlyOnSeedNameAndNumber(t *testing.T) {
	few := strings.Split(tasks(t, open(t, "samples: 3\nparams: {u: {uniform: [-1, 3]}}")), ", ")
	more := open(t, allDraws+"samples: 50")
	for i, want := range few {
		expect(t, strings.Fields(task(t, more, more.Cursor(), int64(i)))[0], want)
	}
}

func TestDrawsFollowTheirDistributions(t *testing.T) {
	const n = 1000
	cumulative := []func(float64) float64{
		func(x float64) float64 { return (x + 1) / 4 },
		func(x float64) float64 { return math.Log10(x)/5 + 1 },
		func(x float64) float64 { return math.Erfc((5-x)/2/math.Sqrt2) / 2 },
	}
	// A Latin hypercube has one point in each stratum; random points stay within Kolmogorov's bound.
	for sampling, slack := range map[string]float64{"lhs": 0.500001 / n, "random": 2 / math.Sqrt(n)} {
		s := open(t, fmt.Sprint(allDraws, "samples: ", n, "\nsampling: ", sampling))
		columns, covariance := make([][]float64, len(cumulative)), 0.0
		for c, i := s.Cursor(), int64(0); i < n; i++ {
			values, _, _ := c.At(i)
			for j, f := range cumulative {
				columns[j] = append(columns[j], f(values[j].Float()))
			}
			covariance += (columns[0][i] - 0.5) * (columns[1][i] - 0.5) / n
		}
		if math.Abs(12*covariance) > 0.1 {
			t.Errorf("%s: two parameters have the correlation %v", sampling, 12*covariance)
		}
		for j, column := range columns {
			slices.Sort(column)
			for i, u := range column {
				if math.Abs(u-(float64(i)+0.5)/n) > slack {
					t.Fatalf("%s: point %d of column %d is at quantile %v", sampling, i, j, u)
				}
			}
		}
	}
}

var workloads = []struct{ name, text string }{
	{"lists and ranges", "params: {steps: 1000, size: [16, 32, 64], i: {range: [1, 1e12]}, T: [1.5, 2.5]}"},
	{"decimal range", "params: {steps: 1000, x: {range: [0, 1e9, 0.1]}}"},
	{"logspace", "params: {x: {logspace: [1, 1e9, 1e9]}}"},
	{"five draws", allDraws + "samples: 20000"},
	{"table", "table: t.csv"},
}

func TestAtAllocatesNothing(t *testing.T) {
	for _, w := range workloads {
		c := open(t, w.text, "t.csv", bigTable(20_000)).Cursor()
		pass := func() {
			for i := range int64(10_000) {
				_, _, _ = c.At(i)
			}
		}
		// The count is the whole process's. What At allocates shows in every pass, and what
		// the runtime or a cleanup allocates does not.
		fewest := math.Inf(1)
		for try := 0; try < 50 && fewest > 0; try++ {
			fewest = min(fewest, testing.AllocsPerRun(1, pass))
		}
		if fewest > 0 {
			t.Errorf("%s: %v allocations", w.name, fewest)
		}
	}
}

func BenchmarkAt(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			s := open(b, w.text, "t.csv", bigTable(100_000))
			b.ReportAllocs()
			for c, i := s.Cursor(), int64(0); b.Loop(); i++ {
				if i == s.Len() {
					i = 0
				}
				if _, _, err := c.At(i); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkNew reports the memory that a million rows keep, with equal rows among them.
func BenchmarkNew(b *testing.B) {
	const rows = 1_000_000
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	for name, text := range map[string]string{"table": "table: t.csv", "samples": "samples: 1e6\nparams: {a: {randint: [1, 1e9]}}"} {
		b.Run(name, func(b *testing.B) {
			cfg := open(b, text, "t.csv", bigTable(rows)).cfg
			for b.Loop() {
				before := heap()
				s, err := New(cfg)
				expect(b, err, nil)
				b.ReportMetric((heap()-before)/rows, "B/row")
				expect(b, s.Close(), nil)
			}
		})
	}
}

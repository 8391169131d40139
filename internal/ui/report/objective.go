package report

import (
	"context"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/report/chart"
	"github.com/farmrun/farmrun/internal/ui/status"
)

// bestBins is how many equal parts of the time have a best value each.
const bestBins = 4 * timeBins

// A record has the best value of each round, or of each bin of time.
type record map[int64]float64

func (r record) add(o config.Objective, at int64, score float64) {
	if old, ok := r[at]; !ok || o.Better(score, old) {
		r[at] = score
	}
}

// steps returns the points at which the best so far has changed, and the last.
func (r record) steps(o config.Objective, scale float64) (points []chart.Point) {
	times := slices.Sorted(maps.Keys(r))
	stride := len(times)/bestBins + 1 // for very many rounds
	best := r[times[0]]
	for i, at := range times {
		if o.Better(r[at], best) {
			best = r[at]
		}
		if i == 0 || i == len(times)-1 || i%stride == 0 && best != points[len(points)-1].Y {
			points = append(points, chart.Point{X: float64(at) * scale, Y: best})
		}
	}
	return points
}

// readBestSoFar goes by round if each result has one, and else by the activity's clock.
func readBestSoFar(ctx context.Context, s status.Source, best *status.Best, a *activity) (curves chart.Curves, err error) {
	o, byRound, byTime := s.Config.Objective, record{}, record{}
	hasRounds := best.Function != ""
	err = status.EachScore(ctx, s.Store, store.Query{Function: best.Function, Timing: true}, o, func(r *store.Row, score float64) {
		hasRounds = hasRounds && r.From > 0
		if hasRounds {
			byRound.add(o, r.From, score)
		}
		start, known := a.startOf(r)
		if known || r.Run < a.spans[0].run { // an older run's is there from the start
			byTime.add(o, int64(min(1, (start+r.Seconds)/a.seconds)*bestBins), score)
		}
	})
	curves.Style = chart.Steps
	switch {
	case hasRounds && len(byRound) > 0:
		curves.X, curves.Lines = "round", [][]chart.Point{byRound.steps(o, 1)}
	case len(byTime) > 0:
		label, size := chart.TimeAxis(a.seconds)
		curves.X, curves.Lines = label, [][]chart.Point{byTime.steps(o, a.seconds/bestBins/size)}
	}
	return curves, err
}

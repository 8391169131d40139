package status

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// Best is the task with the best value of the objective. Of several, it is the first in the sweep.
type Best struct {
	Objective string          `json:"objective"`
	Direction string          `json:"direction"` // minimise or maximise
	Value     float64         `json:"value"`
	Stage     string          `json:"stage,omitempty"`
	Function  string          `json:"function,omitempty"` // of a driver
	ID        string          `json:"id"`
	Replicate int64           `json:"replicate"`
	Params    json.RawMessage `json:"params"`
	Results   json.RawMessage `json:"results"`

	ParamFields, ResultFields store.Fields `json:"-"`
}

func (b *Best) String() string {
	return fmt.Sprintf("%s = %s at %s", b.Objective, value.FormatFloat(nil, b.Value), Describe(b.Function, b.ParamFields.WithReplicate(b.Replicate)))
}

// Score returns a cell as a value of an objective, which is a finite number. It may be text, as a command's stdout is.
func Score(cell value.Value) (score float64, ok bool) {
	switch kind := cell.Kind(); {
	case kind.IsNumber():
		score = cell.Float()
	case kind == value.KindText:
		var err error
		score, err = strconv.ParseFloat(strings.TrimSpace(string(cell.Data())), 64)
		if err != nil {
			return 0, false
		}
	default:
		return 0, false
	}
	return score, !math.IsNaN(score) && !math.IsInf(score, 0)
}

// EachScore calls each for a table's results that have a value of the objective, in no order.
// q may ask for more of them than their position.
func EachScore(ctx context.Context, st store.Store, q store.Query, o config.Objective, each func(r *store.Row, score float64)) error {
	isObjective := func(c store.Column) bool { return !c.Param && c.Name == o.Column }
	q.NoMeta, q.AnyOrder, q.Only = true, true, func(c *store.Column) bool { return isObjective(*c) }
	var at int
	return st.Read(ctx, q, func(t *store.Table) error {
		at = slices.IndexFunc(t.Columns, isObjective)
		return nil
	}, func(r *store.Row) error {
		if at < 0 {
			return nil
		}
		if score, ok := Score(r.Cells[at]); ok {
			each(r, score)
		}
		return nil
	})
}

// findBest says why there is none, if so.
func findBest(ctx context.Context, cfg *config.Config, st store.Store, c *store.Campaign) (best *Best, whyNone string, err error) {
	o := cfg.Objective
	var names []string
	var found struct {
		function      string
		score         float64
		seq, position int64
	}
	for _, t := range c.Tables {
		before := len(names)
		for _, column := range t.Columns {
			if !column.Param {
				names = append(names, column.Name)
			}
		}
		if !slices.Contains(names[before:], o.Column) {
			continue
		}
		err := EachScore(ctx, st, store.Query{Function: t.Function, Seq: true}, o, func(r *store.Row, score float64) {
			if found.seq == 0 || o.Better(score, found.score) || score == found.score && r.Position < found.position {
				found.function, found.score, found.seq, found.position = t.Function, score, r.Seq, r.Position
			}
		})
		if err != nil {
			return nil, "", err
		}
	}
	switch {
	case !slices.Contains(names, o.Column):
		hint := cmp.Or(event.DidYouMean(o.Column, names), "; they have: "+cmp.Or(event.List(names, 20, strconv.Quote), "none"))
		return nil, fmt.Sprintf("the results have no field %q%s", o.Column, hint), nil
	case found.seq == 0:
		return nil, fmt.Sprintf("no result's %q is a finite number", o.Column), nil
	}
	err = ReadResult(ctx, st, found.function, found.seq, nil, func(t *store.Table, r *store.Row) {
		best = &Best{Objective: o.Column, Direction: "minimise", Value: found.score, Stage: cfg.Stage, ID: r.ID.String(), Replicate: r.Replicate,
			ParamFields: store.FieldsOf(t, r, true), ResultFields: store.FieldsOf(t, r, false)}
		best.Params, best.Results = best.ParamFields.Object(), best.ResultFields.Object()
		if o.Maximise {
			best.Direction = "maximise"
		}
		if t.Driven {
			best.Function = t.Function
		}
	})
	return best, "", err
}

// ReadResult calls use with the result of that sequence number, unless it has been forgotten. only is as in store.Query.
func ReadResult(ctx context.Context, st store.Store, function string, seq int64, only func(*store.Column) bool, use func(*store.Table, *store.Row)) error {
	var table *store.Table
	return st.Read(ctx, store.Query{Function: function, BySeq: true, After: seq - 1, Through: seq, Only: only}, func(t *store.Table) error {
		table = t
		return nil
	}, func(r *store.Row) error {
		use(table, r)
		return nil
	})
}

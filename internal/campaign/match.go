package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/value"
)

// mostSearched is how far into a sweep tasks are looked for.
const mostSearched = 100_000_000

var bookkeeping = []string{"_id", "_replicate", "_position"}

// allTasks returns the whole sweep, with the identities that a run would give it.
func allTasks(s *sweep.Sweep, def store.Definition) *Remaining {
	return &Remaining{Len: s.Len(), cursor: s.Cursor(), hasher: askedSweep{Sweep: s}.locator(def).hasher()}
}

// eachMatch calls each for the sweep's tasks that meet all conditions, until it returns false.
func eachMatch(s *sweep.Sweep, def store.Definition, conditions []store.Condition, each func(*Task) bool) error {
	names := slices.Clone(bookkeeping)
	for _, column := range s.Columns() {
		names = append(names, column.Name)
	}
	columns := make([]int, len(conditions))
	for i, c := range conditions {
		columns[i] = slices.Index(names, c.Column)
		if columns[i] < 0 {
			return fmt.Errorf("--where: the sweep has no parameter %q%s", c.Column, event.DidYouMean(c.Column, names))
		}
	}
	var t Task
	var values []value.Value
	for tasks, i := allTasks(s, def), int64(0); i < min(tasks.Len, mostSearched); i++ {
		if err := tasks.Next(&t); err != nil {
			return err
		}
		values = append(values[:0], value.AppendText(nil, t.ID.String()), value.AppendInt(nil, t.Replicate), value.AppendInt(nil, t.Position))
		for _, item := range t.Params.Items() {
			values = append(values, item)
		}
		matches := true
		for j, c := range conditions {
			if values[columns[j]].Kind() == value.KindText {
				c.Value = value.AppendText(nil, c.Value.String())
			}
			matches = matches && c.Meets(values[columns[j]])
		}
		if matches && !each(&t) {
			break
		}
	}
	return nil
}

// Leftovers returns the tasks that meet the conditions and have a checkpoint, or the folder of a failed attempt.
func Leftovers(ctx context.Context, cfg *config.Config, st store.Store, c *store.Campaign, conditions []store.Condition) (ids []value.ID, err error) {
	layout := Folders(cfg, c.UUID)
	left := layout.Leftovers()
	found := func(id value.ID) {
		if left[id] {
			ids = append(ids, id)
			delete(left, id)
		}
	}
	if len(conditions) == 0 {
		for id := range left {
			found(id)
		}
	}
	for _, table := range c.Tables {
		if len(left) > 0 && err == nil {
			q := store.Query{Function: table.Function, Failures: true, Outside: true, Where: conditions}
			err = st.Read(ctx, q, nil, func(r *store.Row) error { found(r.ID); return nil })
		}
	}
	if len(left) == 0 || err != nil {
		return ids, err
	}
	if s, err := sweep.New(cfg); err == nil { // results outlive their inputs
		defer s.Close()
		// A condition on a result is an error here, and no unfinished task meets it.
		_ = eachMatch(s, c.Definition, conditions, func(t *Task) bool { found(t.ID); return len(left) > 0 })
	}
	return ids, nil
}

// A Trial is a task that is tried by itself.
type Trial struct {
	Task
	Function int
}

var errFound = errors.New("found")

// FindTrial returns the sweep's first task that meets the conditions. Under a driver it is the first
// such failure in the store, or else result.
func (p *Plan) FindTrial(ctx context.Context, conditions []store.Condition) (trial *Trial, err error) {
	def := Define(p, "", nil)
	def.Params = nil
	st, err := store.Open(ctx, p.Store, p.Name)
	if err == nil {
		defer st.Close()
		if c, err := st.Campaign(ctx); err == nil && slices.Equal(c.Definition.Params, p.Names) { // identities depend on what was assumed
			def.Assume, def.Params = c.Definition.Assume, p.Names
		}
	}
	if p.Upstream != nil {
		trial, err = p.findStageTrial(ctx, def, conditions)
	} else if !p.Driven() {
		err = eachMatch(p.Sweep, def, conditions, func(t *Task) bool { trial = &Trial{Task: *t}; return false })
	}
	for i := 0; p.Driven() && err == nil && i < 2*len(p.Signatures); i++ {
		trial, err = p.storedTrial(ctx, st, i%len(p.Signatures), i < len(p.Signatures), conditions)
	}
	if trial != nil {
		return trial, nil
	} else if err == nil {
		err = errors.New("no task matches; `farmrun check --list` lists a sweep's, and `farmrun export` a driver's")
	}
	return nil, err
}

// storedTrial returns errFound with a task.
func (p *Plan) storedTrial(ctx context.Context, st store.Store, function int, failed bool, conditions []store.Condition) (trial *Trial, err error) {
	var columns []store.Column
	q := store.Query{Function: p.Signatures[function].Function, Failures: failed, Outside: true, Where: conditions}
	err = st.Read(ctx, q, func(t *store.Table) error { columns = t.Columns; return nil }, func(r *store.Row) error {
		if p.Program.Functions[function].Team {
			return fmt.Errorf("%q is a team step, which cannot run by itself; choose another task with --where", q.Function)
		}
		params := map[string]value.Value{}
		for i, cell := range r.Cells {
			if columns[i].Param && cell.Kind() != value.KindNull {
				params[columns[i].Name] = cell
			}
		}
		trial = &Trial{Task{ID: r.ID, Replicate: r.Replicate, Params: value.AppendEntries(nil, params)}, function}
		return errFound
	})
	return trial, err
}

package campaign

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// maxWalk is the size of sweep that is always walked to find its stored tasks, which
// takes a few seconds. In a far larger one, each stored row is looked up instead.
const maxWalk = 1 << 24

// fingerprint changes whenever a position may hold another identity.
func (c *Owned) fingerprint() string {
	def := c.Owner.Campaign().Definition
	assumed := make([]value.Value, len(c.plan.Names))
	for i, name := range c.plan.Names {
		if v, ok := def.Assume[name]; ok {
			assumed[i] = value.AppendValue(value.AppendList(nil, 1), v)
		}
	}
	id := value.NewHasher(def.Function, c.plan.Names, nil, []byte(c.plan.Sweep.Fingerprint())).Point(assumed)
	return hex.EncodeToString(id[:])
}

func (c *Owned) hasher() *value.Hasher {
	def := c.Owner.Campaign().Definition
	return value.NewHasher(def.Function, c.plan.Names, def.Assume, nil)
}

// identifier returns a function that gives the identity of the task at a position.
func (c *Owned) identifier() func(position int64) (value.ID, error) {
	cursor, hasher := c.plan.Sweep.Cursor(), c.hasher()
	return func(position int64) (value.ID, error) {
		values, replicate, err := cursor.At(position)
		if err != nil {
			return value.ID{}, err
		}
		return hasher.Point(values).Replicate(replicate), nil
	}
}

// renumber gives each stored row its position in the sweep as it is now, and calls each for
// every row. Only rows whose old position now holds another task take memory.
func (c *Owned) renumber(ctx context.Context, rows int64, each func(store.Known)) error {
	stored := idSet{items: make([]idItem, 0, rows)}
	failures := map[value.ID]int64{} // the run of each
	idAt := c.identifier()
	if err := c.Owner.Known(ctx, func(k store.Known) {
		if k.Position != store.NoPosition && k.Position < c.plan.Sweep.Len() {
			if id, err := idAt(k.Position); err == nil && id == k.ID {
				each(k)
				return
			}
		}
		stored.add(k.ID, k.Position)
		if k.Failed {
			failures[k.ID] = k.Run
		}
	}); err != nil {
		return err
	}
	stored.sort()
	moved, err := c.locate(ctx, &stored, rows)
	if err != nil {
		return err
	}
	for i := range stored.items {
		item := &stored.items[i]
		if !moved[i] && item.number != store.NoPosition { // it has left the sweep
			item.number = store.NoPosition
			moved[i] = true
		}
		run, failed := failures[item.id]
		each(store.Known{ID: item.id, Position: item.number, Run: run, Failed: failed})
	}
	return c.Owner.Renumber(ctx, c.fingerprint(), c.plan.Sweep.Len(), func(yield func(value.ID, int64) bool) {
		for i, item := range stored.items {
			if moved[i] && !yield(item.id, item.number) {
				return
			}
		}
	})
}

// locate sets the numbers of the tasks that are inside the sweep to their positions, and tells
// which those are.
func (c *Owned) locate(ctx context.Context, stored *idSet, rows int64) (inside []bool, err error) {
	inside = make([]bool, len(stored.items))
	found := 0
	place := func(id value.ID, position int64) (all bool) {
		if i, ok := stored.find(id); ok && !inside[i] {
			inside[i] = true
			found++
			stored.items[i].number = position
		}
		return found == len(stored.items)
	}
	find := c.walk
	if c.plan.Sweep.Len() > max(maxWalk, 8*rows) {
		find = c.lookUp
	}
	if len(stored.items) > 0 {
		err = find(ctx, place)
	}
	return inside, err
}

// walk offers place every task of the sweep, until it reports that all rows are found.
func (c *Owned) walk(ctx context.Context, place func(value.ID, int64) bool) error {
	idAt := c.identifier()
	for position := range c.plan.Sweep.Len() {
		id, err := idAt(position)
		if err != nil {
			return err
		}
		all := place(id, position)
		if all || position%(1<<16) == 0 && ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// lookUp finds each row by its parameter columns, and offers place the task at that position.
func (c *Owned) lookUp(ctx context.Context, place func(value.ID, int64) bool) error {
	idAt := c.identifier()
	params := c.plan.Sweep.Columns()
	columns, values := make([]int, len(params)), make([]value.Value, len(params))
	begin := func(t *store.Table) error {
		for i, param := range params {
			columns[i] = slices.IndexFunc(t.Columns, func(col store.Column) bool { return col.Param && col.Name == param.Name })
		}
		return nil
	}
	row := func(r *store.Row) error {
		for i, column := range columns {
			values[i] = nil
			if column >= 0 {
				values[i] = asInSweep(r.Cells[column], params[i].Type)
			}
		}
		position, ok := c.plan.Sweep.Locate(values, r.Replicate)
		if !ok {
			return nil
		}
		id, err := idAt(position)
		if err == nil {
			place(id, position)
		}
		return err
	}
	for _, failures := range []bool{false, true} {
		if err := c.Store.Read(ctx, store.Query{Failures: failures, Outside: true}, begin, row); err != nil {
			return err
		}
	}
	return nil
}

// asInSweep undoes the storing of a number as text, which is what a string field asks for.
func asInSweep(cell value.Value, swept value.Type) value.Value {
	if cell.Kind() == value.KindText && swept != value.Text && swept != value.JSON {
		if parsed, rest, err := value.ParseJSON(nil, cell.Data(), false); err == nil && len(rest) == 0 {
			return parsed
		}
	}
	return cell
}

// An idSet maps many identities to a number each, in 24 bytes each, which a Go map cannot.
type idSet struct{ items []idItem }

type idItem struct {
	id     value.ID
	number int64
}

func compareItems(a, b idItem) int { return bytes.Compare(a.id[:], b.id[:]) }

func (s *idSet) add(id value.ID, number int64) { s.items = append(s.items, idItem{id, number}) }

// sort must come between the last add and the first find.
func (s *idSet) sort() {
	slices.SortFunc(s.items, compareItems)
	s.items = slices.CompactFunc(s.items, func(a, b idItem) bool { return a.id == b.id })
}

// find returns the index of an identity, and whether it is there.
func (s *idSet) find(id value.ID) (int, bool) {
	return slices.BinarySearchFunc(s.items, idItem{id: id}, compareItems)
}

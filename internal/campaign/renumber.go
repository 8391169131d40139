package campaign

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// longestWalk is the size of sweep that is always walked to find its stored tasks, which
// takes a few seconds. In a far larger one, each stored row is looked up instead.
const longestWalk = 1 << 24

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

// renumber gives each stored row its position in the sweep as it is now, and tells each of
// them. Only rows whose old position now holds another task take memory.
func (c *Owned) renumber(ctx context.Context, rows int64, each func(store.Known)) error {
	stored, failures := idSet{items: make([]idItem, 0, rows)}, map[value.ID]int64{}
	cursor, hasher := c.plan.Sweep.Cursor(), c.hasher()
	if err := c.Owner.Known(ctx, func(k store.Known) {
		if k.Position != store.NoPosition && k.Position < c.plan.Sweep.Len() {
			if values, replicate, err := cursor.At(k.Position); err == nil && hasher.Point(values).Replicate(replicate) == k.ID {
				each(k)
				return
			}
		}
		if stored.add(k.ID, k.Position); k.Failed {
			failures[k.ID] = k.Run
		}
	}); err != nil {
		return err
	}
	stored.seal()
	inside, moved, err := c.locate(ctx, &stored, rows)
	if err != nil {
		return err
	}
	for i := range stored.items {
		item := &stored.items[i]
		if !inside.has(i) && item.number != store.NoPosition {
			item.number = store.NoPosition
			moved.set(i)
		}
		run, failed := failures[item.id()]
		each(store.Known{ID: item.id(), Position: item.number, Run: run, Failed: failed})
	}
	return c.Owner.Renumber(ctx, c.fingerprint(), c.plan.Sweep.Len(), func(yield func(value.ID, int64) bool) {
		for i, item := range stored.items {
			if moved.has(i) && !yield(item.id(), item.number) {
				return
			}
		}
	})
}

// locate sets the numbers of the tasks that are inside the sweep to their positions.
func (c *Owned) locate(ctx context.Context, stored *idSet, rows int64) (inside, moved bitset, err error) {
	inside, moved = newBitset(len(stored.items)), newBitset(len(stored.items))
	found := 0
	place := func(id value.ID, position int64) (all bool) {
		if i := stored.find(id); i >= 0 && !inside.has(i) {
			inside.set(i)
			if found++; stored.items[i].number != position {
				stored.items[i].number = position
				moved.set(i)
			}
		}
		return found == len(stored.items)
	}
	find := c.walk
	if c.plan.Sweep.Len() > max(longestWalk, 8*rows) {
		find = c.lookUp
	}
	if len(stored.items) > 0 {
		err = find(ctx, place)
	}
	return inside, moved, err
}

func (c *Owned) walk(ctx context.Context, place func(value.ID, int64) bool) error {
	cursor, hasher := c.plan.Sweep.Cursor(), c.hasher()
	for position := range c.plan.Sweep.Len() {
		values, replicate, err := cursor.At(position)
		if err != nil {
			return err
		}
		if place(hasher.Point(values).Replicate(replicate), position) || position%(1<<16) == 0 && ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// lookUp finds each row by its parameter columns, and believes the identity of what it finds.
func (c *Owned) lookUp(ctx context.Context, place func(value.ID, int64) bool) error {
	cursor, hasher := c.plan.Sweep.Cursor(), c.hasher()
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
			if values[i] = nil; column >= 0 {
				values[i] = asSwept(r.Cells[column], params[i].Type)
			}
		}
		position, ok := c.plan.Sweep.Locate(values, r.Replicate)
		if !ok {
			return nil
		}
		found, replicate, err := cursor.At(position)
		if err == nil {
			place(hasher.Point(found).Replicate(replicate), position)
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

// asSwept undoes the storing of a number as text, which is what a string field asks for.
func asSwept(cell value.Value, swept value.Type) value.Value {
	if cell.Kind() == value.KindText && swept != value.Text && swept != value.JSON {
		if parsed, rest, err := value.ParseJSON(nil, cell.Data(), false); err == nil && len(rest) == 0 {
			return parsed
		}
	}
	return cell
}

type bitset []uint64

func newBitset(n int) bitset    { return make(bitset, (n+63)/64) }
func (b bitset) set(i int)      { b[i/64] |= 1 << (i % 64) }
func (b bitset) has(i int) bool { return b[i/64]&(1<<(i%64)) != 0 }

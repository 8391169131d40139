package campaign

import (
	"context"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/value"
)

// A locator finds a store's tasks in a sweep.
type locator struct {
	store store.Store
	sweep *sweep.Sweep
	names []string // of the sweep's parameters
	def   store.Definition
}

func newLocator(st store.Store, s *sweep.Sweep, def store.Definition) *locator {
	l := &locator{store: st, sweep: s, def: def}
	for _, column := range s.Columns() {
		l.names = append(l.names, column.Name)
	}
	return l
}

func (c *Owned) locator() *locator {
	return newLocator(c.Store, c.plan.Sweep, c.Owner.Campaign().Definition)
}

func (c *Owned) fingerprint() string   { return c.locator().fingerprint() }
func (c *Owned) hasher() *value.Hasher { return c.locator().hasher() }

// A View is a store as a run of a config would find it. It is a store.View.
type View struct {
	store.Store
	cfg   *config.Config
	sweep *sweep.Sweep
}

// Under returns a view, and changes nothing. With no sweep, positions stay as they are stored.
func Under(st store.Store, cfg *config.Config, s *sweep.Sweep) View {
	if s != nil {
		st = st.Under(askedSweep{s, st})
	}
	return View{st, cfg, s}
}

// An askedSweep is the store.Sweep of a config that is read, and not run.
type askedSweep struct {
	*sweep.Sweep
	store store.Store
}

// locator takes the assumptions for new parameters, as a run would.
func (s askedSweep) locator(def store.Definition) *locator {
	assume := map[string]value.Value{}
	for name, v := range s.Assume() {
		if !slices.Contains(def.Params, name) {
			assume[name] = v
		}
	}
	maps.Copy(assume, def.Assume)
	def.Assume = assume
	return newLocator(s.store, s.Sweep, def)
}

func (s askedSweep) Fingerprint(def store.Definition) string { return s.locator(def).fingerprint() }

func (s askedSweep) Place(ctx context.Context, c *store.Campaign, places []store.Place) error {
	l := s.locator(c.Definition)
	stays, moving := l.stays(), idSet{items: make([]idItem, 0, len(places))}
	indexes := make([]int, 0, len(places))
	for i, p := range places {
		if !stays(p.ID, p.Position) {
			moving.add(p.ID, store.NoPosition)
			indexes = append(indexes, i)
		}
	}
	moving.sort()
	_, err := l.locate(ctx, &moving, c.LastSeq)
	for _, i := range indexes {
		at, _ := moving.find(places[i].ID)
		places[i].Position = moving.items[at].number
	}
	return err
}

// maxWalk is the size of sweep that is always walked to find its stored tasks, which
// takes a few seconds. In a far larger one, each stored row is looked up instead.
const maxWalk = 1 << 24

// fingerprint changes whenever a position may hold another identity.
func (l *locator) fingerprint() string {
	assumed := make([]value.Value, len(l.names))
	for i, name := range l.names {
		if v, ok := l.def.Assume[name]; ok {
			assumed[i] = value.AppendValue(value.AppendList(nil, 1), v)
		}
	}
	id := value.NewHasher(l.def.Function, l.names, nil, []byte(l.sweep.Fingerprint())).Point(assumed)
	return hex.EncodeToString(id[:])
}

// hasher takes in a stage's name, so that tasks of two stages with the same parameters draw different numbers.
func (l *locator) hasher() *value.Hasher {
	return value.NewHasher(l.def.Function, l.names, l.def.Assume, []byte(l.def.Stage))
}

// identifier returns a function that gives the identity of the task at a position.
func (l *locator) identifier() func(position int64) (value.ID, error) {
	cursor, hasher := l.sweep.Cursor(), l.hasher()
	return func(position int64) (value.ID, error) {
		values, replicate, err := cursor.At(position)
		if err != nil {
			return value.ID{}, err
		}
		return hasher.Point(values).Replicate(replicate), nil
	}
}

// stays returns a function that reports whether a task's stored position is also its position in the sweep.
func (l *locator) stays() func(id value.ID, position int64) bool {
	idAt := l.identifier()
	return func(id value.ID, position int64) bool {
		if position == store.NoPosition || position >= l.sweep.Len() {
			return false
		}
		now, err := idAt(position)
		return err == nil && now == id
	}
}

// locate sets the numbers of the tasks that are inside the sweep to their positions, and tells
// which those are.
func (l *locator) locate(ctx context.Context, stored *idSet, rows int64) (inside []bool, err error) {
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
	find := l.walk
	if l.sweep.Len() > max(maxWalk, 8*rows) {
		find = l.lookUp
	}
	if len(stored.items) > 0 {
		err = find(ctx, place)
	}
	return inside, err
}

// walk offers place every task of the sweep, until it reports that all rows are found.
func (l *locator) walk(ctx context.Context, place func(value.ID, int64) bool) error {
	idAt := l.identifier()
	for position := range l.sweep.Len() {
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
func (l *locator) lookUp(ctx context.Context, place func(value.ID, int64) bool) error {
	idAt := l.identifier()
	params := l.sweep.Columns()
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
		position, ok := l.sweep.Locate(values, r.Replicate)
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
		if err := l.store.Read(ctx, store.Query{Failures: failures, Outside: true}, begin, row); err != nil {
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

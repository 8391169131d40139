package sweep

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// A stage's first axis is the points of another sweep: the top level's, or that of the stage which it
// comes after; or the groups of the one that it gathers. So a stage's tasks and their positions follow
// from the config alone, whichever of the results that they need are stored.

// maxGrouped is the most points that `by` goes through.
const maxGrouped = 100_000_000

func (s *Sweep) addBase() (err error) {
	cfg := s.cfg
	if cfg.Stage == "" {
		return nil
	}
	s.base, err = New(cmp.Or(cfg.Upstream, cfg.Top()))
	if err != nil {
		return err
	}
	s.notices = s.base.Notices()
	if cfg.Gather != "" {
		return s.addGroups()
	}
	if !cfg.Has("repeat") {
		s.repeat = s.base.repeat
	}
	s.columns, s.places, s.inherited = s.base.Columns(), slices.Clone(s.base.places), len(s.base.columns)
	s.axes = append(s.axes, &points{s.base, s.base.length / s.base.repeat, slices.ContainsFunc(s.base.axes, axis.hasDuplicates)})
	return nil
}

// Base returns the sweep that a stage's tasks come from. It is closed with s.
func (s *Sweep) Base() *Sweep { return s.base }

// Inherited returns how many of the first columns come from Base.
func (s *Sweep) Inherited() int { return s.inherited }

// points is an axis whose entries are a sweep's points, without their replicates.
type points struct {
	of         *Sweep
	length     int64
	duplicated bool
}

func (p *points) size() int64 { return p.length }

func (p *points) sets() (columns []int) {
	for i := range p.of.columns {
		columns = append(columns, i)
	}
	return columns
}

func (p *points) reader() func(int64, []value.Value) error {
	cursor := p.of.Cursor()
	return func(i int64, values []value.Value) error {
		point, _, err := cursor.At(i * p.of.repeat)
		copy(values, point)
		return err
	}
}

func (p *points) hasDuplicates() bool { return p.duplicated }

func (p *points) duplicates(i int64) (nth, of int64) {
	if !p.duplicated {
		return 0, 1
	}
	entries := append(make([]int64, 0, 16), make([]int64, len(p.of.axes))...) // on the stack, as a rule
	p.of.split(i, entries)
	return p.of.duplicates(entries)
}

func (p *points) find(values []value.Value, k int64) (i, of int64) {
	values = values[:len(p.of.columns)]
	first, ok := p.of.Locate(values, 0)
	if !ok {
		return 0, 0
	}
	_, of = p.duplicates(first / p.of.repeat)
	position, _ := p.of.Locate(values, k%of*p.of.repeat)
	return position / p.of.repeat, of
}

func (p *points) check(accept func(int, value.Value) error) error { return p.of.Check(accept) }
func (p *points) digest() xxh3.Uint128                            { return xxh3.HashString128(p.of.Fingerprint()) }

// groups is an axis with an entry for each set of values of `by`, in the order of their first points.
type groups struct {
	*rows
	by    []int   // the columns in the base
	sizes []int64 // in tasks
}

func (s *Sweep) addGroups() error {
	base, place := s.base, s.cfg.Place("by")
	g := &groups{rows: s.newRows(place, 0, len(s.cfg.By), 0)}
	s.groups, s.inherited = g, len(s.cfg.By)
	for _, name := range s.cfg.By {
		column := base.column(name)
		if column < 0 {
			return fmt.Errorf("%s: by names %q, which is not a parameter of stage %q%s", place, name, s.cfg.Gather,
				cmp.Or(event.DidYouMean(name, base.names()), "; a result cannot make groups, and the parameters are: "+strings.Join(base.names(), ", ")))
		}
		g.by = append(g.by, column)
		s.columns, s.places = append(s.columns, base.columns[column]), append(s.places, base.places[column])
	}
	step := base.repeat
	if g.by == nil {
		step = base.length
	} else if base.length/step > maxGrouped {
		return fmt.Errorf("%s: stage %q has more points than by's limit of 100,000,000; use fewer", place, s.cfg.Gather)
	}
	numbers, cursor, values := map[string]int{}, base.Cursor(), make([]value.Value, len(g.by))
	var form []byte
	for position := int64(0); position < base.length; position += step {
		if err := g.read(cursor, position, values); err != nil {
			return err
		}
		_, form = g.keyOf(form[:0], values)
		number, known := numbers[string(form)]
		if !known {
			number = len(g.sizes)
			numbers[string(form)], g.sizes = number, append(g.sizes, 0)
			if err := g.append(0, values...); err != nil {
				return err
			}
		}
		g.sizes[number] += step
	}
	return g.finish()
}

// read sets the values of `by` to those of a task of the base.
func (g *groups) read(base *Cursor, position int64, values []value.Value) error {
	point, _, err := base.At(position)
	for i := 0; i < len(g.by) && err == nil; i++ {
		values[i] = point[g.by[i]]
	}
	return err
}

// A Link relates a stage's tasks to those of the stage that it comes from. Each of its tasks has one
// input, by number: an upstream position under after, and a group under gather. It serves one goroutine.
type Link struct {
	*Sweep
	cursor  *Cursor // in the base
	values  []value.Value
	entries []int64

	point, group int64 // the last that Input was asked for
}

// Link returns a new link, for a stage with after or gather.
func (s *Sweep) Link() *Link {
	return &Link{Sweep: s, cursor: s.base.Cursor(), values: make([]value.Value, s.inherited), entries: make([]int64, len(s.axes)), point: unread}
}

// Input returns the input that an upstream task's result belongs to.
func (l *Link) Input(upstream int64) (input int64, err error) {
	if l.groups == nil {
		return upstream, nil
	}
	if point, _ := divide(upstream, l.base.repeat); point != l.point {
		err = l.groups.read(l.cursor, upstream, l.values)
		l.point = point
		l.group, _ = l.groups.find(l.values, 0)
	}
	return l.group, err
}

// InputOf returns the input of the task at a position.
func (l *Link) InputOf(position int64) int64 {
	point, replicate := divide(position, l.repeat)
	l.split(point, l.entries)
	if l.groups != nil {
		return l.entries[0]
	}
	return l.entries[0]*l.repeat + replicate
}

// Sizes returns how many upstream tasks each group has. It is nil under after.
func (l *Link) Sizes() []int64 {
	if l.groups == nil {
		return nil
	}
	return l.groups.sizes
}

// Dependents gives add the positions of the tasks that need the upstream ones from one position up to another, as such ranges.
func (l *Link) Dependents(from, to int64, add func(from, to int64)) error {
	if l.groups == nil {
		for first, end := range l.Tasks(from, to) {
			add(first, end)
		}
		return nil
	}
	seen := map[int64]bool{}
	for ; from < to && len(seen) < len(l.groups.sizes); from += l.base.repeat - from%l.base.repeat {
		group, err := l.Input(from)
		if err != nil {
			return err
		}
		if !seen[group] {
			seen[group] = true
			add(l.firstPoint(group)*l.repeat, l.firstPoint(group+1)*l.repeat)
		}
	}
	return nil
}

// Tasks yields the positions of the tasks whose inputs are from one number up to another, as such ranges.
func (l *Link) Tasks(from, to int64) iter.Seq2[int64, int64] {
	return func(yield func(from, to int64) bool) {
		if l.groups != nil {
			yield(l.firstPoint(from)*l.repeat, l.firstPoint(to)*l.repeat)
			return
		}
		for from < to {
			entry, replicate := from/l.repeat, from%l.repeat
			if whole := (to - from) / l.repeat; replicate == 0 && whole > 0 {
				if !yield(l.firstPoint(entry)*l.repeat, l.firstPoint(entry+whole)*l.repeat) {
					return
				}
				from += whole * l.repeat
				continue
			}
			n := min(l.repeat-replicate, to-from)
			for point := l.firstPoint(entry); point < l.firstPoint(entry+1); point++ {
				if !yield(point*l.repeat+replicate, point*l.repeat+replicate+n) {
					return
				}
			}
			from += n
		}
	}
}

// firstPoint returns how many points come before those with this entry of the first axis.
func (s *Sweep) firstPoint(entry int64) int64 {
	if s.filter == nil {
		return entry * (s.length / s.repeat / s.axes[0].size())
	}
	_, before := s.filter.narrow(s.filter.whole(), 0, entry)
	return before
}

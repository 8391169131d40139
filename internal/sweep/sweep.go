// Package sweep turns a config's params, table and commands into a numbered sequence of
// tasks, any of which can be made without making the others.
package sweep

import (
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

const maxTasks = 1 << 62

// An axis is one factor of the product. It gives values to one column, or to several
// together. Wherever a method takes values, they are a whole point's.
type axis interface {
	size() int64
	// sets returns the columns.
	sets() []int
	// reader returns a function that sets the axis's columns. Each has its own buffers.
	reader() func(i int64, values []value.Value) error
	// duplicates returns how many entries equal entry i, and which of them it is.
	duplicates(i int64) (nth, of int64)
	hasDuplicates() bool
	// find returns how many entries have these values, and the one that is k modulo that many.
	find(values []value.Value, k int64) (i, of int64)
	// check does Sweep.Check for this axis.
	check(accept func(column int, v value.Value) error) error
	// digest returns what sets the axis's entries and their order.
	digest() xxh3.Uint128
}

// A Sweep is the product of its axes, repeated. Its methods are safe for concurrent use.
type Sweep struct {
	cfg     *config.Config
	axes    []axis
	columns []value.Column
	places  []string // of each column
	length  int64
	assume  map[string]value.Value
	notices []string

	copies   []*rows    // those of the axes, and of zips' members
	formulas []*formula // by column; nil where an axis gives the values
	computed []*formula // those that are not nil
	filter   *filter    // nil without where
	repeat   int64

	base      *Sweep  // of a stage: the sweep that its first axis comes from
	inherited int     // how many columns that axis sets
	groups    *groups // that axis, under gather
}

// New reads the files that the config's sweep names and keeps its own copy, so later changes
// to them have no effect. The caller must Close the Sweep.
func New(cfg *config.Config) (*Sweep, error) {
	s := &Sweep{cfg: cfg, repeat: cfg.Repeat}
	steps := []func() error{
		s.addBase, s.addTable, s.addCommands, s.addParams, s.checkNames, s.addZips, s.count,
		s.addComputed, s.addFilter, s.typeComputed, s.readAssume,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Close releases the copies of files. Cursors must not be used afterwards.
func (s *Sweep) Close() error {
	var errs []error
	if s.base != nil {
		errs = append(errs, s.base.Close())
	}
	for _, r := range s.copies {
		if r.file != nil {
			if err := r.file.Close(); !errors.Is(err, os.ErrClosed) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

// Len returns the number of tasks.
func (s *Sweep) Len() int64 { return s.length }

// Columns returns the parameters: those that a stage inherits, then the table's, then command, then params in their order.
// A column's numbers may be of a narrower kind than its type, and any value may be null.
func (s *Sweep) Columns() []value.Column { return slices.Clone(s.columns) }

// Place returns where a column was defined, as file:line.
func (s *Sweep) Place(column int) string { return s.places[column] }

// Notices returns what the user should know about how the sweep was read.
func (s *Sweep) Notices() []string { return slices.Clone(s.notices) }

// Assume returns the config's assumed values in the types of their columns, so that an
// assumed 1 equals the "1" of a column that turned out to be text.
func (s *Sweep) Assume() map[string]value.Value { return maps.Clone(s.assume) }

func (s *Sweep) addColumn(name string, t value.Type, place string) (column int, err error) {
	if i := s.column(name); i >= 0 {
		return 0, fmt.Errorf("%s: parameter %q is also given by %s; remove or rename one", place, name, s.places[i])
	}
	if len(s.columns) == config.MaxParams {
		return 0, fmt.Errorf("%s: there are more parameters than the limit of %d", place, config.MaxParams)
	}
	s.columns, s.places = append(s.columns, value.Column{Name: name, Type: t}), append(s.places, place)
	return len(s.columns) - 1, nil
}

func (s *Sweep) column(name string) int {
	return slices.IndexFunc(s.columns, func(c value.Column) bool { return c.Name == name })
}

func (s *Sweep) names() (names []string) {
	for _, c := range s.columns {
		names = append(names, c.Name)
	}
	return names
}

// axisOf returns the index of the axis that sets a column, or -1 for a computed one.
func (s *Sweep) axisOf(column int) int {
	return slices.IndexFunc(s.axes, func(a axis) bool { return slices.Contains(a.sets(), column) })
}

func (s *Sweep) addParams() error {
	var drawn *draws
	for _, p := range s.cfg.Params {
		column, err := s.addColumn(p.Name, s.cfg.Types[p.Name], p.Place)
		if err != nil {
			return err
		}
		switch {
		case p.Kind == config.Constant || p.Kind == config.List:
			err = s.addList(p, column)
		case p.Kind == config.Expr: // it has no axis; see addComputed
		case p.Kind == config.Glob:
			err = s.addGlob(p, column)
		case p.Kind == config.Lines:
			err = s.addFile(p, column, eachLine)
		case p.Kind.IsDrawn():
			if drawn == nil {
				drawn = &draws{n: s.cfg.Samples}
				s.axes = append(s.axes, drawn)
			}
			err = s.addDraw(drawn, p, column)
		default:
			err = s.addGrid(p, column)
		}
		if err != nil {
			return err
		}
	}
	if drawn != nil {
		return drawn.buildIndex()
	}
	return nil
}

// checkNames looks at the settings that name parameters, now that a table's are known.
func (s *Sweep) checkNames() error {
	names := s.names()
	named := map[string]iter.Seq[string]{"types": maps.Keys(s.cfg.Types), "assume": maps.Keys(s.cfg.Assume)}
	for _, key := range []string{"types", "assume"} {
		for _, name := range slices.Sorted(named[key]) {
			if i := s.column(name); i >= 0 && i < s.inherited {
				return fmt.Errorf("%s: %s names %q, which this stage inherits; set that where the parameter is given (%s)", s.cfg.Place(key+"."+name), key, name, s.places[i])
			} else if i < 0 {
				return fmt.Errorf("%s: %s names %q, which is not a parameter%s", s.cfg.Place(key+"."+name), key, name, event.DidYouMean(name, names))
			}
		}
	}
	if up := s.cfg.Upstream; up != nil {
		if i := s.column(up.Stage); i >= 0 {
			return fmt.Errorf("%s: the stage %q has the name of a parameter (%s); rename one", s.cfg.PlaceOfLink(), up.Stage, s.places[i])
		}
		if slices.ContainsFunc(s.cfg.Shared, func(shared config.Shared) bool { return shared.Name == up.Stage }) {
			return fmt.Errorf("%s: the shared file %q has the name of a stage; rename one", s.cfg.Place("shared."+up.Stage), up.Stage)
		}
	}
	for _, shared := range s.cfg.Shared {
		if i := s.column(shared.Name); i >= 0 {
			return fmt.Errorf("%s: the shared file %q has the name of a parameter (%s); rename one", s.cfg.Place("shared."+shared.Name), shared.Name, s.places[i])
		}
	}
	return nil
}

func (s *Sweep) readAssume() error {
	s.assume = map[string]value.Value{}
	maps.Copy(s.assume, s.cfg.Assume)
	for _, c := range s.columns[:s.inherited] {
		if v, ok := s.base.assume[c.Name]; ok {
			s.assume[c.Name] = v
		}
	}
	for i := range s.columns {
		c := &s.columns[i]
		v, ok := s.assume[c.Name]
		if !ok {
			continue
		}
		if c.Type == value.Text {
			v, _ = literal.Convert(nil, v, value.Text) // everything can be text
		}
		// The column must hold the assumed value too, since it fills the old rows.
		wider := value.Widen(c.Type, v.Type())
		if wider == value.JSON && c.Type != value.JSON && c.Type != value.Unknown {
			return fmt.Errorf("%s: assume gives %q %v, but its values are of type %s; correct the value, or set types: {%s: json}",
				s.cfg.Place("assume."+c.Name), c.Name, v.Kind(), c.Type, c.Name)
		}
		s.assume[c.Name] = v
		c.Type = wider
	}
	return nil
}

func (s *Sweep) count() error {
	if slices.ContainsFunc(s.axes, func(a axis) bool { return a.size() == 0 }) {
		return nil
	}
	s.length = s.repeat
	for _, a := range s.axes {
		if s.length > maxTasks/a.size() {
			return fmt.Errorf("%s: the sweep has more tasks than the limit of 2^62; use fewer values, or draw \"samples\"", s.cfg.Place("params"))
		}
		s.length *= a.size()
	}
	return nil
}

// Fingerprint returns text that two sweeps share only if each position holds the same task in both.
func (s *Sweep) Fingerprint() string {
	form := fmt.Appendf(nil, "repeat %d", s.repeat)
	for _, c := range s.columns {
		form = fmt.Appendf(form, " %q %q %q", c.Name, c.Type, []byte(s.assume[c.Name]))
	}
	for _, a := range s.axes {
		form = fmt.Appendf(form, " %d %x", a.size(), a.digest().Bytes())
	}
	for _, f := range s.computed {
		form = fmt.Appendf(form, " expr %d %q", f.column, f.source)
	}
	if s.filter != nil {
		form = fmt.Appendf(form, " where %x", s.filter.digest().Bytes())
	}
	sum := xxh3.Hash128(form).Bytes()
	return "1:" + hex.EncodeToString(sum[:])
}

// Check offers accept every listed value and every value of a file, and enough generated
// ones to show that a field holds them all. It leaves out those that where drops,
// and returns the first error, with its place.
func (s *Sweep) Check(accept func(column int, v value.Value) error) error {
	for at, a := range s.axes {
		var err error
		if s.filter != nil && s.filter.reads(at) {
			err = s.checkKept(at, accept)
		} else {
			err = a.check(accept)
		}
		if err != nil {
			return err
		}
	}
	return s.checkComputed(accept)
}

// Constants returns the parameters as one map, for a driver, which makes the tasks itself.
func (s *Sweep) Constants() (value.Value, error) {
	for i, c := range s.columns {
		if s.formulas[i] == nil && !slices.ContainsFunc(s.cfg.Params, func(p config.Param) bool { return p.Name == c.Name && p.Kind == config.Constant }) {
			return nil, fmt.Errorf("%s: parameter %q is not a constant, and a driver takes only constants; to pass a list, write {value: [1, 2, 3]}", s.places[i], c.Name)
		}
	}
	values, _, err := s.Cursor().At(0)
	if err != nil {
		return nil, err
	}
	out := value.AppendMap(nil, len(values))
	for i, v := range values {
		out = value.AppendValue(value.AppendText(out, s.columns[i].Name), v)
	}
	return out, nil
}

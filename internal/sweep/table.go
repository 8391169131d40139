package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/sweep/table"
	"github.com/farmrun/farmrun/internal/value"
)

func (s *Sweep) addTable() error {
	cfg := s.cfg
	if cfg.Table.IsZero() {
		return nil
	}
	settings := cfg.Table
	name := settings.Source
	if settings.Path != "" {
		name = cfg.Show(settings.Path)
		settings.Path = s.source(settings.Path)
	}
	t, err := table.Open(table.Options{Table: settings, Name: name, Encoding: cfg.Encoding, Types: cfg.Types})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%s: %w", cfg.Place("table"), err)
	} else if err != nil {
		return err
	}
	defer func() { _ = t.Close() }()
	s.notices = append(s.notices, t.Notices...)
	r := s.newRows(name, s.inherited, len(t.Columns), t.Len)
	var guessed []int
	for i, c := range t.Columns {
		if _, err := s.addColumn(c.Name, c.Type, r.place(t.Header)); err != nil {
			return err
		}
		if c.Type.IsNumber() && cfg.Types[c.Name] == value.Unknown {
			guessed = append(guessed, s.inherited+i)
		}
	}
	spelled := make([]bool, len(s.columns))
	err = t.Each(func(line int, cells []value.Value) error {
		for _, i := range guessed {
			spelled[i] = spelled[i] || hasOwnSpelling(cells[i-s.inherited])
		}
		return r.append(line, cells...)
	})
	if err == nil {
		err = r.finish()
	}
	if err != nil {
		return err
	}
	return s.checkSpellings(r, slices.DeleteFunc(guessed, func(i int) bool { return !spelled[i] }))
}

// hasOwnSpelling reports whether a number was typed otherwise than it would be printed.
func hasOwnSpelling(v value.Value) bool {
	var room [9]byte
	if n, ok := v.Int(); ok && v.Kind() == value.KindInt {
		return len(v) != len(value.AppendInt(room[:0], n))
	}
	return len(v) > len(room)
}

// checkSpellings looks for a number that is spelled in two ways within one of the columns.
// A large table is checked a column at a time, to bound the memory.
func (s *Sweep) checkSpellings(r *rows, columns []int) error {
	if len(columns) == 0 {
		return nil
	}
	together := min(len(columns), max(1, (1<<20)/int(r.size())))
	seen := make(spellings, together*int(r.size())*4/3+1)
	var form []byte
	for batch := range slices.Chunk(columns, together) {
		clear(seen)
		err := r.each(func(line int, values []value.Value) (bool, error) {
			for _, column := range batch {
				v := values[column]
				form = v.AppendCanonical(append(form[:0], byte(column), byte(column>>8)))
				if number := xxh3.Hash(form); seen.add(number, xxh3.Hash(v)) {
					if err := s.findSpelling(r, column, line, v); err != nil {
						return false, err
					}
				}
			}
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// spellings is an open hash table of 40 bits of a number's hash and 24 of its spelling's.
type spellings []uint64

// add reports whether the number seems to have been seen before, but never with this spelling.
func (t spellings) add(number, spelling uint64) (other bool) {
	entry := number<<24 | spelling>>40 | 1
	i, _ := bits.Mul64(number, uint64(len(t)))
	for ; t[i] != 0; i = (i + 1) % uint64(len(t)) {
		if t[i] == entry {
			return false
		}
		other = other || t[i]>>24 == entry>>24
	}
	t[i] = entry
	return other
}

// findSpelling returns the error for v, if an earlier row has its number spelled otherwise.
func (s *Sweep) findSpelling(r *rows, column, line int, v value.Value) error {
	return r.each(func(earlier int, values []value.Value) (bool, error) {
		first := values[column]
		if !value.Equal(first, v) {
			return true, nil
		}
		if spelledOtherwise(first, v) {
			return false, twoSpellings(r.place(line), s.columns[column].Name, fmt.Sprintf("%v (line %d)", first, earlier), v.String())
		}
		return false, nil
	})
}

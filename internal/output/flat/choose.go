package flat

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
)

// Choose returns a table of the named columns, and a function that gives a row their cells. Any of the
// bookkeeping may be named, and with o.Meta the rest of it follows. A name is as in JSON Lines.
func Choose(t *store.Table, names []string, o Options) (*store.Table, func(*store.Row) *store.Row, error) {
	l := newLayout(t, Options{Failed: o.Failed, Meta: true})
	known := l.distinctNames()
	var places []int
	for _, name := range names {
		at := slices.Index(known, name)
		switch {
		case at < 0:
			hint := cmp.Or(event.DidYouMean(name, known), "; there are: "+event.List(known, 20, strconv.Quote))
			return nil, nil, fmt.Errorf("--columns: there is no column %q%s", name, hint)
		case slices.Contains(places, at):
			return nil, nil, fmt.Errorf("--columns names %q twice; remove one", name)
		}
		places = append(places, at)
	}
	for at := len(t.Columns); o.Meta && at < len(known); at++ {
		if !slices.Contains(places, at) {
			places = append(places, at)
		}
	}
	if slices.Max(places) < len(t.Columns) {
		l.extras = nil
	}
	chosen := *t
	chosen.Columns = nil
	for _, at := range places {
		c := store.Column{Column: l.columns[at]}
		if at < len(t.Columns) {
			c = t.Columns[at]
		}
		c.Name = known[at]
		chosen.Columns = append(chosen.Columns, c)
	}
	var narrow store.Row
	return &chosen, func(r *store.Row) *store.Row {
		cells := l.cellsOf(r)
		narrow.Cells = narrow.Cells[:0]
		for _, at := range places {
			narrow.Cells = append(narrow.Cells, cells[at])
		}
		return &narrow
	}, nil
}

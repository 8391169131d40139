package sqlstore

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// numbers matches a number. One that says how something ended is a cause of its own, and its
// match, which alone starts with a letter, includes the word before it.
var numbers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i:status|code|signal|errno)[ :=]+[0-9]+|0x[0-9a-fA-F]+|[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?`)
})

func maskNumber(match []byte) []byte {
	if unicode.IsLetter(rune(match[0])) {
		return match
	}
	return []byte{0}
}

// A group keeps no text, so that a million different errors take little memory.
type group struct {
	count  int64
	shape  *shape
	first  int64 // its lowest position
	id     value.ID
	text   uint64 // the hash of its latest error
	varied bool
}

func (s *campaignStore) Causes(ctx context.Context, most int) (causes []event.Cause, err error) {
	err = s.reader.view(ctx, func(v *snapshot) error {
		causes = nil
		groups, err := v.groupFailures(ctx, s.otherSweep(v.state))
		if err != nil {
			return err
		}
		for _, g := range groups[:max(0, min(most, len(groups)))] {
			f := &filter{sql: []string{"_id = $1"}, args: []any{g.id.String()}}
			cause := event.Cause{Count: g.count, Varied: g.varied, ID: g.id.String()}
			err := v.scanRows(ctx, g.shape, f, selection{cells: true}, func(r *store.Row) error {
				cause.Failure, cause.Params = r.Failure, g.shape.describeParams(r)
				return nil
			})
			if err != nil {
				return err
			}
			causes = append(causes, cause)
		}
		return nil
	})
	return causes, err
}

func (v *snapshot) groupFailures(ctx context.Context, sweep store.Sweep) ([]group, error) {
	if v.present[v.Failures] != ours {
		return nil, nil
	}
	groups := map[xxh3.Uint128]group{}
	fields := []Field{metaFields[metaID], metaFields[metaPosition], failureFields[0], failureFields[1]}
	for _, t := range v.Tables {
		s := v.shape(t, true)
		err := v.scanInside(ctx, sweep, s, fields, func(c []Cell) error {
			key := xxh3.Hash128Seed(numbers().ReplaceAllFunc(c[3].Data, maskNumber), xxh3.Hash(c[2].Data))
			g := groups[key]
			text := xxh3.Hash(c[3].Data)
			g.varied = g.varied || g.count > 0 && text != g.text
			g.text = text
			g.count++
			if g.count == 1 || c[1].Int < g.first {
				g.shape, g.first, g.id = s, c[1].Int, value.ID(c[0].Data)
			}
			groups[key] = g
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b group) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.first, b.first))
	}), nil
}

func (v *snapshot) scanInside(ctx context.Context, sweep store.Sweep, s *shape, fields []Field, each func([]Cell) error) error {
	if sweep != nil {
		where, args := s.scope(nil, nil)
		_, err := v.scanPlaced(ctx, sweep, rowSet{s.table, where, args}, false, fields, each)
		return err
	}
	where, args := s.scope([]string{"_position IS NOT NULL"}, nil)
	return v.Scan(ctx, "SELECT "+FieldList(fields)+" FROM "+store.Quote(s.table)+where, args, FieldTypes(fields), each)
}

func (s *shape) describeParams(r *store.Row) string {
	const longest = 200
	var words []string
	for i, cell := range r.Cells {
		if cell.Kind() == value.KindNull {
			continue
		}
		text := cell.String()
		if len(text) > longest {
			text = text[:longest] + "..."
		}
		words = append(words, s.Columns[s.columns[i]].Name+"="+strings.ToValidUTF8(text, ""))
	}
	return strings.Join(words, " ")
}

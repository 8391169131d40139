package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/sweep/portable"
	"github.com/farmrun/farmrun/internal/value"
)

// maxListed is the most points of a grid that are computed ahead, as rows, so that equal ones are found.
const maxListed = 1 << 14

// A grid is an axis of evenly spaced numbers, each computed when it is asked for.
type grid struct {
	n        int64
	number   func(dst []byte, i int64) []byte
	natural  value.Type // of what number appends
	distinct bool       // no two points can round to one number

	param  config.Param
	column int
	to     value.Type // from "types"
}

func (s *Sweep) addGrid(p config.Param, column int) error {
	g := &grid{param: p, column: column, to: s.columns[column].Type, natural: value.Float}
	if p.Kind != config.Range {
		g.setUpSpace()
	} else if err := g.setUpRange(); err != nil {
		return g.fail(err)
	}
	if g.to == value.Unknown {
		s.columns[column].Type = g.natural
	}
	if g.n > maxListed {
		if !g.distinct {
			return g.fail(errors.New("its points are too close together to be told apart; use fewer, or for replicates \"repeat\""))
		}
		s.axes = append(s.axes, g)
		return g.check(func(int, value.Value) error { return nil }) // finds a type that does not suit
	}
	r := s.newRows(p.Place, column, 1, g.n)
	for i := range g.n {
		v, err := literal.Convert(nil, g.number(nil, i), g.to)
		if err == nil {
			err = r.append(0, v)
		}
		if err != nil {
			return g.fail(err)
		}
	}
	return r.finish()
}

func (g *grid) fail(err error) error {
	return fmt.Errorf("%s: parameter %q: %w", g.param.Place, g.param.Name, err)
}

// setUpRange sets up a range. It counts in decimals, so that 0.1 taken three times is 0.3.
func (g *grid) setUpRange() error {
	args := append(slices.Clone(g.param.Values), value.AppendInt(nil, 1))
	first, step := exact(args[0]), exact(args[2])
	span := new(big.Rat).Sub(exact(args[1]), first)
	span.Quo(span, step)
	count := new(big.Int).Quo(span.Num(), span.Denom())
	if !count.IsInt64() || count.Int64() >= maxTasks || span.Sign() < 0 {
		return errors.New("the range must lead from first to last in at most 2^62 steps; change the step")
	}
	g.n = count.Int64() + 1
	last := new(big.Rat).SetInt(count)
	last.Add(first, last.Mul(last, step))

	pointed := func(v value.Value) bool { return strings.Contains(v.String(), ".") }
	if a, d, ok := scaled(first, step, last, 0, math.MaxInt64); ok && !pointed(args[0]) && !pointed(args[2]) {
		g.natural, g.distinct = value.Int, true
		g.number = func(dst []byte, i int64) []byte { return value.AppendInt(dst, a+i*d) }
		return nil
	}
	size := max(math.Abs(args[0].Float()), math.Abs(args[1].Float()))
	g.distinct = math.Abs(args[2].Float()) > 1e-15*size
	for decimals := range 23 {
		// Both sides of this division are exact, so it gives the float nearest to the decimal.
		if a, d, ok := scaled(first, step, last, decimals, 1<<53); ok {
			scale := math.Pow10(decimals)
			g.number = func(dst []byte, i int64) []byte { return value.AppendFloat(dst, float64(a+i*d)/scale) }
			return nil
		}
	}
	a, d := portable.FromRat(first), portable.FromRat(step)
	g.number = func(dst []byte, i int64) []byte {
		return value.AppendFloat(dst, interpolate(a, d, portable.FromInt(i)))
	}
	return nil
}

// scaled returns first and step times 10^decimals, if those are whole and the range stays within limit.
func scaled(first, step, last *big.Rat, decimals int, limit int64) (a, d int64, ok bool) {
	scale := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil))
	var whole [3]int64
	for i, r := range []*big.Rat{first, step, last} {
		r = new(big.Rat).Mul(r, scale)
		if !r.IsInt() || r.Num().CmpAbs(big.NewInt(limit)) > 0 {
			return 0, 0, false
		}
		whole[i] = r.Num().Int64()
	}
	return whole[0], whole[1], true
}

// interpolate returns start + length*t. Where that crosses zero it is zero, not a rounding error.
func interpolate(start, length, t portable.DoubleDouble) float64 {
	if f := start.Add(length.Mul(t)).Hi; math.Abs(f) > 1e-25*math.Abs(start.Hi) {
		return f
	}
	return 0
}

// setUpSpace sets up a linspace or a logspace.
func (g *grid) setUpSpace() {
	first, last := exact(g.param.Values[0]), exact(g.param.Values[1])
	g.n, _ = g.param.Values[2].Int()
	gaps := portable.FromInt(max(g.n-1, 1))
	start, end := portable.FromRat(first), portable.FromRat(last)
	length := portable.FromRat(new(big.Rat).Sub(last, first))
	g.distinct = math.Abs(length.Hi)/gaps.Hi > 2e-14*max(math.Abs(start.Hi), math.Abs(end.Hi))
	point := func(t portable.DoubleDouble) float64 { return interpolate(start, length, t) }
	if g.param.Kind == config.Logspace {
		from := portable.FromRat(first.Abs(first)).Log()
		ratio := portable.FromRat(last.Abs(last)).Log().Sub(from)
		g.distinct = math.Abs(ratio.Hi)/gaps.Hi > 2e-14
		point = func(t portable.DoubleDouble) float64 { return math.Copysign(from.Add(ratio.Mul(t)).Exp(), start.Hi) }
	}
	g.number = func(dst []byte, i int64) []byte {
		switch i {
		case 0:
			return value.AppendFloat(dst, round15(start.Hi))
		case g.n - 1:
			return value.AppendFloat(dst, round15(end.Hi))
		}
		return value.AppendFloat(dst, round15(point(portable.FromInt(i).Div(gaps))))
	}
}

func (g *grid) sets() []int { return []int{g.column} }

func (g *grid) size() int64 { return g.n }

func (g *grid) duplicates(int64) (nth, of int64) { return 0, 1 }
func (g *grid) hasDuplicates() bool              { return false }

func (g *grid) reader() func(int64, []value.Value) error {
	number, converted := make([]byte, 0, 16), make([]byte, 0, 40)
	return func(i int64, values []value.Value) (err error) {
		values[g.column] = g.number(number, i)
		if g.to != value.Unknown {
			values[g.column], err = literal.Convert(converted, values[g.column], g.to)
			if err != nil {
				return g.fail(err)
			}
		}
		return nil
	}
}

func (g *grid) find(values []value.Value, _ int64) (i, of int64) {
	want := values[g.column]
	number, err := literal.Convert(nil, want, value.Float)
	if err != nil {
		return 0, 0
	}
	room := make([]byte, 0, 16)
	direction := compareNumbers(g.number(nil, g.n-1), g.number(room, 0))
	i = int64(sort.Search(int(g.n-1), func(i int) bool { return compareNumbers(g.number(room, int64(i)), number)*direction >= 0 }))
	if got, err := literal.Convert(nil, g.number(room, i), g.to); err != nil || !value.Equal(got, want) {
		return 0, 0
	}
	return i, 1
}

func compareNumbers(a, b value.Value) int {
	m, wholeA := a.Int()
	if n, wholeB := b.Int(); wholeA && wholeB {
		return cmp.Compare(m, n)
	}
	return cmp.Compare(a.Float(), b.Float())
}

// check offers both ends and their neighbours: if those are whole numbers, the step is too.
func (g *grid) check(accept func(int, value.Value) error) error {
	values, read := make([]value.Value, g.column+1), g.reader()
	for _, i := range []int64{0, g.n - 1, 1, 2, g.n - 2, g.n / 2, g.n / 3} {
		if err := read(i, values); err != nil {
			return err
		}
		if err := accept(g.column, values[g.column]); err != nil {
			return fmt.Errorf("%s: %w", g.param.Place, err)
		}
	}
	return nil
}

func (g *grid) digest() xxh3.Uint128 {
	return xxh3.Hash128(append(slices.Concat(g.param.Values...), g.param.Kind...))
}

// exact returns the decimal that a number stands for: one tenth for 0.1.
func exact(v value.Value) *big.Rat {
	text := strconv.FormatFloat(v.Float(), 'e', -1, 64)
	if v.Kind() != value.KindFloat {
		text = string(v.AppendJSON(nil))
	}
	r, _ := new(big.Rat).SetString(text) // config lets only finite numbers through
	return r
}

// round15 rounds to 15 significant digits.
func round15(f float64) float64 {
	var room [32]byte
	f, _ = strconv.ParseFloat(string(strconv.AppendFloat(room[:0], f, 'e', 14, 64)), 64)
	return f
}

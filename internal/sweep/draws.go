package sweep

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/sweep/portable"
	"github.com/farmrun/farmrun/internal/value"
)

// Stored campaigns depend on every bit that this file draws.

// draws is the axis of all the drawn parameters, with an entry for each sample.
type draws struct {
	index
	n      int64
	params []*draw
}

// A draw is one drawn parameter.
type draw struct {
	param  config.Param
	column int
	to     value.Type // from "types"
	stream [16]byte   // from the seed and the name
	strata uint64     // the number of samples under lhs, else 0
	// value maps a fraction of 2^64 to a value; a larger fraction never gives a smaller number.
	value       func(dst []byte, fraction uint64) []byte
	least, most uint64 // of the fractions drawn
}

func (s *Sweep) addDraw(d *draws, p config.Param, column int) error {
	name := binary.BigEndian.AppendUint64([]byte("draw1"), uint64(s.cfg.Seed))
	w := &draw{param: p, column: column, to: s.columns[column].Type, least: math.MaxUint64, stream: xxh3.Hash128(append(name, p.Name...)).Bytes()}
	if s.cfg.Sampling == "lhs" {
		w.strata = uint64(d.n)
	}
	natural := value.Float
	switch p.Kind {
	case config.Choice:
		choices, err := s.listed(p, column)
		if err != nil {
			return err
		}
		w.to, natural = value.Unknown, s.columns[column].Type
		w.value = func(dst []byte, fraction uint64) []byte {
			i, _ := bits.Mul64(fraction, uint64(len(choices)))
			return append(dst, choices[i]...)
		}
	case config.RandInt:
		natural, w.value = value.Int, wholeBetween(p.Values[0], p.Values[1])
	default:
		quantile := quantileOf(p)
		w.value = func(dst []byte, fraction uint64) []byte {
			return value.AppendFloat(dst, quantile(float64((float64(fraction>>12)+0.5)/(1<<52))))
		}
	}
	if w.to == value.Unknown {
		s.columns[column].Type = natural
	}
	d.params, d.columns = append(d.params, w), append(d.columns, column)
	return nil
}

func wholeBetween(a, b value.Value) func([]byte, uint64) []byte {
	low, _ := a.Int()
	high, _ := b.Int()
	span := uint64(high-low) + 1 // 0 stands for 2^64
	return func(dst []byte, fraction uint64) []byte {
		if span != 0 {
			fraction, _ = bits.Mul64(fraction, span)
		}
		return value.AppendInt(dst, low+int64(fraction))
	}
}

func quantileOf(p config.Param) func(u float64) float64 {
	a, b := p.Values[0].Float(), p.Values[1].Float()
	switch p.Kind {
	case config.Normal:
		return func(u float64) float64 { return a + float64(b*portable.NormalQuantile(u)) }
	case config.LogUniform:
		from := portable.DoubleDouble{Hi: a}.Log()
		ratio := portable.DoubleDouble{Hi: b}.Log().Sub(from)
		return func(u float64) float64 {
			return min(max(from.Add(ratio.Mul(portable.DoubleDouble{Hi: u})).Exp(), a), b)
		}
	}
	return func(u float64) float64 { return min(a+float64((b-a)*u), b) }
}

func (w *draw) hash(purpose byte, n uint64) uint64 {
	var b [25]byte
	copy(b[:], w.stream[:])
	b[16] = purpose
	binary.BigEndian.PutUint64(b[17:], n)
	return xxh3.Hash(b[:])
}

// fraction returns the ith sample's place in the distribution, as a fraction of 2^64.
func (w *draw) fraction(i int64) uint64 {
	random := w.hash('u', uint64(i))
	if w.strata == 0 {
		return random
	}
	within, _ := bits.Div64(w.stratum(uint64(i)), random, w.strata)
	return within
}

// stratum shuffles the samples with no table: a Feistel network permutes the numbers below a
// power of four, and is applied again until it lands below the number of samples.
func (w *draw) stratum(i uint64) uint64 {
	half := max(bits.Len64(w.strata-1)+1, 4) / 2
	mask := uint64(1)<<half - 1
	for {
		left, right := i>>half, i&mask
		for round := range byte(8) {
			left, right = right, (left+w.hash(round, right))&mask
		}
		i = left<<half | right
		if i < w.strata {
			return i
		}
	}
}

// A drawBuffer holds one cursor's value of one drawn parameter.
type drawBuffer struct{ drawn, converted []byte }

func (w *draw) at(b *drawBuffer, fraction uint64) (v value.Value, err error) {
	b.drawn = w.value(b.drawn[:0], fraction)
	b.converted, err = literal.Convert(b.converted[:0], b.drawn, w.to)
	if err != nil {
		return nil, fmt.Errorf("%s: parameter %q: %w", w.param.Place, w.param.Name, err)
	}
	return b.converted, nil
}

// buildIndex draws every sample once, to find the equal ones and the extremes.
func (d *draws) buildIndex() error {
	d.reserve(d.n)
	values, buffers := make([]value.Value, slices.Max(d.columns)+1), make([]drawBuffer, len(d.params))
	for i := range d.n {
		for j, w := range d.params {
			fraction := w.fraction(i)
			w.least, w.most = min(w.least, fraction), max(w.most, fraction)
			var err error
			values[w.column], err = w.at(&buffers[j], fraction)
			if err != nil {
				return err
			}
		}
		d.add(values)
	}
	d.sort()
	return nil
}

func (d *draws) reader() func(int64, []value.Value) error {
	buffers := make([]drawBuffer, len(d.params))
	return func(i int64, values []value.Value) (err error) {
		for j, w := range d.params {
			values[w.column], err = w.at(&buffers[j], w.fraction(i))
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (d *draws) check(accept func(int, value.Value) error) error {
	for _, w := range d.params {
		for _, fraction := range w.fractionsToCheck(d.n) {
			v, err := w.at(&drawBuffer{}, fraction)
			if err != nil {
				return err
			}
			if err := accept(w.column, v); err != nil {
				return fmt.Errorf("%s: %w", w.param.Place, err)
			}
		}
	}
	return nil
}

// fractionsToCheck returns those that give every choice, or else the extremes and the first draws.
func (w *draw) fractionsToCheck(samples int64) (fractions []uint64) {
	switch w.param.Kind {
	case config.Choice:
		for i := range w.param.Values {
			middle, _ := bits.Div64(uint64(i), 1<<63, uint64(len(w.param.Values)))
			fractions = append(fractions, middle)
		}
		return fractions
	case config.RandInt:
		return []uint64{0, 1<<64 - 1}
	}
	for i := range min(samples, 16) {
		fractions = append(fractions, w.fraction(i))
	}
	return append(fractions, w.least, w.most)
}

func (d *draws) digest() xxh3.Uint128 {
	var form []byte
	for _, w := range d.params {
		form = fmt.Appendf(form, "%d %s %x %d %x;", w.column, w.param.Kind, w.stream, w.strata, []byte(slices.Concat(w.param.Values...)))
	}
	return xxh3.Hash128(form)
}

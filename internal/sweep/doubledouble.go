package sweep

import (
	"math"
	"math/big"
	"strconv"

	"github.com/farmrun/farmrun/internal/value"
)

// Stored campaigns depend on every bit that this file computes. It uses only operations that
// IEEE 754 defines exactly, since math.Exp and math.Log differ between platforms. Each product
// is wrapped in float64(), which forbids the compiler to fuse it with a sum.

// A doubleDouble is the sum of two floats, good for some 30 digits. hi is the float nearest to it.
type doubleDouble struct{ hi, lo float64 }

var ln2 = doubleDouble{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}

// exact returns the decimal that a number stands for: one tenth for 0.1.
func exact(v value.Value) *big.Rat {
	text := strconv.FormatFloat(v.Float(), 'e', -1, 64)
	if v.Kind() != value.KindFloat {
		text = string(v.AppendJSON(nil))
	}
	r, _ := new(big.Rat).SetString(text) // config lets only finite numbers through
	return r
}

func fromRat(r *big.Rat) doubleDouble {
	hi, _ := r.Float64()
	lo, _ := new(big.Rat).Sub(r, new(big.Rat).SetFloat64(hi)).Float64()
	return doubleDouble{hi, lo}
}

func fromInt(n int64) doubleDouble {
	hi := float64(n)
	return doubleDouble{hi, float64(n - int64(hi))}
}

func sum(a, b float64) doubleDouble {
	s := a + b
	part := s - a
	return doubleDouble{s, (a - (s - part)) + (b - part)}
}

func (a doubleDouble) add(b doubleDouble) doubleDouble {
	s := sum(a.hi, b.hi)
	return sum(s.hi, s.lo+(a.lo+b.lo))
}

func (a doubleDouble) sub(b doubleDouble) doubleDouble { return a.add(doubleDouble{-b.hi, -b.lo}) }

func (a doubleDouble) mul(b doubleDouble) doubleDouble {
	p := float64(a.hi * b.hi)
	return sum(p, math.FMA(a.hi, b.hi, -p)+(float64(a.hi*b.lo)+float64(a.lo*b.hi)))
}

func (a doubleDouble) div(b doubleDouble) doubleDouble {
	q := a.hi / b.hi
	return sum(q, (math.FMA(-q, b.hi, a.hi)+(a.lo-float64(q*b.lo)))/b.hi)
}

// exp returns e to the power a, by a series that is good for 21 digits.
func (a doubleDouble) exp() float64 {
	k := math.Round(a.hi / ln2.hi)
	r := a.sub(ln2.mul(doubleDouble{hi: k}))
	tail := 1.0 // the small terms need no more than a float
	for n := 18.0; n > 6; n-- {
		tail = 1 + float64(tail*r.hi)/n
	}
	series := doubleDouble{hi: tail}
	for n := 6.0; n > 0; n-- {
		series = doubleDouble{hi: 1}.add(series.mul(r).div(doubleDouble{hi: n}))
	}
	return math.Ldexp(series.hi, int(k))
}

// log returns the natural logarithm of a positive number, by the series of atanh.
func (a doubleDouble) log() doubleDouble {
	fraction, k := math.Frexp(a.hi)
	if fraction < math.Sqrt2/2 {
		k--
	}
	m := doubleDouble{math.Ldexp(a.hi, -k), math.Ldexp(a.lo, -k)}
	z := m.sub(doubleDouble{hi: 1}).div(m.add(doubleDouble{hi: 1}))
	square := z.mul(z)
	var series doubleDouble
	for n := 29.0; n > 0; n -= 2 {
		series = series.mul(square).add(doubleDouble{hi: 2}.div(doubleDouble{hi: n}))
	}
	return series.mul(z).add(ln2.mul(doubleDouble{hi: float64(k)}))
}

// round15 rounds to 15 significant digits.
func round15(f float64) float64 {
	var room [32]byte
	f, _ = strconv.ParseFloat(string(strconv.AppendFloat(room[:0], f, 'e', 14, 64)), 64)
	return f
}

// normalQuantile is Acklam's approximation of the inverse of the normal distribution
// function, whose relative error is below 1.2e-9. p is between 0 and 1.
func normalQuantile(p float64) float64 {
	const tail = 0.02425
	if p > 1-tail {
		return -normalQuantile(1 - p)
	}
	if p < tail {
		q := math.Sqrt(-2 * doubleDouble{hi: p}.log().hi)
		return polynomial(q, -7.784894002430293e-03, -3.223964580411365e-01, -2.400758277161838e+00, -2.549732539343734e+00, 4.374664141464968e+00, 2.938163982698783e+00) /
			polynomial(q, 7.784695709041462e-03, 3.224671290700398e-01, 2.445134137142996e+00, 3.754408661907416e+00, 1)
	}
	q := p - 0.5
	r := float64(q * q)
	return float64(q*polynomial(r, -3.969683028665376e+01, 2.209460984245205e+02, -2.759285104469687e+02, 1.383577518672690e+02, -3.066479806614716e+01, 2.506628277459239e+00)) /
		polynomial(r, -5.447609879822406e+01, 1.615858368580409e+02, -1.556989798598866e+02, 6.680131188771972e+01, -1.328068155288572e+01, 1)
}

func polynomial(x float64, coefficients ...float64) (y float64) {
	for _, c := range coefficients {
		y = float64(y*x) + c
	}
	return y
}

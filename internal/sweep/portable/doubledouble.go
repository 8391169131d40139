// Package portable computes functions of floats with the same bits on every platform, which
// math.Exp, math.Log and their kin do not.
//
// Stored campaigns depend on every bit. So it uses only operations that IEEE 754 defines exactly,
// and wraps each product in float64(), which forbids the compiler to fuse it with a sum.
package portable

import (
	"math"
	"math/big"
)

// A DoubleDouble is the sum of two floats, good for some 30 digits. Hi is the float nearest to it.
type DoubleDouble struct{ Hi, Lo float64 }

var ln2 = DoubleDouble{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}

// FromRat returns the nearest DoubleDouble.
func FromRat(r *big.Rat) DoubleDouble {
	hi, _ := r.Float64()
	lo, _ := new(big.Rat).Sub(r, new(big.Rat).SetFloat64(hi)).Float64()
	return DoubleDouble{hi, lo}
}

// FromInt returns n exactly.
func FromInt(n int64) DoubleDouble {
	hi := float64(n)
	return DoubleDouble{hi, float64(n - int64(hi))}
}

func sum(a, b float64) DoubleDouble {
	s := a + b
	part := s - a
	return DoubleDouble{s, (a - (s - part)) + (b - part)}
}

// Add returns a + b.
func (a DoubleDouble) Add(b DoubleDouble) DoubleDouble {
	s := sum(a.Hi, b.Hi)
	return sum(s.Hi, s.Lo+(a.Lo+b.Lo))
}

// Sub returns a - b.
func (a DoubleDouble) Sub(b DoubleDouble) DoubleDouble { return a.Add(DoubleDouble{-b.Hi, -b.Lo}) }

// Mul returns a * b.
func (a DoubleDouble) Mul(b DoubleDouble) DoubleDouble {
	p := float64(a.Hi * b.Hi)
	return sum(p, math.FMA(a.Hi, b.Hi, -p)+(float64(a.Hi*b.Lo)+float64(a.Lo*b.Hi)))
}

// Div returns a / b.
func (a DoubleDouble) Div(b DoubleDouble) DoubleDouble {
	q := a.Hi / b.Hi
	return sum(q, (math.FMA(-q, b.Hi, a.Hi)+(a.Lo-float64(q*b.Lo)))/b.Hi)
}

// Exp returns e to the power a, by a series that is good for 21 digits.
func (a DoubleDouble) Exp() float64 {
	k := math.Round(a.Hi / ln2.Hi)
	r := a.Sub(ln2.Mul(DoubleDouble{Hi: k}))
	tail := 1.0 // the small terms need no more than a float
	for n := 18.0; n > 6; n-- {
		tail = 1 + float64(tail*r.Hi)/n
	}
	series := DoubleDouble{Hi: tail}
	for n := 6.0; n > 0; n-- {
		series = DoubleDouble{Hi: 1}.Add(series.Mul(r).Div(DoubleDouble{Hi: n}))
	}
	return math.Ldexp(series.Hi, int(k))
}

// Log returns the natural logarithm of a positive number, by the series of atanh.
func (a DoubleDouble) Log() DoubleDouble {
	fraction, k := math.Frexp(a.Hi)
	if fraction < math.Sqrt2/2 {
		k--
	}
	m := DoubleDouble{math.Ldexp(a.Hi, -k), math.Ldexp(a.Lo, -k)}
	z := m.Sub(DoubleDouble{Hi: 1}).Div(m.Add(DoubleDouble{Hi: 1}))
	square := z.Mul(z)
	var series DoubleDouble
	for n := 29.0; n > 0; n -= 2 {
		series = series.Mul(square).Add(DoubleDouble{Hi: 2}.Div(DoubleDouble{Hi: n}))
	}
	return series.Mul(z).Add(ln2.Mul(DoubleDouble{Hi: float64(k)}))
}

// NormalQuantile is Acklam's approximation of the inverse of the normal distribution
// function, whose relative error is below 1.2e-9. p is between 0 and 1.
func NormalQuantile(p float64) float64 {
	const tail = 0.02425
	if p > 1-tail {
		return -NormalQuantile(1 - p)
	}
	if p < tail {
		q := math.Sqrt(-2 * DoubleDouble{Hi: p}.Log().Hi)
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

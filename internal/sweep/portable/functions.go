package portable

import "math"

// These take finite numbers, and give NaN outside their domain.

var (
	ln10   = DoubleDouble{0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53}
	halfPi = DoubleDouble{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54}
)

// Exp returns e to the power x.
func Exp(x float64) float64 { return boundedExp(x, DoubleDouble{Hi: x}) }

// boundedExp settles by an estimate of a those powers that no float holds.
func boundedExp(estimate float64, a DoubleDouble) float64 {
	switch {
	case estimate > 800:
		return math.Inf(1)
	case estimate < -800:
		return 0
	}
	return a.Exp()
}

// Log returns the natural logarithm.
func Log(x float64) float64 { return logIn(x, DoubleDouble{Hi: 1}) }

// Log2 returns the binary logarithm.
func Log2(x float64) float64 { return logIn(x, ln2) }

// Log10 returns the decimal logarithm.
func Log10(x float64) float64 { return logIn(x, ln10) }

func logIn(x float64, unit DoubleDouble) float64 {
	if x <= 0 {
		return math.NaN()
	}
	return DoubleDouble{Hi: x}.Log().Div(unit).Hi
}

// Pow returns x to the power y.
func Pow(x, y float64) float64 {
	switch {
	case y == 0:
		return 1
	case y == 2:
		return x * x
	case x == 0 && y > 0:
		return 0
	case x == 0, x < 0 && y != math.Trunc(y):
		return math.NaN()
	case x < 0 && math.Mod(y, 2) != 0:
		return -Pow(-x, y)
	}
	log := DoubleDouble{Hi: math.Abs(x)}.Log()
	return boundedExp(log.Hi*y, log.Mul(DoubleDouble{Hi: y}))
}

// maxAngle bounds the angles that halfPi has enough digits to reduce.
const maxAngle = 1e9

// Sin returns the sine of an angle in radians, up to 1e9.
func Sin(x float64) float64 { return sine(x, 0).Hi }

// Cos returns the cosine, likewise.
func Cos(x float64) float64 { return sine(x, 1).Hi }

// Tan returns the tangent, likewise.
func Tan(x float64) float64 { return sine(x, 0).Div(sine(x, 1)).Hi }

// sine returns the sine of x plus some right angles, by a series around the nearest right angle.
func sine(x float64, rightAngles int64) DoubleDouble {
	if math.Abs(x) > maxAngle {
		return DoubleDouble{Hi: math.NaN()}
	}
	k := DoubleDouble{Hi: math.Round(x / halfPi.Hi)}
	r := DoubleDouble{Hi: x}.Sub(k.Mul(DoubleDouble{Hi: halfPi.Hi})).Sub(k.Mul(DoubleDouble{Hi: halfPi.Lo}))
	quadrant := (int64(k.Hi) + rightAngles) & 3
	factor, last := r, 23.0
	if quadrant%2 == 1 {
		factor, last = DoubleDouble{Hi: 1}, 22.0
	}
	square, series := r.Mul(r), DoubleDouble{Hi: 1}
	for n := last; n > 1; n -= 2 {
		series = DoubleDouble{Hi: 1}.Sub(series.Mul(square).Div(DoubleDouble{Hi: float64(n * (n - 1))}))
	}
	if quadrant >= 2 {
		return DoubleDouble{}.Sub(series.Mul(factor))
	}
	return series.Mul(factor)
}

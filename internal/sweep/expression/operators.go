package expression

import (
	"cmp"
	"fmt"
	"math"

	"github.com/farmrun/farmrun/internal/sweep/portable"
)

var (
	sum        = arithmetic{"+", addInts, func(a, b float64) float64 { return a + b }}
	difference = arithmetic{"-", subtractInts, func(a, b float64) float64 { return a - b }}
	product    = arithmetic{"*", multiplyInts, func(a, b float64) float64 { return a * b }}
	quotient   = arithmetic{"/", nil, func(a, b float64) float64 { return a / b }}
	modulo     = arithmetic{"%", moduloInts, moduloFloats}
	power      = arithmetic{"**", raiseInt, raiseFloat}
)

var operators = map[string]function{
	"+": {apply: add}, "-": {apply: difference.apply}, "*": {apply: product.apply}, "/": {apply: quotient.apply},
	"%": {apply: modulo.apply}, "**": {apply: power.apply}, "^": {apply: power.apply},
	"<": ordering(-1, -1), "<=": ordering(-1, 0), ">": ordering(1, 1), ">=": ordering(0, 1),
}

// An arithmetic is an operator on two numbers.
type arithmetic struct {
	name   string
	ints   func(a, b int) (n int, fits bool) // nil if the result is always a float
	floats func(a, b float64) float64
}

func (o arithmetic) apply(args []any) (any, error) {
	m, wholeA := args[0].(int)
	n, wholeB := args[1].(int)
	needsFloats := o.ints == nil || o.name == "**" && n < 0 || o.name == "%" && n == 0
	if wholeA && wholeB && !needsFloats {
		result, fits := o.ints(m, n)
		if !fits {
			return nil, fmt.Errorf("%d %s %d is outside the whole numbers of 64 bits; make one a float, as in float(n)", m, o.name, n)
		}
		return result, nil
	}
	a, errA := number(args[0])
	b, errB := number(args[1])
	if errA != nil || errB != nil {
		return nil, cmp.Or(errA, errB)
	}
	// A NaN or an infinity from a table goes on through, but none may arise here.
	result := o.floats(a, b)
	if !isFinite(result) && isFinite(a) && isFinite(b) {
		return nil, notFinite("%v %s %v", a, o.name, b)
	}
	return plainFloat(result), nil
}

func add(args []any) (any, error) {
	a, isTextA := args[0].(string)
	b, isTextB := args[1].(string)
	switch {
	case !isTextA || !isTextB:
		return sum.apply(args)
	case len(a)+len(b) > maxSize:
		return nil, errTooLarge
	}
	return a + b, nil
}

func addInts(a, b int) (int, bool) { return a + b, a+b > a == (b > 0) }

func subtractInts(a, b int) (int, bool) { return a - b, a-b < a == (b > 0) }

func multiplyInts(a, b int) (int, bool) {
	return a * b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt)
}

// moduloInts gives the divisor's sign, as Python does.
func moduloInts(a, b int) (int, bool) {
	rest := a % b
	if rest != 0 && rest < 0 != (b < 0) {
		rest += b
	}
	return rest, true
}

func moduloFloats(a, b float64) float64 {
	rest := math.Mod(a, b)
	if rest != 0 && rest < 0 != (b < 0) {
		rest += b
	}
	return rest
}

func raiseInt(base, exponent int) (n int, fits bool) {
	if exponent > 64 { // only 0, 1 and -1 fit, and for those only the parity counts
		exponent = 64 + exponent%2
	}
	n, fits = 1, true
	for i := 0; i < exponent && fits; i++ {
		n, fits = multiplyInts(n, base)
	}
	return n, fits
}

func raiseFloat(a, b float64) float64 {
	if !isFinite(a) || !isFinite(b) {
		return math.Pow(a, b) // 0, 1, an infinity or NaN
	}
	return portable.Pow(a, b)
}

// compare orders two numbers or two texts. NaN is in no order.
func compare(x, y any) (order int, ordered bool, err error) {
	switch x := x.(type) {
	case string:
		if y, ok := y.(string); ok {
			return cmp.Compare(x, y), true, nil
		}
	case int:
		if y, ok := y.(int); ok {
			return cmp.Compare(x, y), true, nil
		}
	}
	a, errA := number(x)
	b, errB := number(y)
	return cmp.Compare(a, b), !math.IsNaN(a) && !math.IsNaN(b), cmp.Or(errA, errB)
}

// ordering returns the operator that holds where compare gives one of these orders.
func ordering(one, other int) function {
	return function{apply: func(args []any) (any, error) {
		order, ordered, err := compare(args[0], args[1])
		return ordered && (order == one || order == other), err
	}}
}

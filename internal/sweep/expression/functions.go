package expression

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/sweep/portable"
	"github.com/farmrun/farmrun/internal/value"
)

// Stored campaigns depend on every bit that this file and operators.go compute.

// A function takes and gives nil, bool, int, float64, string, lists and maps.
type function struct {
	least, most int // arguments
	apply       func(args []any) (any, error)
}

// A callError is a function's own, as opposed to one of the library's.
type callError struct{ error }

func (f function) call(args ...any) (any, error) {
	out, err := f.apply(args)
	if err != nil {
		return nil, callError{err}
	}
	return out, nil
}

var functions = map[string]function{
	"sqrt": ofFloat("sqrt", math.Sqrt), "exp": ofFloat("exp", portable.Exp),
	"log": ofFloat("log", portable.Log), "log2": ofFloat("log2", portable.Log2), "log10": ofFloat("log10", portable.Log10),
	"sin": ofFloat("sin", portable.Sin), "cos": ofFloat("cos", portable.Cos), "tan": ofFloat("tan", portable.Tan),
	"floor": {1, 1, toWhole(math.Floor)}, "ceil": {1, 1, toWhole(math.Ceil)}, "round": {1, 2, round}, "abs": {1, 1, abs},
	"min": {2, maxParts, extreme(-1)}, "max": {2, maxParts, extreme(+1)},
	"int": {1, 1, toInt}, "float": {1, 1, toFloat}, "string": {1, 1, toText},
}

// The rewriter's own functions have names that nobody can type.
const (
	readParam      = "<param>"
	readItem       = "<item>"
	checkCondition = "<condition>"
)

var internals = map[string]function{
	readParam:      {apply: func(args []any) (any, error) { return args[0].(*Evaluator).read(args[1].(int)) }},
	readItem:       {apply: item},
	checkCondition: {apply: condition},
}

// show words a value for a message.
func show(x any) string {
	v, _ := appendValue(nil, x) // what is no value is shown as null
	return fmt.Sprintf("%.40s", value.Value(v).AppendJSON(nil))
}

func number(x any) (float64, error) {
	switch x := x.(type) {
	case int:
		return float64(x), nil
	case float64:
		return x, nil
	case nil:
		return 0, errors.New("null is not a number; give a default, as in (x ?? 0), or test x != null first")
	case string:
		return 0, fmt.Errorf("%s is text, not a number; convert with float(x) or string(x), or set types", show(x))
	}
	return 0, fmt.Errorf("%s is not a number; choose one with CONDITION ? A : B, or with an index", show(x))
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

func notFinite(format string, args ...any) error {
	return fmt.Errorf(format+" has no finite value; drop that point with where, or choose with CONDITION ? A : B", args...)
}

func ofFloat(name string, f func(float64) float64) function {
	return function{1, 1, func(args []any) (any, error) {
		x, err := number(args[0])
		if err != nil {
			return nil, err
		}
		if isFinite(x) {
			if y := f(x); isFinite(y) {
				return y, nil
			}
		}
		return nil, notFinite("%s(%v)", name, x)
	}}
}

func toWhole(f func(float64) float64) func([]any) (any, error) {
	return func(args []any) (any, error) {
		if _, whole := args[0].(int); whole {
			return args[0], nil
		}
		x, err := number(args[0])
		if err == nil && !(x >= -(1<<63) && x < 1<<63) {
			err = fmt.Errorf("%v is outside the whole numbers of 64 bits; leave it a float", x)
		}
		return int(f(x)), err
	}
}

// round gives a tie to the even neighbour, as Python does.
func round(args []any) (any, error) {
	if len(args) == 1 {
		return toWhole(math.RoundToEven)(args)
	}
	x, err := number(args[0])
	digits, ok := args[1].(int)
	if err != nil || !ok || digits < 0 || digits > 400 {
		return nil, cmp.Or(err, fmt.Errorf("round takes from 0 to 400 decimals, not %s", show(args[1])))
	}
	return strconv.ParseFloat(strconv.FormatFloat(x, 'f', digits, 64), 64)
}

func abs(args []any) (any, error) {
	x, err := number(args[0])
	if err != nil || x >= 0 {
		return args[0], err
	}
	return difference.apply([]any{0, args[0]})
}

func extreme(direction int) func([]any) (any, error) {
	return func(args []any) (any, error) {
		best := args[0]
		for _, x := range args[1:] {
			order, ordered, err := compare(x, best)
			if err != nil || !ordered {
				return math.NaN(), err
			}
			if order == direction {
				best = x
			}
		}
		return best, nil
	}
}

// parsed reads text as a number, and leaves anything else as it is.
func parsed(x any) (any, error) {
	text, ok := x.(string)
	if !ok {
		return x, nil
	}
	v, err := literal.Convert(nil, value.AppendText(nil, text), value.Float)
	if err != nil {
		return nil, fmt.Errorf("%s does not spell a number; correct it, or drop that point with where", show(x))
	}
	return fromValue(v), nil
}

func toInt(args []any) (any, error) {
	x, err := parsed(args[0])
	if err != nil {
		return nil, err
	}
	return toWhole(math.Trunc)([]any{x})
}

func toFloat(args []any) (any, error) {
	x, err := parsed(args[0])
	if err != nil {
		return nil, err
	}
	return number(x)
}

func toText(args []any) (any, error) {
	v, err := appendValue(nil, args[0])
	return value.Value(v).String(), err
}

func condition(args []any) (any, error) {
	if _, ok := args[0].(bool); !ok {
		return nil, fmt.Errorf("%s is not true or false; write a comparison, and after not put it in ( )", show(args[0]))
	}
	return args[0], nil
}

// item is list[i] and map.key. A negative index counts from the end, and a missing key is null.
func item(args []any) (any, error) {
	switch from := args[0].(type) {
	case map[string]any:
		key, err := toText(args[1:])
		return from[key.(string)], err
	case []any:
		return listItem(from, args[1])
	case []string:
		return listItem(from, args[1])
	}
	return nil, fmt.Errorf("%s is no list or map, so it has no item %s; to take a part of a text, write name[0:1]", show(args[0]), show(args[1]))
}

func listItem[T any](list []T, index any) (any, error) {
	i, err := number(index)
	if i < 0 {
		i += float64(len(list))
	}
	if err != nil || i != math.Trunc(i) || i < 0 || i >= float64(len(list)) {
		return nil, fmt.Errorf("a list of %d has no item %s; the first is 0, and the last -1", len(list), show(index))
	}
	return list[int(i)], nil
}

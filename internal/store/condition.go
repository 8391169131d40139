package store

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/farmrun/farmrun/internal/value"
)

// A Condition compares a parameter, result field or bookkeeping column, named as the user
// names it, with a value. Op is one of = != < <= > >=.
type Condition struct {
	Column string
	Op     string
	Value  value.Value
}

// operators gives the results of compare that meet each comparison.
var operators = map[string][]int{"=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

// Check refuses an unknown Op.
func (c Condition) Check() error {
	if operators[c.Op] == nil {
		return fmt.Errorf("%q is not a comparison; use one of = != < <= > >=", c.Op)
	}
	return nil
}

// Meets tests a value of the column. Text is compared with text, so Value must be of the column's type.
func (c Condition) Meets(v value.Value) bool {
	if v.Kind() == value.KindNull {
		return c.Op == "=" && c.Value.Kind() == value.KindNull
	}
	order, ordered := compare(v, c.Value)
	if !ordered {
		return (c.Op == "=" || c.Op == "!=") && value.Equal(v, c.Value) == (c.Op == "=")
	}
	return slices.Contains(operators[c.Op], order)
}

func compare(a, b value.Value) (order int, ordered bool) {
	switch ka, kb := a.Kind(), b.Kind(); {
	case ka.IsNumber() && kb.IsNumber():
		x, y := a.Float(), b.Float()
		if math.IsNaN(x) || math.IsNaN(y) {
			return 0, false
		}
		if x != y || math.Abs(x) < 1<<53 {
			return cmp.Compare(x, y), true
		}
		return exact(a).Cmp(exact(b)), true
	case (ka == value.KindText || ka == value.KindBytes) && kb == value.KindText:
		return bytes.Compare(a.Data(), b.Data()), true
	case ka == value.KindTime && kb == ka:
		return a.Time().Compare(b.Time()), true
	}
	return 0, false
}

func exact(v value.Value) *big.Float {
	if n, ok := v.Int(); ok {
		return new(big.Float).SetInt64(n)
	}
	if n, ok := v.Uint(); ok {
		return new(big.Float).SetUint64(n)
	}
	return big.NewFloat(v.Float())
}

// Package expression compiles and evaluates the expressions of a sweep.
//
// expr-lang/expr parses and runs them. In between, rewrite.go lets through only what has no loop
// and reads nothing but parameters, and hands arithmetic to functions.go: the library's wraps
// around in silence and differs between platforms, and these results enter tasks' identities.
package expression

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/farmrun/farmrun/internal/value"
)

const (
	maxParts = 1000    // names, constants, operators and calls in one expression
	maxSize  = 1 << 20 // bytes in a result, or in a text on the way to it
)

var errTooLarge = errors.New("the result is larger than the limit of 1 MiB; put large data in a file and give its path")

// An Expression is safe for concurrent use.
type Expression struct {
	program *vm.Program
	columns []value.Column
	reads   []int
}

// Compile checks an expression over these parameters.
func Compile(source string, columns []value.Column) (*Expression, error) {
	if err := checkComments(source); err != nil {
		return nil, err
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, syntaxError(source, err)
	}
	r := &rewriter{columns: columns, reads: map[int]bool{}}
	tree.Node = r.rewrite(tree.Node)
	if r.err != nil {
		return nil, r.err
	}
	config := conf.CreateNew()
	config.Optimize = false
	for _, table := range []map[string]function{functions, operators, internals} {
		for name, f := range table {
			config.Functions[name] = &builtin.Function{Name: name, Func: f.call}
		}
	}
	program, err := compiler.Compile(tree, config)
	if err != nil {
		return nil, errors.New(firstLine(err.Error()))
	}
	return &Expression{program: program, columns: slices.Clone(columns), reads: slices.Sorted(maps.Keys(r.reads))}, nil
}

func withoutTexts(source string) string {
	return regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`+"`[^`]*`").ReplaceAllString(source, "''")
}

// checkComments refuses Python's n // 2, which the library would read as n.
func checkComments(source string) error {
	if code := withoutTexts(source); strings.Contains(code, "//") || strings.Contains(code, "/*") {
		return errors.New("an expression has neither // nor comments; for a whole quotient, write floor(a / b)")
	}
	return nil
}

func syntaxError(source string, err error) error {
	hint := "see the manual's page on sweeps for the operators"
	switch code := withoutTexts(source); {
	case strings.ContainsAny(code, "“”‘’"):
		hint = "write plain quotes"
	case regexp.MustCompile(`[^=!<>]=[^=]|<>`).MatchString(code):
		hint = "compare with == and !="
	case regexp.MustCompile(`\S\s+if\s`).MatchString(code):
		hint = "write a choice as CONDITION ? A : B"
	case regexp.MustCompile(`\b(AND|OR|NOT|IN)\b`).MatchString(code):
		hint = "write and, or, not and in with small letters"
	case regexp.MustCompile(`\bin\s*\(`).MatchString(code):
		hint = "write a list in square brackets"
	case strings.Contains(code, "{"):
		hint = "write a parameter's name without braces"
	}
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s at character %d of %.80q; %s", firstLine(syntax.Message), syntax.From+1, source, hint)
	}
	return err
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// Reads returns the indexes of the parameters that the expression names, in order.
func (e *Expression) Reads() []int { return e.reads }

// An Evaluator evaluates one expression, in one goroutine.
type Evaluator struct {
	*Expression
	param   func(column int) (value.Value, error)
	machine vm.VM
	result  []byte
}

// Evaluator returns an evaluator that asks param for the parameters that it comes to need.
func (e *Expression) Evaluator(param func(column int) (value.Value, error)) *Evaluator {
	return &Evaluator{Expression: e, param: param}
}

// Evaluate returns a value that is valid until the next call. It passes on param's errors as they are.
func (e *Evaluator) Evaluate() (value.Value, error) {
	out, err := e.machine.Run(e.program, e)
	if failure, ok := errors.AsType[*file.Error](err); ok {
		if own, ok := errors.AsType[callError](failure.Prev); ok {
			return nil, own.error
		}
		return nil, fmt.Errorf("%s; correct the expression, or that point's values", firstLine(failure.Message))
	} else if err != nil {
		return nil, err
	}
	e.result, err = appendValue(e.result[:0], out)
	return e.result, err
}

// read returns a parameter as the library's machine takes it.
func (e *Evaluator) read(column int) (any, error) {
	v, err := e.param(column)
	if e.columns[column].Type == value.Float && v.Kind().IsNumber() {
		return plainFloat(v.Float()), err
	}
	return fromValue(v), err
}

// plainFloat gives all zeros one sign and all NaNs one form, which processors do not.
func plainFloat(f float64) float64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.NaN()
	}
	return f
}

func fromValue(v value.Value) any {
	switch v.Kind() {
	case value.KindNull:
		return nil
	case value.KindBool:
		return v.Bool()
	case value.KindInt:
		n, _ := v.Int()
		return int(n)
	case value.KindUint, value.KindFloat:
		return plainFloat(v.Float())
	case value.KindList:
		items := make([]any, v.Len())
		for i, item := range v.Items() {
			items[i] = fromValue(item)
		}
		return items
	case value.KindMap:
		entries := map[string]any{}
		for key, item := range v.Entries() {
			entries[string(key)] = fromValue(item)
		}
		return entries
	}
	return v.String()
}

func appendValue(dst []byte, x any) ([]byte, error) { return appendNested(dst, x, 0) }

func appendNested(dst []byte, x any, depth int) (_ []byte, err error) {
	const maxDepth = 32 // as in a config
	if depth > maxDepth {
		return nil, fmt.Errorf("the result's lists and maps nest deeper than the limit of %d; flatten them", maxDepth)
	}
	switch x := x.(type) {
	case nil:
		dst = value.AppendNull(dst)
	case bool:
		dst = value.AppendBool(dst, x)
	case int:
		dst = value.AppendInt(dst, int64(x))
	case float64:
		dst = value.AppendFloat(dst, plainFloat(x))
	case string:
		dst = value.AppendText(dst, x)
	case []string:
		dst = value.AppendList(dst, len(x))
		for _, item := range x {
			dst = value.AppendText(dst, item)
		}
	case []any:
		dst = value.AppendList(dst, len(x))
		for i := 0; i < len(x) && err == nil; i++ {
			dst, err = appendNested(dst, x[i], depth+1)
		}
	case map[string]any:
		dst = value.AppendMap(dst, len(x))
		keys := slices.Sorted(maps.Keys(x))
		for i := 0; i < len(keys) && err == nil; i++ {
			dst, err = appendNested(value.AppendText(dst, keys[i]), x[keys[i]], depth+1)
		}
	default:
		err = errors.New("the result is no number, text, list or map; to take a part of a text, write name[0:1]")
	}
	if len(dst) > maxSize {
		return nil, errTooLarge
	}
	return dst, err
}

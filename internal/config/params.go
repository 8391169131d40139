package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// MaxParams is the most parameters in a sweep, a table's columns included.
const MaxParams = 1000

// A Kind is a way to give a parameter its values. All but List are keys in the config.
type Kind string

// The kinds of parameter.
const (
	Constant   Kind = "value"
	List       Kind = "list"
	Range      Kind = "range"
	Linspace   Kind = "linspace"
	Logspace   Kind = "logspace"
	Glob       Kind = "glob"
	Lines      Kind = "lines"
	Expr       Kind = "expr"
	Uniform    Kind = "uniform"
	LogUniform Kind = "loguniform"
	Normal     Kind = "normal"
	RandInt    Kind = "randint"
	Choice     Kind = "choice"
)

// IsDrawn reports whether the kind's values are drawn at random.
func (k Kind) IsDrawn() bool {
	return k == Uniform || k == LogUniform || k == Normal || k == RandInt || k == Choice
}

// A Param is one entry of params.
type Param struct {
	Name   string
	Kind   Kind
	Place  string
	Values []value.Value // the constant, the listed values, or the numbers that define the kind
	Places []string      // of each of Values
	Path   string        // the absolute file of Lines, or the pattern of Glob

	Expression string // of Expr
}

// A generator is a kind that is written as {kind: argument}.
type generator struct {
	kind        Kind
	usage       string
	least, most int // how many numbers it takes, if it takes numbers
}

var generators = []generator{
	{Constant, "[1, 2, 3]", 0, 0},
	{Range, "[first, last] or [first, last, step]", 2, 3},
	{Linspace, "[first, last, count]", 3, 3},
	{Logspace, "[first, last, count]", 3, 3},
	{Glob, `"data/*.txt"`, 0, 0},
	{Lines, "ids.txt", 0, 0},
	{Expr, `"1 / T"`, 0, 0},
	{Uniform, "[low, high]", 2, 2},
	{LogUniform, "[low, high]", 2, 2},
	{Normal, "[mean, standard deviation]", 2, 2},
	{RandInt, "[low, high]", 2, 2},
	{Choice, "[a, b]", 0, 0},
}

// NameProblem says what is wrong with a parameter's name, such as "is empty", or returns "".
func NameProblem(name string) string {
	if strings.HasPrefix(name, "_") {
		return "starts with _, which is reserved"
	}
	return textProblem(name)
}

func readParams(c *Config, key string, n *node) error {
	if len(n.keys) > MaxParams {
		return n.errorf("%d parameters are more than the limit of %d", len(n.keys), MaxParams)
	}
	var errs []error
	err := n.eachEntry(key, "{size: [16, 32]}", func(name string, item *node) error {
		p := Param{Name: name, Place: item.where()}
		if err := c.readParam(&p, item); err != nil && len(errs) < maxErrors {
			errs = append(errs, item.errorf("parameter %s %v", quote(name), err))
		}
		c.Params = append(c.Params, p)
		return nil
	})
	return errors.Join(append(errs, err)...)
}

func (c *Config) readParam(p *Param, n *node) error {
	if problem := NameProblem(p.Name); problem != "" {
		return fmt.Errorf("has a name that %s; rename it", problem)
	}
	switch n.kind {
	case listNode:
		p.Kind = List
		p.add(n.items...)
	case scalarNode:
		if n.isNull() && n.text == "" {
			return errors.New(`has no value; give it one after a colon and a space, or write null or ""`)
		}
		p.Kind = Constant
		p.add(n)
		if !n.quoted && meantAsSweep(n.text) {
			c.Notices = append(c.Notices, fmt.Sprintf("%s: parameter %q is the one text %v; for several values write [1, 2] or {range: [1, 9]}, for a fraction 1.5, and for text use quotes", p.Place, p.Name, n))
		}
	case mapNode:
		return c.readGenerator(p, n)
	}
	return nil
}

// meantAsSweep recognises other tools' ways to write several numbers.
func meantAsSweep(text string) bool {
	onlyNumbers := strings.Trim(text, "0123456789.,-e ()") == "" && strings.ContainsAny(text, "0123456789")
	return onlyNumbers && (strings.Contains(text, ",") || strings.Contains(text, "..")) ||
		strings.Contains(text, "range(") || strings.Contains(text, "space(")
}

func (p *Param) add(nodes ...*node) {
	for _, n := range nodes {
		p.Values, p.Places = append(p.Values, n.value()), append(p.Places, n.where())
	}
}

func (c *Config) readGenerator(p *Param, n *node) error {
	i := slices.IndexFunc(generators, func(g generator) bool { return n.get(string(g.kind)) != nil })
	if i < 0 {
		return unknownGenerator(n)
	}
	g := generators[i]
	usage := fmt.Errorf("must be written {%s: %s}", g.kind, g.usage)
	if len(n.keys) > 1 && g.kind == Expr {
		return fmt.Errorf("%w, with no other key; an expression with a comma needs the quotes", usage)
	}
	if len(n.keys) > 1 {
		return fmt.Errorf("%w, with no other key", usage)
	}
	p.Kind = g.kind
	switch n := n.items[0]; g.kind {
	case Constant:
		p.add(n)
	case Glob, Lines:
		typed, err := n.word("")
		if err != nil {
			return usage
		}
		p.Path = expandHome(typed)
		if g.kind == Lines {
			p.Path = resolve(c.Dir, typed)
		}
	case Expr:
		source, err := n.word("")
		if err != nil {
			return usage
		}
		p.Expression = source
	case Choice:
		if n.kind != listNode || len(n.items) == 0 {
			return usage
		}
		p.add(n.items...)
	default:
		if n.kind != listNode || len(n.items) < g.least || len(n.items) > g.most {
			return usage
		}
		return p.readNumbers(n.items, usage)
	}
	return nil
}

func unknownGenerator(n *node) error {
	var names []string
	for _, g := range generators {
		names = append(names, string(g.kind))
	}
	if len(n.keys) == 1 {
		if n.keys[0] == "values" {
			return errors.New(`has the unknown key "values"; for each value in turn write a plain list, [1, 2, 3]`)
		}
		if hint := event.DidYouMean(n.keys[0], names); hint != "" {
			return fmt.Errorf("has the unknown key %s%s", quote(n.keys[0]), hint)
		}
	}
	return fmt.Errorf("is a map with none of the keys %s; for a constant map write {value: {...}}", joinWithOr(names))
}

func (p *Param) readNumbers(items []*node, usage error) error {
	for _, item := range items {
		v := item.value()
		if f := v.Float(); !v.Kind().IsNumber() || math.IsNaN(f) || math.Abs(f) > 1e300 {
			return fmt.Errorf("%w, in numbers up to 1e300 without quotes or leading zeros; %v is not one", usage, item)
		}
	}
	p.add(items...)
	if problem := p.numbersProblem(); problem != "" {
		return fmt.Errorf("%w: %s", usage, problem)
	}
	return nil
}

func (p *Param) numbersProblem() string {
	a, b := p.Values[0].Float(), p.Values[1].Float()
	switch p.Kind {
	case Range:
		step := 1.0
		if len(p.Values) == 3 {
			step = p.Values[2].Float()
		}
		return stepProblem(a, b, step)
	case Linspace, Logspace:
		if count, ok := p.Values[2].Int(); !ok || count < 1 || count > 1<<53 {
			return "count must be a whole number from 1 to 2^53; for a step, use range"
		}
		if p.Kind == Logspace && (a == 0 || b == 0 || a < 0 != (b < 0)) {
			return "first and last are the values themselves, not exponents, so they have one sign and are not 0, as in [1e-5, 1e-1, 5]"
		}
		return ""
	case Normal:
		if b < 0 {
			return "the standard deviation cannot be negative"
		}
		return ""
	}
	_, wholeA := p.Values[0].Int()
	_, wholeB := p.Values[1].Int()
	switch {
	case p.Kind == RandInt && (!wholeA || !wholeB):
		return "both must be whole numbers of 64 bits; for fractions, use uniform"
	case p.Kind == LogUniform && a <= 0:
		return "both are the values themselves, not exponents, so they must be above 0"
	case a > b:
		return "low is above high; swap them"
	}
	return ""
}

func stepProblem(first, last, step float64) string {
	switch {
	case step == 0:
		return "the step cannot be 0"
	case first > last && step > 0:
		return "to count down, give a negative step, as in [10, 1, -1]"
	case first < last && step < 0:
		return "to count up, give a positive step"
	}
	return ""
}

package expression

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// libraryFunctions are those of the library's own that are exact and take linear time, with the
// least and the most arguments.
var libraryFunctions = map[string][2]int{
	"len": {1, 1}, "lower": {1, 1}, "upper": {1, 1}, "trim": {1, 1}, "trimPrefix": {2, 2}, "trimSuffix": {2, 2}, "split": {2, 2},
}

// A rewriter copies a parsed expression, and refuses every kind of node that it does not know.
type rewriter struct {
	columns []value.Column
	reads   map[int]bool
	parts   int
	err     error // the first
}

func (r *rewriter) refuse(format string, args ...any) ast.Node {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	return &ast.NilNode{}
}

func callNode(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

func (r *rewriter) rewrite(node ast.Node) ast.Node {
	r.parts++ // counted here, since the two halves of a < b < c share b
	if r.parts > maxParts {
		return r.refuse("the expression has more parts than the limit of 1,000; split it into several computed parameters")
	}
	switch n := node.(type) {
	case nil, *ast.NilNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.StringNode:
		return n
	case *ast.IdentifierNode:
		return r.name(n.Value)
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			return callNode(n.Operator, &ast.IntegerNode{}, r.rewrite(n.Node))
		}
		return &ast.UnaryNode{Operator: n.Operator, Node: r.condition(n.Node)}
	case *ast.BinaryNode:
		return r.binary(n)
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Cond: r.condition(n.Cond), Exp1: r.rewrite(n.Exp1), Exp2: r.rewrite(n.Exp2)}
	case *ast.ArrayNode:
		return &ast.ArrayNode{Nodes: r.each(n.Nodes)}
	case *ast.MapNode:
		return &ast.MapNode{Pairs: r.each(n.Pairs)}
	case *ast.PairNode:
		return &ast.PairNode{Key: r.rewrite(n.Key), Value: r.rewrite(n.Value)}
	case *ast.SliceNode:
		return &ast.SliceNode{Node: r.rewrite(n.Node), From: r.rewrite(n.From), To: r.rewrite(n.To)}
	case *ast.MemberNode:
		return r.member(n)
	case *ast.BuiltinNode:
		return r.call(n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return r.call(callee.Value, n.Arguments)
		}
		return r.refuse("there are no methods or modules; call a function by its plain name, as in sqrt(x)")
	}
	return r.refuse("an expression is one formula, with no let, ; or ?. in it; give a part a name as a computed parameter")
}

func (r *rewriter) each(nodes []ast.Node) (out []ast.Node) {
	for _, n := range nodes {
		out = append(out, r.rewrite(n))
	}
	return out
}

func (r *rewriter) column(name string) int {
	return slices.IndexFunc(r.columns, func(c value.Column) bool { return c.Name == name })
}

func (r *rewriter) name(name string) ast.Node {
	switch column := r.column(name); {
	case column >= 0:
		r.reads[column] = true
		return callNode(readParam, &ast.IdentifierNode{Value: "$env"}, &ast.IntegerNode{Value: column})
	case name == "pi":
		return &ast.FloatNode{Value: math.Pi}
	case name == "null":
		return &ast.NilNode{}
	case name == "None":
		return r.refuse("%q is not a parameter; write null", name)
	}
	names := []string{"true", "false", "null"}
	for _, c := range r.columns {
		if strings.HasPrefix(c.Name, name+"-") || strings.HasPrefix(c.Name, name+".") {
			return r.refuse("%q is not a parameter; for %q, write $env[%[2]q]", name, c.Name)
		}
		names = append(names, c.Name)
	}
	if hint := event.DidYouMean(name, names); hint != "" {
		return r.refuse("%q is not a parameter%s", name, hint)
	}
	return r.refuse("%q is not a parameter; if it is text, put it in quotes", name)
}

func (r *rewriter) member(n *ast.MemberNode) ast.Node {
	base, _ := n.Node.(*ast.IdentifierNode)
	key, _ := n.Property.(*ast.StringNode)
	if base != nil && base.Value == "$env" && key != nil {
		return r.name(key.Value)
	}
	return callNode(readItem, r.rewrite(n.Node), r.rewrite(n.Property))
}

func (r *rewriter) condition(n ast.Node) ast.Node { return callNode(checkCondition, r.rewrite(n)) }

func (r *rewriter) binary(n *ast.BinaryNode) ast.Node {
	switch _, isLiteral := n.Right.(*ast.StringNode); n.Operator {
	case "and", "&&", "or", "||":
		return &ast.BinaryNode{Operator: n.Operator, Left: r.condition(n.Left), Right: r.condition(n.Right)}
	case "..":
		return r.refuse("there are no ranges in an expression; compare with both ends, as in 1 <= n <= 5")
	case "matches":
		if !isLiteral {
			return r.refuse("the pattern after matches must be written out, in quotes")
		}
	case "==", "!=":
		r.checkComparable(n.Left, n.Right)
		r.checkComparable(n.Right, n.Left)
	case "in":
		if list, ok := n.Right.(*ast.ArrayNode); ok {
			for _, item := range list.Nodes {
				r.checkComparable(n.Left, item)
			}
		}
	}
	left, right := r.rewrite(n.Left), r.rewrite(n.Right)
	if _, own := operators[n.Operator]; own {
		return callNode(n.Operator, left, right)
	}
	return &ast.BinaryNode{Operator: n.Operator, Left: left, Right: right}
}

// checkComparable refuses a parameter and a constant that can never be equal, as n == 1 where n is [1, 2, auto].
func (r *rewriter) checkComparable(param, constant ast.Node) {
	name, ok := param.(*ast.IdentifierNode)
	if !ok || r.column(name.Value) < 0 {
		return
	}
	t := r.columns[r.column(name.Value)].Type
	var fits bool
	switch constant.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		fits = t.IsNumber()
	case *ast.StringNode:
		fits = t == value.Text
	case *ast.BoolNode:
		fits = t == value.Bool
	default:
		return
	}
	if !fits && t != value.JSON && t != value.Unknown {
		r.refuse("%q is of type %s, so it never equals %v; text is written in quotes, and numbers, true and false without", name.Value, t, constant)
	}
}

func (r *rewriter) call(name string, arguments []ast.Node) ast.Node {
	counts, isLibrary := libraryFunctions[name]
	f, isOwn := functions[name]
	if isOwn {
		counts = [2]int{f.least, f.most}
	}
	switch {
	case !isLibrary && !isOwn:
		names := slices.Concat(slices.Sorted(maps.Keys(functions)), slices.Sorted(maps.Keys(libraryFunctions)))
		return r.refuse("there is no function %q; there are %s", name, strings.Join(names, ", "))
	case len(arguments) < counts[0]:
		return r.refuse("%s takes at least %s", name, event.Count(counts[0], "argument"))
	case len(arguments) > counts[1]:
		return r.refuse("%s takes at most %s", name, event.Count(counts[1], "argument"))
	case isOwn:
		return callNode(name, r.each(arguments)...)
	}
	return &ast.BuiltinNode{Name: name, Arguments: r.each(arguments)}
}

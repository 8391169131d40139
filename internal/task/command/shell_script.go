package command

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// No value ever becomes part of a script. The shell gets the values as arguments, moves them to
// variables, and expands those, and it does not parse what it has expanded. All that depends
// on a placeholder's place is how to write the expansion so that it is not split or globbed.
const variablePrefix = "_farm_"

func variable(i int) string { return "${" + variablePrefix + strconv.Itoa(i) + "}" }

// A quoting is the way that the shell reads the text around a placeholder.
type quoting uint8

const (
	unknown quoting = iota
	bare
	doubleQuoted // also a here-document, and arithmetic
	singleQuoted
	dollarQuoted
	quotedHereDoc
	comment
)

type place struct {
	quoting    quoting
	arithmetic bool
	backquoted bool
	argument   bool // it is all of one of a program's arguments
}

// A parsedLine is a line with a variable for each placeholder, parsed to find where each stands.
type parsedLine struct {
	line     template
	text     string
	spans    [][2]int // of each placeholder's variable in text
	file     *syntax.File
	places   []place
	hereDocs []*syntax.Redirect // quoted ones that hold a placeholder
}

func parseLine(line template) (*parsedLine, error) {
	d := &parsedLine{line: line, places: make([]place, len(line.placeholders))}
	var b strings.Builder
	for i, text := range line.texts {
		b.WriteString(text)
		if i == len(line.placeholders) {
			break
		}
		start := b.Len()
		if strings.HasSuffix(text, `\`) {
			b.WriteByte('%') // takes the escape, so that the variable is still seen
		}
		b.WriteString(variable(i))
		d.spans = append(d.spans, [2]int{start, b.Len()})
	}
	d.text = b.String()
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(d.text), "")
	if err != nil {
		return nil, err
	}
	d.file = file
	if len(line.placeholders) > 0 {
		d.locate()
		d.markCode()
	}
	return d, nil
}

// locate finds how the shell reads the text around each placeholder.
func (d *parsedLine) locate() {
	var path []syntax.Node
	syntax.Walk(d.file, func(n syntax.Node) bool {
		if n == nil {
			path = path[:len(path)-1]
			return true
		}
		path = append(path, n)
		switch n := n.(type) {
		case *syntax.ParamExp:
			if i, ok := d.placeholderIndex(n); ok {
				d.places[i] = placeOf(path)
				d.places[i].argument = isArgument(path)
			}
		case *syntax.SglQuoted:
			if n.Dollar {
				d.mark(n.Value, dollarQuoted, path)
			} else {
				d.mark(n.Value, singleQuoted, path)
			}
		case *syntax.Comment:
			d.mark(n.Text, comment, path)
		case *syntax.Redirect:
			quoted := n.Word.Lit() == "" || strings.Contains(n.Word.Lit(), `\`)
			if n.Hdoc != nil && quoted && d.holdsPlaceholder(n.Hdoc.Lit()) {
				d.mark(n.Hdoc.Lit(), quotedHereDoc, path)
				d.hereDocs = append(d.hereDocs, n)
			}
		}
		return true
	})
}

// placeholderIndex returns the number of the placeholder that n stands for.
func (d *parsedLine) placeholderIndex(n *syntax.ParamExp) (int, bool) {
	if n.Param == nil {
		return 0, false
	}
	digits, ok := strings.CutPrefix(n.Param.Value, variablePrefix)
	i, err := strconv.Atoi(digits)
	return i, ok && err == nil && i >= 0 && i < len(d.places)
}

// cutPlaceholder splits text that the parser took literally at its first placeholder.
func (d *parsedLine) cutPlaceholder(text string) (before string, index int, after string, found bool) {
	before, rest, _ := strings.Cut(text, "${"+variablePrefix)
	digits, after, _ := strings.Cut(rest, "}")
	index, err := strconv.Atoi(digits)
	if err != nil || index < 0 || index >= len(d.places) {
		return text, 0, "", false
	}
	return before, index, after, true
}

func (d *parsedLine) holdsPlaceholder(text string) bool {
	_, _, _, found := d.cutPlaceholder(text)
	return found
}

// mark sets the quoting of the placeholders in text that the parser took literally.
func (d *parsedLine) mark(text string, q quoting, path []syntax.Node) {
	for {
		_, i, rest, ok := d.cutPlaceholder(text)
		if !ok {
			return
		}
		d.places[i] = placeOf(path)
		d.places[i].quoting = q
		text = rest
	}
}

// placeOf reads the path from the root to a node. A command substitution starts afresh.
func placeOf(path []syntax.Node) place {
	p := place{quoting: bare}
	for i, n := range path[:len(path)-1] {
		child := path[i+1]
		switch n := n.(type) {
		case *syntax.CmdSubst:
			p = place{quoting: bare, backquoted: p.backquoted || n.Backquotes}
		case *syntax.ProcSubst:
			p = place{quoting: bare, backquoted: p.backquoted}
		case *syntax.DblQuoted:
			p.quoting = doubleQuoted
		case *syntax.Redirect:
			if child == n.Hdoc {
				p.quoting = doubleQuoted
			}
		case *syntax.ParamExp:
			p.quoting = bare // even inside quotes, ${a%b} reads b as a pattern
		}
		p.arithmetic = p.arithmetic || evaluates(n, child)
	}
	if p.arithmetic {
		p.quoting = doubleQuoted
	}
	return p
}

// evaluates reports whether the shell reads this child of n as arithmetic, in which bash
// would run the commands in a text such as a[$(...)].
func evaluates(n, child syntax.Node) bool {
	switch n := n.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		return true
	case *syntax.ParamExp:
		return child == n.Index || n.Slice != nil
	case *syntax.Assign:
		return child == n.Index
	case *syntax.ArrayElem:
		return child == n.Index
	case *syntax.UnaryTest:
		return n.Op == syntax.TsVarSet
	case *syntax.BinaryTest:
		return slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, n.Op.String())
	case *syntax.DeclClause:
		return slices.ContainsFunc(n.Args, func(a *syntax.Assign) bool {
			return a.Naked && a.Value != nil && strings.HasPrefix(a.Value.Lit(), "-") && strings.Contains(a.Value.Lit(), "i")
		})
	}
	return false
}

// An edit replaces text[from:to].
type edit struct {
	from, to int
	text     string
}

// script returns the text for the shell, and the placeholders that are its arguments. It makes
// the given insertions too.
func (d *parsedLine) script(insertions []edit) (string, []placeholder, error) {
	var edits []edit
	var placeholders []placeholder
	var b strings.Builder
	arguments := 0
	for i, p := range d.line.placeholders {
		text, err := d.expansion(i)
		if err != nil {
			return "", nil, err
		}
		edits = append(edits, edit{d.spans[i][0], d.spans[i][1], text})
		if text != p.typed {
			p.integer = d.places[i].arithmetic
			placeholders = append(placeholders, p)
			for _, name := range p.variables(i) {
				arguments++
				fmt.Fprintf(&b, "%s=${%d} ", name, arguments)
			}
		} else if d.places[i].quoting == comment {
			edits[i].text = "" // a name may hold anything, even the end of a line
		}
	}
	if len(placeholders) > 0 {
		b.WriteString("; set --; ")
	}
	for _, r := range d.hereDocs {
		more, err := d.unquote(r)
		if err != nil {
			return "", nil, err
		}
		edits = append(edits, more...)
	}
	edits = slices.Concat(insertions, edits)
	slices.SortStableFunc(edits, func(a, b edit) int { return a.from - b.from })
	at := 0
	for _, e := range edits {
		if e.from < at {
			return "", nil, errHereDoc
		}
		b.WriteString(d.text[at:e.from] + e.text)
		at = e.to
	}
	return b.String() + d.text[at:], placeholders, nil
}

// expansion returns what stands in the script for the ith placeholder.
func (d *parsedLine) expansion(i int) (string, error) {
	p, typed, v := d.places[i], d.line.placeholders[i].typed, variable(i)
	before := d.line.texts[i]
	backslashes := len(before) - len(strings.TrimRight(before, `\`))
	pad := strings.Repeat(`\`, backslashes%2) // keeps a lone backslash from escaping the expansion
	switch {
	case p.quoting == unknown:
		return "", fmt.Errorf("%s cannot stand where it does in the command; set a shell variable to it first", typed)
	case p.quoting == comment:
		return typed, nil
	case p.backquoted && (backslashes > 0 || p.quoting == quotedHereDoc):
		return "", fmt.Errorf("%s cannot be quoted inside these backquotes; write $(...) for them", typed)
	case p.quoting == bare && pad != "":
		return typed, nil
	case d.line.placeholders[i].flag != "":
		return d.flagExpansion(i)
	case p.quoting == bare && inSequence(before, d.line.texts[i+1]):
		return "", fmt.Errorf("%s cannot be an end of {a..b}; write $(seq a b)", typed)
	case p.quoting == singleQuoted:
		return `'"` + v + `"'`, nil
	case p.quoting == dollarQuoted:
		return pad + `'"` + v + `"$'`, nil
	case p.quoting == quotedHereDoc:
		return v, nil
	case p.backquoted && !p.arithmetic:
		// Shells disagree on whether \" is a quote here, and this is right either way.
		return strings.TrimSuffix(v, "}") + `+"` + v + `"}`, nil
	case p.quoting == bare:
		return `"` + v + `"`, nil
	}
	return pad + v, nil
}

// inSequence sees {1..{n}}, which bash expands before any variable.
func inSequence(before, after string) bool {
	return strings.HasSuffix(before, "{") && strings.HasPrefix(after, "..") ||
		strings.HasSuffix(before, "..") && regexp.MustCompile(`\{(-?\w+\.\.)+$`).MatchString(before)
}

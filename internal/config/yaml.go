package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on a config. The last two count each alias as all that it stands for.
const (
	maxFileSize = 1 << 20
	maxNesting  = 32
	maxNodes    = 1_000_000
	maxText     = 16 << 20
)

// A parser turns the YAML of the file, or of one flag or variable, into nodes.
type parser struct {
	source      string
	isFile      bool
	nodes, text int
}

func (p *parser) at(line int) *node {
	if !p.isFile {
		line = 0
	}
	return &node{source: p.source, line: line}
}

func (p *parser) parse(text []byte) (*node, error) {
	text = joinSurrogates(text)
	root := p.at(1)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, p.explain(err, text)
		}
		n, err := p.convert(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case root.isNull():
			root = n
		case !n.isNull():
			return nil, n.errorf("a second YAML document starts here; only one is read, so remove the --- or split the file")
		}
	}
}

func (p *parser) convert(y *yaml.Node, depth int) (*node, error) {
	n := p.at(y.Line)
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	p.nodes, p.text = p.nodes+1, p.text+len(y.Value)
	switch {
	case depth > maxNesting:
		return nil, n.errorf("lists and maps nest deeper than the limit of %d, or an alias contains itself", maxNesting)
	case p.nodes > maxNodes || p.text > maxText:
		return nil, n.errorf("aliases expand past the limit of 1,000,000 values or 16 MiB; put long lists in a CSV or JSON table")
	case y.Style&yaml.TaggedStyle != 0 && !strings.Contains(" !!str !!int !!float !!bool !!null !!seq !!map ", " "+y.Tag+" "):
		return nil, n.errorf("YAML tags are not supported; put text that starts with ! in quotes")
	case y.Kind == yaml.MappingNode:
		return n, p.fillMap(n, y, depth)
	case y.Kind == yaml.ScalarNode:
		n.text = y.Value
		n.quoted = y.Style != 0 && y.Tag == "!!str"
		return n, nil
	}
	n.kind = listNode
	for _, child := range y.Content {
		item, err := p.convert(child, depth+1)
		if err != nil {
			return nil, err
		}
		n.items = append(n.items, item)
	}
	return n, nil
}

// fillMap keeps merged keys where the merge stands, since the order of params matters.
func (p *parser) fillMap(n *node, y *yaml.Node, depth int) error {
	n.kind = mapNode
	index, written := map[string]int{}, map[string]int{}
	add := func(key string, item *node, replace bool) {
		if i, ok := index[key]; !ok {
			index[key] = len(n.keys)
			n.keys, n.items = append(n.keys, key), append(n.items, item)
		} else if replace {
			n.items[i] = item
		}
	}
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, err := p.convert(y.Content[i], depth+1)
		if err != nil {
			return err
		}
		item, err := p.convert(y.Content[i+1], depth+1)
		if err != nil {
			return err
		}
		if key.kind != scalarNode {
			return key.errorf("a key must be text, not %v; put text that starts with { or [ in quotes", key)
		}
		if y.Content[i].Tag == "!!merge" {
			if err := merge(item, add); err != nil {
				return err
			}
			continue
		}
		if line, ok := written[key.text]; ok {
			return key.errorf("%v is given twice, first on line %d; remove one", key, line)
		}
		written[key.text] = y.Content[i].Line
		item.line = key.line
		add(key.text, item, true)
	}
	return nil
}

func merge(from *node, add func(key string, item *node, replace bool)) error {
	sources := []*node{from}
	if from.kind == listNode {
		sources = from.items
	}
	for _, source := range sources {
		if source.kind != mapNode {
			return source.errorf("<< merges maps, not %v", source)
		}
		for i, key := range source.keys {
			add(key, source.items[i], false)
		}
	}
	return nil
}

// explain places the library's error and adds the likely remedy. It never shows the line,
// which may hold a password.
func (p *parser) explain(err error, text []byte) error {
	problem, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if rest, ok := strings.CutPrefix(problem, "line "); ok {
		number, after, _ := strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		problem = after
	}
	line = firstBadLine(text, problem, line)
	typed := ""
	if lines := strings.Split(string(text), "\n"); line >= 1 && line <= len(lines) {
		typed = lines[line-1]
	}
	if strings.HasPrefix(problem, "unknown anchor") {
		problem = "an alias (*) names no anchor (&)" // the name may be the start of a password
	}
	return p.at(line).errorf("not valid YAML: %s; %s", problem, remedy(problem, typed))
}

// firstBadLine finds the line that brings the problem on. The library often gives the line
// on which the enclosing map starts, or none.
func firstBadLine(text []byte, problem string, from int) int {
	const budget = 4 * maxFileSize
	line, end, spent := 0, 0, 0
	for typed := range bytes.Lines(text) {
		line++
		end += len(typed)
		if line < from || spent >= budget {
			continue
		}
		spent += end
		var document yaml.Node
		if err := yaml.Unmarshal(text[:end], &document); err != nil && strings.HasSuffix(err.Error(), problem) {
			return line
		}
	}
	return from
}

// remedy picks a hint by the library's wording, since its syntax errors have neither types nor
// fields. Nothing but the hint depends on that wording.
func remedy(problem, line string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	_, typed, _ := strings.Cut(line, ": ")
	typed = strings.TrimSpace(typed)
	switch {
	case strings.Contains(indent, "\t"):
		return "indent with spaces, not tabs"
	case strings.Contains(problem, "max depth"):
		return fmt.Sprintf("lists and maps may nest %d deep", maxNesting)
	case strings.Contains(problem, "escape") || strings.Contains(problem, "hexdecimal"):
		return "put text with backslashes in single quotes"
	case strings.Contains(problem, "expected ','"):
		return "close each [ and {, and put items that hold brackets or braces in quotes"
	case strings.Contains(problem, "expected ':'"):
		return "write key: value, with a space after the colon"
	case strings.Contains(problem, "end of stream"):
		return "close the quotes"
	case strings.Contains(line, " = ") && typed == "":
		return "write key: value, not key = value"
	case strings.Contains(typed, ": ") || strings.IndexAny(typed, "{[*&%@`\"'") == 0:
		return "put the whole value in single quotes, or on the next line after a |"
	}
	return "check the indentation, and that a space follows each colon"
}

// plainIndents replaces the no-break spaces that pasting from a page leaves in indentation
// and after keys, where YAML would silently take them for part of a name.
func plainIndents(text string) []byte {
	const noBreak = "\u00a0"
	var out []byte
	for line := range strings.Lines(text) {
		rest := strings.TrimLeft(line, " -"+noBreak)
		out = append(out, strings.ReplaceAll(line[:len(line)-len(rest)], noBreak, " ")...)
		if key, after, ok := strings.Cut(rest, ":"+noBreak); ok && !strings.ContainsAny(key, ":\"'") {
			rest = key + ": " + after
		}
		out = append(out, rest...)
	}
	return out
}

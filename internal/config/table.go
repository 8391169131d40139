package config

import (
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

// A Table is parameter rows, in a file or in the config. Every setting that is zero is detected.
type Table struct {
	Path      string
	Rows      []Row  // in place of Path
	Source    string // the config, flag or variable that has Rows
	Format    string // csv, json, yaml or parquet
	Delimiter byte
	Decimal   byte
	Header    int      // the header's line
	Columns   []string // names for a file with no header, or in place of those on the line Header
	Comments  Comments
}

// IsZero reports whether there is no table.
func (t Table) IsZero() bool { return t.Path == "" && t.Rows == nil }

func readTable(c *Config, key string, n *node) (err error) {
	const example = "such as [{T: 1.5, n: 10}, {T: 2, n: 20}]"
	switch {
	case n.kind == scalarNode:
		return path(func(c *Config) *string { return &c.Table.Path }).read(c, key, n)
	case n.kind == mapNode, len(n.items) == 0:
		return n.errorf("%s must be a file, or a list with a map for each row, %s", key, example)
	}
	c.Table.Source = n.source
	c.Table.Rows, err = n.rows("in a list " + example)
	return err
}

func tableSchema() object {
	return object{"type": []string{"string", "array"}, "minLength": 1, "minItems": 1, "items": object{"type": "object"}}
}

// Comments says what becomes of a table's rows that start with #.
type Comments uint8

// What table_comments can say.
const (
	CommentsUnset Comments = iota
	CommentsSkipped
	CommentsRead
)

func readTableComments(c *Config, key string, n *node) error {
	skipped, err := n.boolean(key)
	if err != nil {
		return err
	}
	c.Table.Comments = CommentsRead
	if skipped {
		c.Table.Comments = CommentsSkipped
	}
	return nil
}

func readTableColumns(c *Config, key string, n *node) error {
	if n.kind != listNode || len(n.items) == 0 {
		return n.errorf("%s must be a list with a name for each column, such as [T, n]", key)
	}
	for _, item := range n.items {
		name, err := item.word("a name in " + key)
		if err != nil {
			return err
		}
		if problem := NameProblem(name); problem != "" {
			return item.errorf("the name %v in %s %s; choose another", item, key, problem)
		}
		if slices.Contains(c.Table.Columns, name) {
			return item.errorf("%s has %v twice; rename one", key, item)
		}
		c.Table.Columns = append(c.Table.Columns, name)
	}
	return nil
}

// A Row is one map of a YAML list, and the line on which it starts.
type Row struct {
	Line  int
	Value value.Value
}

// ParseRows reads a YAML list of maps, whose values mean what they would in a config.
// Messages call the file by the given name.
func ParseRows(name, text string) ([]Row, error) {
	const example = `such as "- {T: 1.5, n: 10}"; if the file is not YAML, set table_format: csv`
	root, err := (&parser{source: name, isFile: true}).parse(plainIndents(text))
	if err != nil {
		return nil, err
	}
	if root.kind != listNode && !root.isNull() {
		return nil, root.errorf("a YAML table must be a list with a map for each row, %s", example)
	}
	return root.rows(example)
}

func (n *node) rows(example string) (rows []Row, err error) {
	for _, item := range n.items {
		if item.kind != mapNode {
			return nil, item.errorf("this row is %v, but must be a map %s", item, example)
		}
		for i, key := range item.keys {
			if cell := item.items[i]; cell.isNull() && cell.text == "" && strings.ContainsAny(key, ":=") {
				return nil, cell.errorf("the key %s has no value; write key: value, with a space after the colon", quote(key))
			}
		}
		rows = append(rows, Row{item.line, item.value()})
	}
	return rows, nil
}

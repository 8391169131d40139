// Package table reads parameter rows (CSV with any delimiter, JSON, JSON Lines, YAML, Parquet or the
// config's own) as people save them, and gives each column a type. Where a file can be read in two
// ways it does not guess, but names the setting that decides.
package table

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// Options say what to read, and settle what would otherwise be detected.
type Options struct {
	config.Table
	Name     string // what messages call the file; its path by default. For Rows, the config or the flag.
	Encoding string
	Types    map[string]value.Type // may name parameters that are not columns
}

// A Table is an open file of rows. It holds none of them in memory.
type Table struct {
	Columns []value.Column
	Len     int64 // at least 1
	Header  int   // the line that names the columns; in JSON, that of the first row
	Notices []string

	options Options
	name    string
	file    *file.Text // nil for rows in the config
	each    func(Visitor) error
}

// A Visitor receives a row and the line on which it starts: in Parquet its number, and in a flag 0.
// The cells are valid until it returns.
type Visitor = func(line int, cells []value.Value) error

// Open reads the whole file once, to check it and to find its columns' types.
func Open(o Options) (*Table, error) {
	if o.Rows != nil {
		t := &Table{options: o, name: o.Name}
		return t, t.openRows(o.Rows)
	}
	if o.Format == "" && isParquet(o.Path) {
		o.Format = "parquet"
	}
	f, err := file.OpenText(o.Path, file.TextOptions{Name: o.Name, Encoding: o.Encoding, Binary: o.Format == "parquet"})
	if err != nil {
		return nil, err
	}
	t := &Table{options: o, name: f.Name, file: f}
	switch format := t.format(); {
	case format == "csv":
		err = t.openCSV()
	case o.Columns != nil:
		err = fmt.Errorf("%s is read as %s, whose rows name their own columns; remove table_columns, or set table_format: csv", f.Name, strings.ToUpper(format))
	case format == "json":
		err = t.openObjects(t.eachJSON)
	case format == "parquet":
		err = t.openParquet()
	default:
		err = t.openYAML()
	}
	if err == nil && t.Len == 0 {
		err = fmt.Errorf("%s has no rows, so there would be no task; give it a header and a row for each case, or if it has no header set table_columns", f.Name)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return t, nil
}

// Each reads the rows, with every cell in its column's type or null.
func (t *Table) Each(visit Visitor) error {
	err := t.each(visit)
	if t.file == nil {
		return err
	}
	if changed := t.file.Unchanged(); changed != nil {
		return changed
	}
	return err
}

// Close releases the file.
func (t *Table) Close() error {
	if t.file == nil {
		return nil
	}
	return t.file.Close()
}

func (t *Table) format() string {
	if t.options.Format != "" {
		return t.options.Format
	}
	head, _ := io.ReadAll(io.LimitReader(t.file.Reader(), 1024)) // the next read meets the same error
	start := strings.Join(strings.Fields(string(head)), "")
	switch extension := strings.ToLower(filepath.Ext(t.options.Path)); {
	case extension == ".json", extension == ".jsonl", extension == ".ndjson", strings.HasPrefix(start, `{"`), strings.HasPrefix(start, `[{"`):
		return "json"
	case extension == ".yaml", extension == ".yml", strings.HasPrefix(start, "[{"), regexp.MustCompile(yamlStart).Match(head):
		return "yaml"
	}
	return "csv"
}

// yamlStart matches the first item of a list of maps, after any comments.
const yamlStart = `^(\s*(#.*|---)\n)*\s*-\s+(\{|[^\s,;]+:\s)`

func (t *Table) errorf(line int, format string, args ...any) error {
	if line == 0 {
		return fmt.Errorf("%s: %w", t.name, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("%s:%d: %w", t.name, line, fmt.Errorf(format, args...))
}

func (t *Table) notef(line int, format string, args ...any) {
	t.Notices = append(t.Notices, t.errorf(line, format, args...).Error())
}

func (t *Table) checkName(line int, name string) error {
	if problem := config.NameProblem(name); problem != "" {
		return t.errorf(line, "the column name %.60q %s; rename the column", name, problem)
	}
	return nil
}

func (t *Table) tooWide(line int) error {
	return t.errorf(line, "there are more columns than the limit of %d; put the data in a file for each case, and give its path", config.MaxParams)
}

func (t *Table) tooLong(line int) error {
	return t.errorf(line, "the row that starts here is longer than the limit of 1 MiB; look for a quote that is not closed, or put large data in a file and give its path")
}

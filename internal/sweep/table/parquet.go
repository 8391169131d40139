package table

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// pandasIndex is the column in which pandas keeps an index that has no name.
const pandasIndex = "__index_level_0__"

// isParquet knows a file by its extension or its first bytes. A header may start with PAR1 too,
// but goes on with text, where Parquet has the byte that starts a page's header.
func isParquet(path string) bool {
	if extension := strings.ToLower(filepath.Ext(path)); extension == ".parquet" || extension == ".pq" {
		return true
	}
	f, err := file.OpenText(path, file.TextOptions{Binary: true})
	if err != nil {
		return false // the next attempt reports it
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f.Raw(), 5))
	return string(head) == "PAR1\x15"
}

func (t *Table) openParquet() error {
	var f *parquet.File
	err := t.callParquet(func() (err error) {
		f, err = parquet.OpenFile(t.file.Raw(), t.file.Raw().Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		return err
	})
	if err != nil {
		return err
	}
	columns := slices.DeleteFunc(slices.Clone(f.Root().Columns()), func(c *parquet.Column) bool {
		return c.Name() == pandasIndex && c.Leaf() && c.Type().Kind() == parquet.Int64
	})
	if len(columns) < len(f.Root().Columns()) {
		t.notef(0, "the column %s, which has pandas' row numbers, is skipped", pandasIndex)
	}
	if f.NumRows() == 0 || len(columns) == 0 {
		return t.errorf(0, "the table is empty, so there would be no task; give it a row for each case")
	}
	return t.openObjects(func(visit objectVisitor) error {
		r := &parquetReader{Table: t, columns: columns}
		for _, group := range f.RowGroups() {
			if err := r.eachRow(group, visit); err != nil {
				return err
			}
		}
		if int64(r.number) != f.NumRows() {
			return t.damagedParquet(fmt.Errorf("it has %d of its %d rows", r.number, f.NumRows()))
		}
		return nil
	})
}

// callParquet reports the library's error, or its panic, which a damaged file can cause.
func (t *Table) callParquet(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = t.damagedParquet(fmt.Errorf("%v", cause))
		}
	}()
	if err := call(); err != nil {
		return t.damagedParquet(err)
	}
	return nil
}

func (t *Table) damagedParquet(cause error) error {
	return t.errorf(0, "cannot be read as Parquet (%.200q); write or copy it again, or if it is text set table_format", cause)
}

// A parquetReader makes a map of each row. Parquet keeps only the leaves of nested values, each
// with two levels: how many of the fields above it are present, and which of them it repeats.
type parquetReader struct {
	*Table
	columns []*parquet.Column
	number  int               // of the row, from 1
	leaves  [][]parquet.Value // by leaf column: what is left of the row
	problem error             // the row's first cell that no parameter can hold
}

func (r *parquetReader) eachRow(group parquet.RowGroup, visit objectVisitor) error {
	var rows parquet.Rows
	err := r.callParquet(func() error {
		rows = group.Rows()
		r.leaves = make([][]parquet.Value, len(group.ColumnChunks()))
		return nil
	})
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	var object []byte
	var row [1]parquet.Row
	for {
		n := 0
		err := r.callParquet(func() (err error) {
			n, err = rows.ReadRows(row[:])
			if n == 1 {
				object = r.appendRow(object[:0], row[0])
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		})
		if err != nil || n == 0 {
			return err
		}
		r.number++
		switch {
		case r.problem != nil:
			err = r.errorf(r.number, "%w", r.problem)
		case len(object) > file.MaxLine:
			err = r.errorf(r.number, "this row is longer than the limit of 1 MiB; drop its large columns, or put their data in files and give the paths")
		default:
			err = visit(r.number, object)
		}
		if err != nil {
			return err
		}
	}
}

func (r *parquetReader) appendRow(dst []byte, row parquet.Row) []byte {
	row.Range(func(leaf int, values []parquet.Value) bool {
		r.leaves[leaf] = values
		return true
	})
	dst = value.AppendMap(dst, len(r.columns))
	for _, c := range r.columns {
		name := c.Name()
		if name == pandasIndex {
			name = rowNames
		}
		dst = r.appendField(value.AppendText(dst, name), c)
	}
	return dst
}

// next returns the values that are left in a column's first leaf.
func (r *parquetReader) next(c *parquet.Column) []parquet.Value {
	for !c.Leaf() {
		c = c.Columns()[0]
	}
	return r.leaves[c.Index()]
}

// skipAbsent passes over a field that is null or an empty list, and reports whether it is.
func (r *parquetReader) skipAbsent(c *parquet.Column) bool {
	if r.next(c)[0].DefinitionLevel() >= c.MaxDefinitionLevel() {
		return false
	}
	r.skip(c)
	return true
}

func (r *parquetReader) skip(c *parquet.Column) {
	if c.Leaf() {
		r.leaves[c.Index()] = r.leaves[c.Index()][1:]
	}
	for _, field := range c.Columns() {
		r.skip(field)
	}
}

func (r *parquetReader) appendField(dst []byte, c *parquet.Column) []byte {
	switch {
	case c.Repeated():
		return r.appendRepeated(dst, c, value.AppendList, func(dst []byte) []byte { return r.appendPresent(dst, c) })
	case r.skipAbsent(c):
		return value.AppendNull(dst)
	}
	return r.appendPresent(dst, c)
}

func (r *parquetReader) appendRepeated(dst []byte, c *parquet.Column, start func([]byte, int) []byte, item func([]byte) []byte) []byte {
	var items []byte
	n := 0
	for more := !r.skipAbsent(c); more; n++ {
		items = item(items)
		rest := r.next(c)
		more = len(rest) > 0 && rest[0].RepetitionLevel() == c.MaxRepetitionLevel()
	}
	return append(start(dst, n), items...)
}

func (r *parquetReader) appendPresent(dst []byte, c *parquet.Column) []byte {
	if c.Leaf() {
		out, err := appendLeaf(dst, c.Type(), r.next(c)[0])
		r.skip(c)
		if err != nil && r.problem == nil {
			r.problem = fmt.Errorf("column %q %w; convert the column, or drop it", c.Path()[0], err)
		}
		return out
	}
	fields := c.Columns()
	if len(fields) == 1 && fields[0].Repeated() {
		repeated, inner := fields[0], fields[0].Columns()
		switch _, isList := logicalType(c.Type()).(*format.ListType); {
		case isList && len(inner) == 1:
			return r.appendRepeated(dst, repeated, value.AppendList, func(dst []byte) []byte { return r.appendField(dst, inner[0]) })
		case isList: // as older writers have it
			return r.appendField(dst, repeated)
		case len(inner) == 2 && inner[0].Name() == "key":
			return r.appendRepeated(dst, repeated, value.AppendMap, func(dst []byte) []byte {
				key := value.Value(r.appendField(nil, inner[0]))
				return r.appendField(value.AppendText(dst, key.String()), inner[1])
			})
		}
	}
	dst = value.AppendMap(dst, len(fields))
	for _, field := range fields {
		dst = r.appendField(value.AppendText(dst, field.Name()), field)
	}
	return dst
}

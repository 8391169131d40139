package flat

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A row group is held in memory until it is written, so it ends at either limit.
const (
	groupRows  = 1 << 18
	groupBytes = 16 << 20
)

// A NegativeError says that a column must be listed in Options.Signed.
type NegativeError struct {
	Index int
	Name  string
}

func (e *NegativeError) Error() string {
	return fmt.Sprintf("column %q has just gained a negative number; try again", e.Name)
}

// A ParquetWriter writes the rows of one table as a Parquet file.
type ParquetWriter struct {
	*layout
	out     *parquet.GenericWriter[any]
	signed  []int
	depths  []int // the listDepth of each column
	row     [1]parquet.Row
	scratch []byte
	rows    int64 // in the open row group
	bytes   int64
}

// ordered is a group whose fields keep the table's order; parquet.Group sorts them by name.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return o.fields }

func newParquetWriter(w io.Writer, t *store.Table, o Options) *ParquetWriter {
	p := &ParquetWriter{layout: newLayout(t, o), signed: o.Signed}
	p.depths = make([]int, len(p.columns))
	for i, c := range t.Columns {
		p.depths[i] = listDepth(c)
		if c.Type.IsArray() && p.depths[i] == 0 {
			p.columns[i].Type = value.JSON
		}
	}
	root := ordered{Group: parquet.Group{}}
	options := []parquet.WriterOption{
		parquet.Compression(&parquet.Snappy),
		parquet.PageBufferSize(min(256<<10, max(4<<10, groupBytes/4/len(p.columns)))),
	}
	for i, name := range p.distinctNames() {
		node, path := leaf(p.columns[i].Type, slices.Contains(p.signed, i)), []string(nil)
		if p.depths[i] > 0 {
			node, path = listNode(p.columns[i].Type.Element(), p.depths[i])
		}
		node, path = parquet.Optional(node), append([]string{name}, path...)
		root.Group[name] = node
		root.fields = append(root.fields, parquet.Group{name: node}.Fields()...)
		// Bounds would copy long values into the footer. They also leave NaN out, so that
		// readers which filter by them lose rows.
		if !node.Leaf() || node.Type().Kind() == parquet.ByteArray || node.Type().Kind() == parquet.Double {
			options = append(options, parquet.SkipPageBounds(path...), parquet.SkipPageStatistics(path...))
		}
	}
	p.out = parquet.NewGenericWriter[any](w, append(options, parquet.NewSchema("results", root))...)
	return p
}

func leaf(t value.Type, signed bool) parquet.Node {
	switch t {
	case value.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case value.Int:
		return parquet.Int(64)
	case value.Uint:
		if signed {
			return parquet.Decimal(0, 20, parquet.FixedLenByteArrayType(decimalBytes))
		}
		return parquet.Uint(64)
	case value.Float:
		return parquet.Leaf(parquet.DoubleType)
	case value.Bytes:
		return parquet.Leaf(parquet.ByteArrayType)
	case value.Time:
		return parquet.Timestamp(parquet.Microsecond)
	case value.JSON, value.Number: // no type of Parquet holds both floats and all of 64 bits
		return parquet.JSON()
	}
	return parquet.String()
}

// Continue copies in the rows of a file that was written with the same columns and options.
// Small row groups are merged with what follows, so that they do not pile up.
func (p *ParquetWriter) Continue(r io.ReaderAt, size int64) error {
	f, err := parquet.OpenFile(r, size)
	if err != nil {
		return err
	}
	for i, group := range f.RowGroups() {
		bytes := f.Metadata().RowGroups[i].TotalByteSize
		if group.NumRows() >= groupRows/4 || bytes >= groupBytes/4 {
			p.rows, p.bytes = 0, 0
			_, err = p.out.WriteRowGroup(group)
		} else {
			p.rows, p.bytes = p.rows+group.NumRows(), p.bytes+bytes
			rows := group.Rows()
			_, err = parquet.CopyRows(p.out, rows)
			_ = rows.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Write adds one row.
func (p *ParquetWriter) Write(r *store.Row) error {
	row := p.row[0][:0]
	p.scratch = p.scratch[:0]
	for i, cell := range p.cellsOf(r) {
		p.bytes += int64(len(cell))
		var err error
		row, err = p.appendCell(row, i, cell)
		if err != nil {
			return err
		}
	}
	p.row[0] = row
	if _, err := p.out.WriteRows(p.row[:]); err != nil {
		return err
	}
	p.rows++
	if p.rows < groupRows && p.bytes < groupBytes {
		return nil
	}
	p.rows, p.bytes = 0, 0
	return p.out.Flush()
}

func (p *ParquetWriter) appendCell(row parquet.Row, i int, cell value.Value) (parquet.Row, error) {
	switch {
	case cell.Kind() == value.KindNull:
		return append(row, parquet.NullValue().Level(0, 0, i)), nil
	case p.depths[i] > 0:
		return p.appendArray(row, i, cell.Array())
	}
	v, err := p.convert(i, cell)
	return append(row, v.Level(0, 1, i)), err
}

// decimalBytes is the size of a big-endian DECIMAL(20,0): a sign byte and 64 bits.
const decimalBytes = 9

func (p *ParquetWriter) convert(i int, v value.Value) (parquet.Value, error) {
	start := len(p.scratch)
	switch p.columns[i].Type {
	case value.Bool:
		return parquet.BooleanValue(v.Bool()), nil
	case value.Int:
		n, _ := v.Int()
		return parquet.Int64Value(n), nil
	case value.Uint:
		bits, positive := v.Uint()
		if !slices.Contains(p.signed, i) {
			if !positive {
				return parquet.Value{}, &NegativeError{Index: i, Name: p.columns[i].Name}
			}
			return parquet.Int64Value(int64(bits)), nil
		}
		var sign byte
		if !positive {
			n, _ := v.Int()
			bits, sign = uint64(n), 0xff
		}
		p.scratch = binary.BigEndian.AppendUint64(append(p.scratch, sign), bits)
		return parquet.FixedLenByteArrayValue(p.scratch[start:]), nil
	case value.Float:
		return parquet.DoubleValue(v.Float()), nil
	case value.Time:
		return parquet.Int64Value(v.Time().UnixMicro()), nil
	case value.JSON, value.Number:
		if v.Kind() == value.KindArray {
			p.scratch = appendJSON(p.scratch, v)
		} else {
			p.scratch = v.AppendJSON(p.scratch)
		}
		return parquet.ByteArrayValue(p.scratch[start:]), nil
	}
	return parquet.ByteArrayValue(v.Data()), nil
}

// Close writes the last row group and the footer.
func (p *ParquetWriter) Close() error { return p.out.Close() }

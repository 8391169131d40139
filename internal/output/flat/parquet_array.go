package flat

import (
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// listDepth returns how deeply a column's LISTs nest. It is 0 for what is no LIST, which
// includes arrays that differ in their number of dimensions.
func listDepth(c store.Column) int {
	if !c.Type.IsArray() || c.MinDimensions != c.MaxDimensions {
		return 0
	}
	return max(1, c.MaxDimensions)
}

// listNode returns LISTs in LISTs, and the path from them to their elements.
func listNode(e value.Element, depth int) (node parquet.Node, path []string) {
	switch {
	case e.Kind == 'b':
		node = parquet.Leaf(parquet.BooleanType)
	case e.Kind == 'i':
		node = parquet.Int(8 * int(e.Size))
	case e.Kind == 'u':
		node = parquet.Uint(8 * int(e.Size))
	case e.Size == 8:
		node = parquet.Leaf(parquet.DoubleType)
	default:
		node = parquet.Leaf(parquet.FloatType)
	}
	for range depth {
		node, path = parquet.List(node), append(path, "list", "element")
	}
	return node, path
}

func elementValue(e value.Element, data []byte) parquet.Value {
	switch bits := e.Bits(data); {
	case e.Kind == 'b':
		return parquet.BooleanValue(bits != 0)
	case e.Kind == 'f' && e.Size == 8:
		return parquet.DoubleValue(math.Float64frombits(bits))
	case e.Kind == 'f':
		return parquet.FloatValue(math.Float32frombits(uint32(value.Element{Kind: 'f', Size: 4}.Convert(e, bits))))
	case e.Size == 8:
		return parquet.Int64Value(int64(bits))
	default:
		return parquet.Int32Value(int32(bits))
	}
}

// appendArray appends the values of the ith column's array: its elements, or else its empty lists.
// A value's repetition level is the outermost list that goes on with it. Its definition level
// counts the column, which is not null, and the lists around it that are not empty.
func (p *ParquetWriter) appendArray(row parquet.Row, i int, a value.Array) (parquet.Row, error) {
	shape, e, data := a.Shape(), a.Element(), a.Data()
	if len(shape) != p.depths[i] && (len(shape) > 1 || len(data) > 0) {
		return nil, fmt.Errorf("column %q holds an array of shape %v, where farmrun stored only those of %s; correct or delete that row",
			p.columns[i].Name, shape, event.Count(p.depths[i], "dimension"))
	}
	var walk func(depth, repetition int)
	walk = func(depth, repetition int) {
		switch {
		case depth == len(shape):
			row, data = append(row, elementValue(e, data).Level(repetition, 1+depth, i)), data[e.Size:]
		case shape[depth] == 0:
			row = append(row, parquet.NullValue().Level(repetition, 1+depth, i))
		default:
			for range shape[depth] {
				walk(depth+1, repetition)
				repetition = depth + 1
			}
		}
	}
	walk(0, 0)
	return row, nil
}

package flat

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// pageBytes is about how much a page of the format Columns holds.
const pageBytes = 1 << 20

// A columnWriter writes frames, each a little-endian size of 4 bytes and a value. The first maps
// the columns' names to their types. Each other is a page of rows, as a list of columns. A column of
// numbers or bools with no null is an array, which Python reads without a loop.
type columnWriter struct {
	*layout
	w          io.Writer
	frames     []byte
	page       [][]byte // each column's cells
	rows, size int
}

func newColumnWriter(w io.Writer, t *store.Table, o Options) *columnWriter {
	c := &columnWriter{layout: newLayout(t, o), w: w}
	c.page = make([][]byte, len(c.columns))
	header := value.AppendMap(nil, len(c.columns))
	for i, name := range c.distinctNames() {
		header = value.AppendText(value.AppendText(header, name), string(c.columns[i].Type))
	}
	c.frames = append(binary.LittleEndian.AppendUint32(nil, uint32(len(header))), header...)
	return c
}

func (c *columnWriter) Write(r *store.Row) error {
	for i, cell := range c.cellsOf(r) {
		c.page[i] = value.AppendValue(c.page[i], cell)
		c.size += 1 + len(cell)
	}
	c.rows++
	if c.size < pageBytes {
		return nil
	}
	return c.Close()
}

// Close writes the page.
func (c *columnWriter) Close() error {
	start := len(c.frames)
	c.frames = value.AppendList(append(c.frames, 0, 0, 0, 0), len(c.page))
	for i, cells := range c.page {
		c.frames = appendColumn(c.frames, c.columns[i].Type, c.rows, cells)
		c.page[i] = cells[:0]
	}
	binary.LittleEndian.PutUint32(c.frames[start:], uint32(len(c.frames)-start-4))
	_, err := c.w.Write(c.frames)
	c.frames, c.rows, c.size = c.frames[:0], 0, 0
	return err
}

var elements = map[value.Type]value.Element{
	value.Float: {Kind: 'f', Size: 8}, value.Int: {Kind: 'i', Size: 8}, value.Bool: {Kind: 'b', Size: 1},
}

func appendColumn(dst []byte, t value.Type, rows int, cells []byte) []byte {
	element, packed := elements[t]
	var data []byte
	for rest := cells; packed && len(rest) > 0; {
		var cell value.Value
		cell, rest, _ = value.Next(rest)
		switch n, _ := cell.Int(); {
		case cell.Kind() == value.KindNull:
			packed = false
		case t == value.Float:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(cell.Float()))
		case t == value.Int:
			data = binary.LittleEndian.AppendUint64(data, uint64(n))
		case cell.Bool():
			data = append(data, 1)
		default:
			data = append(data, 0)
		}
	}
	if !packed {
		return append(value.AppendList(dst, rows), cells...)
	}
	dst, _ = value.AppendArray(dst, element, []int{rows}, data) // a page is far below an array's limits
	return dst
}

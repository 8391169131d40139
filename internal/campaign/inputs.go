package campaign

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"

	"github.com/dustin/go-humanize"

	"github.com/farmrun/farmrun/internal/output/flat"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	inputBlock   = 64 << 10 // bytes of results that are read together
	inputPending = 4 << 20  // bytes of all groups that wait to be written
	maxInput     = store.MaxTaskBytes - 1<<20
	resultHeader = 20 // a result's input, its sequence number and its size
)

// inputs is a run's copy of the upstream results that its tasks need. It is in an unlinked file, so
// that handing out a task never waits for the store, and memory does not grow with the results.
type inputs struct {
	link    *sweep.Link
	file    *os.File
	out     *bufio.Writer
	written int64

	// Under after, results follow each other in the order of their inputs.
	blocks []block
	unread []byte // the rest of the block that was read last
	buffer []byte

	// Under gather, the rows of a group may lie far apart in the sweep.
	groups  []group
	pending int
}

type block struct{ firstInput, offset int64 }

type group struct {
	from       int64
	rows, size int64
	pending    []byte
	parts      []span // of the file
}

// copyInputs copies those that are needed. The caller must close the copy.
func (p *Plan) copyInputs(ctx context.Context, u *upstream, needed func(input int64) bool) (*inputs, error) {
	dir := StateDir(p.Config)
	explain := func(err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("cannot copy the results of stage %s for this run: %w; %s must be writable, and have room for them", p.Upstream.Stage, err, p.Show(dir))
	}
	_ = os.MkdirAll(dir, 0o777) // failing that, so does the next step
	f, err := os.CreateTemp(dir, "inputs-")
	if err != nil {
		return nil, explain(err)
	}
	_ = os.Remove(f.Name()) // so that a kill leaves nothing
	in := &inputs{link: u.link, file: f, out: bufio.NewWriterSize(f, inputBlock), groups: make([]group, len(u.link.Sizes()))}
	var encoder rowEncoder
	var row []byte
	err = u.read(ctx, store.Query{}, func(t *store.Table) error { return encoder.choose(p, t) }, func(r *store.Row) error {
		input, err := u.link.Input(r.Position)
		if err != nil || !needed(input) {
			return err
		}
		row = encoder.append(row[:0], r)
		if !u.gather {
			return explain(in.addResult(input, r.Seq, row))
		}
		if size := in.groups[input].size + int64(len(row)); size > maxInput {
			return fmt.Errorf("%s: a group of stage %s holds more than the limit of %s; make smaller groups with `by`, or keep large data in files",
				p.Place("gather"), p.Upstream.Stage, humanize.IBytes(maxInput))
		}
		return explain(in.addToGroup(&in.groups[input], r.Seq, row))
	})
	if err == nil {
		err = explain(errors.Join(in.writeGroups(), in.out.Flush()))
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *inputs) close() {
	if in != nil {
		_ = in.file.Close() // it has no name
	}
}

func (in *inputs) write(data []byte) error {
	n, err := in.out.Write(data)
	in.written += int64(n)
	return err
}

var le = binary.LittleEndian

func (in *inputs) addResult(input, seq int64, row []byte) error {
	if last := len(in.blocks) - 1; last < 0 || in.written-in.blocks[last].offset >= inputBlock {
		in.blocks = append(in.blocks, block{input, in.written})
	}
	in.buffer = le.AppendUint32(le.AppendUint64(le.AppendUint64(in.buffer[:0], uint64(input)), uint64(seq)), uint32(len(row)))
	return errors.Join(in.write(in.buffer), in.write(row))
}

func (in *inputs) addToGroup(g *group, seq int64, row []byte) error {
	g.from, g.pending = digestWith(g.from, seq), append(g.pending, row...)
	g.rows++
	g.size += int64(len(row))
	in.pending += len(row)
	if in.pending < max(inputPending, len(in.groups)) {
		return nil
	}
	return in.writeGroups()
}

func (in *inputs) writeGroups() error {
	in.pending = 0
	for i := range in.groups {
		if g := &in.groups[i]; g.pending != nil {
			g.parts = append(g.parts, span{in.written, in.written + int64(len(g.pending))})
			if err := in.write(g.pending); err != nil {
				return err
			}
			g.pending = nil
		}
	}
	return nil
}

var errInputGone = errors.New("results of the earlier stage were removed while this one started; run the same command again")

// append appends the input of the task at a position: a result, or a list of rows.
func (in *inputs) append(dst []byte, position int64) (out []byte, from int64, err error) {
	input := in.link.InputOf(position)
	if len(in.groups) == 0 {
		return in.appendResult(dst, input)
	}
	g := &in.groups[input]
	if g.rows != in.link.Sizes()[input] {
		return dst, 0, errInputGone
	}
	dst = slices.Grow(value.AppendList(dst, int(g.rows)), int(g.size))
	for _, part := range g.parts {
		dst, err = in.read(dst, part)
		if err != nil {
			break
		}
	}
	return dst, g.from, err
}

func (in *inputs) appendResult(dst []byte, input int64) (out []byte, from int64, err error) {
	at := sort.Search(len(in.blocks), func(i int) bool { return in.blocks[i].firstInput > input }) - 1
	if at < 0 {
		return dst, 0, errInputGone
	}
	if len(in.unread) == 0 || int64(le.Uint64(in.unread)) > input || int64(le.Uint64(in.unread)) < in.blocks[at].firstInput {
		part := span{in.blocks[at].offset, in.written}
		if at+1 < len(in.blocks) {
			part.to = in.blocks[at+1].offset
		}
		in.buffer, err = in.read(in.buffer[:0], part)
		if err != nil {
			return dst, 0, err
		}
		in.unread = in.buffer
	}
	for len(in.unread) > 0 {
		end := resultHeader + le.Uint32(in.unread[16:])
		if int64(le.Uint64(in.unread)) == input {
			return append(dst, in.unread[resultHeader:end]...), int64(le.Uint64(in.unread[8:])), nil
		}
		in.unread = in.unread[end:]
	}
	return dst, 0, errInputGone
}

func (in *inputs) read(dst []byte, part span) ([]byte, error) {
	start, size := len(dst), int(part.to-part.from)
	dst = slices.Grow(dst, size)[:start+size]
	if _, err := io.ReadFull(io.NewSectionReader(in.file, part.from, int64(size)), dst[start:]); err != nil {
		return dst, fmt.Errorf("cannot read this run's copy of the earlier stage's results: %w", err)
	}
	return dst, nil
}

// A rowEncoder makes a map of the cells that a stage's tasks get.
type rowEncoder struct {
	cells []int
	keys  []value.Value
	out   int    // the cell of the task's folder, or -1
	dir   string // from which that is to start, where a relative path would not do
}

func (e *rowEncoder) choose(p *Plan, t *store.Table) error {
	gather, keys := p.Gather != "", flat.Keys(t)
	names := []string{}
	e.out = -1
	for i, column := range t.Columns {
		name := keys[i]
		if !gather && column.Param {
			continue
		} else if !gather {
			name = column.Name
		}
		names = append(names, name)
		if p.input.all || slices.Contains(p.input.fields, name) {
			e.cells, e.keys = append(e.cells, i), append(e.keys, value.AppendText(nil, name))
		}
		if name == folder.Column && p.Workdir != "config" {
			e.out, e.dir = i, p.Dir
		}
	}
	return p.CheckInput(names)
}

func (e *rowEncoder) append(dst []byte, r *store.Row) []byte {
	dst = value.AppendMap(dst, len(e.cells))
	for i, at := range e.cells {
		cell := r.Cells[at]
		if at == e.out && cell.Kind() == value.KindText && !filepath.IsAbs(cell.String()) {
			cell = value.AppendText(nil, filepath.Join(e.dir, cell.String()))
		}
		dst = value.AppendValue(append(dst, e.keys[i]...), cell)
	}
	return dst
}

// WithoutInput appends the parameters of a stage's task, less its input, which the store has already.
func WithoutInput(dst []byte, params value.Value) value.Value {
	if params.Kind() != value.KindList {
		return append(dst, params...)
	}
	n, rest := params.Len()-1, params.Body()
	dst = value.AppendList(dst, n)
	for range n {
		var item value.Value
		item, rest, _ = value.Next(rest)
		dst = append(dst, item...)
	}
	return dst
}

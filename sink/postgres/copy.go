package postgres

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

// copyHeader starts the binary format: its signature, no flags and no extension.
const copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// nullLength is the length, -1, that stands for NULL.
const nullLength = math.MaxUint32

// keptBuffer is the largest buffer that outlives a COPY.
const keptBuffer = 1 << 20

// A copyStream encodes rows as pgx asks for bytes, while the server stores the earlier ones.
type copyStream struct {
	mu     sync.Mutex // when the connection fails, pgx returns without waiting for its reader
	next   func() ([]sqlstore.Cell, error)
	types  []pgType
	buffer []byte
	sent   int
	ended  bool
	err    error
}

func (c *conn) Load(ctx context.Context, table string, fields []sqlstore.Field, next func() ([]sqlstore.Cell, error)) (int64, error) {
	if _, err := c.flush(ctx, nil); err != nil {
		return 0, err
	}
	c.watch.busy.Store(true)
	defer c.watch.busy.Store(false)
	s := &copyStream{next: next, types: typesOf(sqlstore.FieldTypes(fields)), buffer: append(c.buffer[:0], copyHeader...)}
	tag, err := c.pg.CopyFrom(ctx, s, "COPY "+store.Quote(table)+" ("+sqlstore.FieldList(fields)+") FROM STDIN (FORMAT binary)")
	s.mu.Lock()
	defer s.mu.Unlock()
	if cap(s.buffer) <= keptBuffer {
		c.buffer = s.buffer
	}
	s.buffer, s.sent, s.ended = nil, 0, true
	if s.err != nil && !c.Broken() {
		return 0, s.err // the server has echoed it as a cancellation, which would look passing
	}
	return tag.RowsAffected(), c.fault(ctx, err)
}

func (s *copyStream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.buffer)-s.sent < len(p) && !s.ended {
		s.buffer, s.sent = s.buffer[:copy(s.buffer, s.buffer[s.sent:])], 0
		s.err = s.encode(len(p))
		if s.err != nil {
			return 0, s.err
		}
	}
	n := copy(p, s.buffer[s.sent:])
	s.sent += n
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (s *copyStream) encode(size int) error {
	out := s.buffer
	for len(out) < size {
		cells, err := s.next()
		if err != nil {
			return err
		}
		if cells == nil {
			out, s.ended = append(out, 0xff, 0xff), true
			break
		}
		out, err = appendRow(out, s.types, cells)
		if err != nil {
			return err
		}
	}
	s.buffer = out
	return nil
}

// appendRow appends the number of cells, and each cell after its length.
func appendRow(out []byte, types []pgType, cells []sqlstore.Cell) (_ []byte, err error) {
	out = binary.BigEndian.AppendUint16(out, uint16(len(types)))
	for i := range types {
		out = binary.BigEndian.AppendUint32(out, nullLength)
		if cells[i].Null {
			continue
		}
		start := len(out)
		out, err = types[i].encode.Encode((*cell)(&cells[i]), out)
		if err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	}
	return out, nil
}

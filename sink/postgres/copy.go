package postgres

import (
	"context"
	"io"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

// copyHeader starts the binary format: its signature, no flags and no extension.
const copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// keptBuffer is the largest buffer that outlives a COPY.
const keptBuffer = 1 << 20

// A copyStream encodes rows as pgx asks for bytes, while the server stores the earlier ones.
type copyStream struct {
	mu     sync.Mutex // when the connection fails, pgx returns without waiting for its reader
	next   func() ([]sqlstore.Cell, error)
	oids   []uint32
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
	s := &copyStream{next: next, oids: typeOIDs(sqlstore.FieldTypes(fields)), buffer: append(c.buffer[:0], copyHeader...)}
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
		if s.err = s.encode(len(p)); s.err != nil {
			return 0, s.err
		}
	}
	n := copy(p, s.buffer[s.sent:])
	if s.sent += n; n == 0 {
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
		out = be.AppendUint16(out, uint16(len(cells)))
		for i := range cells {
			// The commonest types need no call.
			switch cell, oid := &cells[i], s.oids[i]; {
			case oid == int8OID && !cell.Null:
				out = be.AppendUint64(be.AppendUint32(out, 8), uint64(cell.Int))
			case oid == int4OID && !cell.Null:
				out = be.AppendUint64(out, 4<<32|uint64(uint32(cell.Int)))
			default:
				out = appendCell(out, oid, cell)
			}
		}
	}
	s.buffer = out
	return nil
}

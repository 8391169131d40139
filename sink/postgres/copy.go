package postgres

import (
	"context"
	"io"
	"math"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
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
		out = appendRow(out, s.oids, cells)
	}
	s.buffer = out
	return nil
}

// appendRow writes the commonest types in place, which takes half the time of appendCell.
func appendRow(out []byte, oids []uint32, cells []sqlstore.Cell) []byte {
	const longest = 4 + len(value.ID{})
	out = be.AppendUint16(out, uint16(len(oids)))
	for i, oid := range oids {
		cell, at := &cells[i], len(out)
		if cell.Null || cap(out)-at < longest {
			out = appendCell(out, oid, cell)
			continue
		}
		room, size := (*[longest]byte)(out[at:at+longest]), 8
		switch oid {
		case int8OID:
			be.PutUint64(room[4:], uint64(cell.Int))
		case float8OID:
			be.PutUint64(room[4:], math.Float64bits(cell.Float))
		case int4OID:
			be.PutUint32(room[4:], uint32(cell.Int))
			size = 4
		case timeOID:
			be.PutUint64(room[4:], uint64(cell.Int-epoch))
		case uuidOID:
			id := value.ID(cell.Data)
			*(*value.ID)(room[4:]), size = id, len(id)
		default:
			out = appendCell(out, oid, cell)
			continue
		}
		be.PutUint32(room[:], uint32(size))
		out = out[:at+4+size]
	}
	return out
}

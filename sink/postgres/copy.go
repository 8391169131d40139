package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
)

// The binary format of COPY.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // its signature, no flags, no extension
	copyTrailer = "\xff\xff"
	nullLength  = math.MaxUint32
)

// A copyStream encodes rows as pgx asks for bytes, while the server stores the earlier ones.
type copyStream struct {
	mu     sync.Mutex // when the connection fails, pgx returns without waiting for its reader
	next   func() ([]sqlstore.Cell, error)
	types  []pgType
	buffer *bytes.Buffer
	ended  bool
	err    error
}

func (c *conn) Load(ctx context.Context, table string, fields []sqlstore.Field, next func() ([]sqlstore.Cell, error)) (int64, error) {
	if _, err := c.flush(ctx, nil); err != nil {
		return 0, err
	}
	c.watchdog.busy.Store(true)
	defer c.watchdog.busy.Store(false)
	s := &copyStream{next: next, types: typesOf(sqlstore.FieldTypes(fields)), buffer: bytes.NewBufferString(copyHeader)}
	tag, err := c.pg.CopyFrom(ctx, s, "COPY "+store.Quote(table)+" ("+sqlstore.FieldList(fields)+") FROM STDIN (FORMAT binary)")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true // the reader may not call next again
	if s.err != nil && !c.Broken() {
		return 0, s.err // the server has echoed it as a cancellation, which would look transient
	}
	return tag.RowsAffected(), c.classify(ctx, err)
}

func (s *copyStream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.buffer.Len() < len(p) && !s.ended {
		s.err = s.encodeNext()
		if s.err != nil {
			return 0, s.err
		}
	}
	return s.buffer.Read(p)
}

func (s *copyStream) encodeNext() error {
	cells, err := s.next()
	if err != nil {
		return err
	}
	if cells == nil {
		s.ended = true
		s.buffer.WriteString(copyTrailer)
		return nil
	}
	row, err := appendRow(s.buffer.AvailableBuffer(), s.types, cells)
	s.buffer.Write(row)
	return err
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

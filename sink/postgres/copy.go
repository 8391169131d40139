package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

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
	finite bool // a numeric holds no infinity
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
	s.finite = c.lacksInfinity()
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
	if s.finite && slices.ContainsFunc(cells, isInfiniteNumber) { // the server's own error would blame the whole batch
		return sqlstore.WithKind(sqlstore.ErrRefused, errors.New(needsInfinity))
	}
	row, err := appendRow(s.buffer.AvailableBuffer(), s.types, cells)
	s.buffer.Write(row)
	return err
}

const needsInfinity = "an infinity and a whole number beyond 2^53 in one column need PostgreSQL 14 or later"

func (c *conn) lacksInfinity() bool {
	var major int
	_, err := fmt.Sscanf(c.pg.ParameterStatus("server_version"), "%d", &major)
	return err == nil && major < 14
}

func isInfiniteNumber(c sqlstore.Cell) bool { return !c.Null && c.IsFloat && math.IsInf(c.Float, 0) }

// appendRow appends the number of cells, and each cell after its length.
func appendRow(out []byte, types []pgType, cells []sqlstore.Cell) (_ []byte, err error) {
	out = binary.BigEndian.AppendUint16(out, uint16(len(types)))
	for i := range types {
		// Most cells are eight bytes as they stand, and pgtype would take three calls for each.
		switch c, oid := &cells[i], types[i].oid; {
		case c.Null:
			out = binary.BigEndian.AppendUint32(out, nullLength)
		case oid == pgtype.Float8OID:
			out = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(out, 8), math.Float64bits(c.Float))
		case oid == pgtype.Int8OID:
			out = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(out, 8), uint64(c.Int))
		default:
			start := len(out) + 4
			out, err = types[i].encode.Encode((*cell)(c), append(out, 0, 0, 0, 0))
			if err != nil {
				return nil, err
			}
			binary.BigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
		}
	}
	return out, nil
}

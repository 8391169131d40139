package postgres

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

// An arrayType encodes and scans the binary format of one type of array: the number of
// dimensions, a flag for NULLs, the element's OID, each dimension with its first index, and each
// element after its length. pgtype's codec would pass every element through an interface.
type arrayType struct {
	element value.Element
	sqlElement
}

// An sqlElement is a type in which PostgreSQL holds elements.
type sqlElement struct {
	held          value.Element // what its bits mean
	name          string
	oid, arrayOID uint32
}

// sqlElements is in order of size, so the first that holds an element is the best.
var sqlElements = []sqlElement{
	{value.Element{Kind: 'b', Size: 1}, "boolean", pgtype.BoolOID, pgtype.BoolArrayOID},
	{value.Element{Kind: 'i', Size: 2}, "smallint", pgtype.Int2OID, pgtype.Int2ArrayOID},
	{value.Element{Kind: 'i', Size: 4}, "integer", pgtype.Int4OID, pgtype.Int4ArrayOID},
	{value.Element{Kind: 'i', Size: 8}, "bigint", pgtype.Int8OID, pgtype.Int8ArrayOID},
	{value.Element{Kind: 'u', Size: 8}, "numeric(20)", pgtype.NumericOID, pgtype.NumericArrayOID},
	{value.Element{Kind: 'f', Size: 4}, "real", pgtype.Float4OID, pgtype.Float4ArrayOID},
	{value.Element{Kind: 'f', Size: 8}, "double precision", pgtype.Float8OID, pgtype.Float8ArrayOID},
}

func init() {
	for _, e := range value.Elements {
		holds := func(s sqlElement) bool { return value.Widen(e.Type(), s.held.Type()) == s.held.Type() }
		t := &arrayType{e, sqlElements[slices.IndexFunc(sqlElements, holds)]}
		dialect.Types[e.Type()] = t.name + "[]"
		pgTypes[e.Type()] = pgType{t.arrayOID, t, t}
	}
}

// Encode appends the array in a *cell.
func (t *arrayType) Encode(from any, out []byte) ([]byte, error) {
	a := value.Array(from.(*cell).Data)
	var room [value.MaxDimensions]int
	shape := a.AppendShape(room[:0])
	if a.Len() == 0 {
		shape = nil
	}
	out = binary.BigEndian.AppendUint32(out, uint32(len(shape)))
	out = binary.BigEndian.AppendUint32(out, 0)
	out = binary.BigEndian.AppendUint32(out, t.oid)
	for _, n := range shape {
		out = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(out, uint32(n)), 1)
	}
	if t.oid == pgtype.NumericOID {
		return t.appendNumerics(out, a.Data())
	}
	size := int(t.held.Size)
	out = slices.Grow(out, a.Len()*(4+size)+8)
	for data := a.Data(); len(data) > 0; data = data[t.element.Size:] {
		bits := t.element.Bits(data)
		if t.held != t.element {
			bits = t.held.Convert(t.element, bits)
		}
		out = binary.BigEndian.AppendUint32(out, uint32(size))
		out = binary.BigEndian.AppendUint64(out, bits<<(64-8*size))[:len(out)+size]
	}
	return out, nil
}

func (t *arrayType) appendNumerics(out, data []byte) (_ []byte, err error) {
	c, numeric := &cell{Big: true}, pgTypes[value.Uint]
	for ; len(data) > 0; data = data[t.element.Size:] {
		c.Int = int64(t.element.Bits(data))
		start := len(out) + 4
		out, err = numeric.encode.Encode(c, append(out, 0, 0, 0, 0))
		if err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	}
	return out, nil
}

var errElement = errors.New("an element is NULL, or outside its type")

// Scan is the inverse of Encode. It trusts the server's format, but not the elements, which a
// user may have changed.
func (t *arrayType) Scan(raw []byte, into any) (err error) {
	dimensions, hasNull := int(binary.BigEndian.Uint32(raw)), raw[7] != 0
	if hasNull {
		return errElement
	}
	shape := make([]int, max(1, dimensions))
	raw = raw[12:]
	for i := range dimensions {
		shape[i], raw = int(binary.BigEndian.Uint32(raw)), raw[8:]
	}
	data := make([]byte, 0, len(raw))
	for len(raw) > 0 {
		end := 4 + binary.BigEndian.Uint32(raw)
		bits, ok := t.bits(raw[4:end])
		data = t.element.AppendBits(data, t.element.Convert(t.held, bits))
		if !ok || t.held != t.element && t.held.Convert(t.element, t.element.Bits(data[len(data)-int(t.element.Size):])) != bits {
			return errElement
		}
		raw = raw[end:]
	}
	into.(*cell).Data, err = value.AppendArray(nil, t.element, shape, data)
	return err
}

// bits returns an element as value.Element's Bits does.
func (t *arrayType) bits(raw []byte) (bits uint64, ok bool) {
	if t.oid == pgtype.NumericOID {
		var c sqlstore.Cell
		numeric := pgTypes[value.Uint]
		err := numeric.decode(&c, raw)
		return uint64(c.Int), err == nil && !c.IsFloat && (c.Big || c.Int >= 0)
	}
	var little [8]byte
	for i, b := range raw {
		little[len(raw)-1-i] = b
	}
	return t.held.Bits(little[:]), true
}

// floatsToJSON is a function that gives each element of an array of floats the digits that a
// float alone gets in JSON. It is a function because ALTER TABLE takes no subquery.
const floatsToJSON = "pg_temp.farmrun_json"

// queueFloatsToJSON makes floatsToJSON, which fills the array's own brackets.
func (c *conn) queueFloatsToJSON() {
	element := strings.ReplaceAll(conversion(value.Float, value.JSON), "@", "x")
	c.Queue("CREATE OR REPLACE FUNCTION " + floatsToJSON + `(a float8[]) RETURNS jsonb STRICT LANGUAGE sql AS $$
		SELECT format(regexp_replace(to_jsonb(a)::text, '[^][, ]+', '%s', 'g'),
			VARIADIC ARRAY(SELECT coalesce(` + element + `, 'null') FROM unnest(a) x))::jsonb $$`)
}

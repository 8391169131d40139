package postgres

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

// A pgType is a column's type with the plans for its binary format, which work on a *cell.
type pgType struct {
	oid    uint32
	encode pgtype.EncodePlan
	scan   pgtype.ScanPlan
}

func newType(oid uint32, codec pgtype.Codec) pgType {
	return pgType{oid, codec.PlanEncode(nil, oid, pgtype.BinaryFormatCode, &cell{}), codec.PlanScan(nil, oid, pgtype.BinaryFormatCode, &cell{})}
}

// In the binary format a text or a UUID is its bytes, and the codec for bytes copies nothing.
var pgTypes = map[value.Type]pgType{
	value.Unknown:  newType(pgtype.TextOID, pgtype.ByteaCodec{}),
	value.Text:     newType(pgtype.TextOID, pgtype.ByteaCodec{}),
	value.Bytes:    newType(pgtype.ByteaOID, pgtype.ByteaCodec{}),
	value.Bool:     newType(pgtype.BoolOID, pgtype.BoolCodec{}),
	value.Int:      newType(pgtype.Int8OID, pgtype.Int8Codec{}),
	value.Uint:     newType(pgtype.NumericOID, pgtype.NumericCodec{}),
	value.Number:   newType(pgtype.NumericOID, pgtype.NumericCodec{}),
	value.Float:    newType(pgtype.Float8OID, pgtype.Float8Codec{}),
	value.Time:     newType(pgtype.TimestamptzOID, &pgtype.TimestamptzCodec{}),
	value.JSON:     newType(pgtype.JSONBOID, &pgtype.JSONBCodec{Marshal: func(v any) ([]byte, error) { return v.(*cell).MarshalJSON() }}),
	sqlstore.ID:    newType(pgtype.UUIDOID, pgtype.ByteaCodec{}),
	sqlstore.Small: newType(pgtype.Int4OID, pgtype.Int4Codec{}),
}

func typesOf(types []value.Type) []pgType {
	out := make([]pgType, len(types))
	for i, t := range types {
		out[i] = pgTypes[t]
	}
	return out
}

// decode fills c from the binary format. Its data may lie in raw.
func (t *pgType) decode(c *sqlstore.Cell, raw []byte) error {
	*c = sqlstore.Cell{Null: raw == nil}
	if c.Null {
		return nil
	}
	return t.scan.Scan(raw, (*cell)(c))
}

// A cell lets pgtype read and fill a sqlstore.Cell that is not null, without an allocation for
// each value.
type cell sqlstore.Cell

func (c *cell) BoolValue() (pgtype.Bool, error) {
	return pgtype.Bool{Bool: c.Int != 0, Valid: true}, nil
}
func (c *cell) Int64Value() (pgtype.Int8, error) { return pgtype.Int8{Int64: c.Int, Valid: true}, nil }
func (c *cell) MarshalJSON() ([]byte, error)     { return c.Data, nil }
func (c *cell) Float64Value() (pgtype.Float8, error) {
	return pgtype.Float8{Float64: c.Float, Valid: true}, nil
}

func (c *cell) TimestamptzValue() (pgtype.Timestamptz, error) {
	return pgtype.Timestamptz{Time: time.UnixMicro(c.Int), Valid: true}, nil
}

func (c *cell) BytesValue() ([]byte, error) {
	if c.Data == nil {
		return []byte{}, nil // pgtype takes nil for NULL
	}
	return c.Data, nil
}

func (c *cell) NumericValue() (pgtype.Numeric, error) {
	if c.IsFloat {
		var n pgtype.Numeric
		err := n.Scan(strings.Replace(strings.TrimPrefix(strconv.FormatFloat(c.Float, 'f', -1, 64), "+"), "Inf", "Infinity", 1))
		return n, err
	}
	n := big.NewInt(c.Int)
	if c.Big {
		n.SetUint64(uint64(c.Int))
	}
	return pgtype.Numeric{Int: n, Valid: true}, nil
}

func (c *cell) ScanBool(v pgtype.Bool) error {
	if v.Bool {
		c.Int = 1
	}
	return nil
}

func (c *cell) ScanInt64(v pgtype.Int8) error {
	c.Int = v.Int64
	return nil
}

func (c *cell) ScanFloat64(v pgtype.Float8) error {
	c.Float = v.Float64
	return nil
}

func (c *cell) ScanBytes(v []byte) error {
	c.Data = v
	return nil
}

func (c *cell) ScanTimestamptz(v pgtype.Timestamptz) error {
	c.Int = v.Time.UnixMicro()
	return nil
}

func (c *cell) ScanNumeric(v pgtype.Numeric) error {
	if v.Int != nil && v.Exp >= 0 {
		n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Exp)), nil)
		n.Mul(n, v.Int)
		switch {
		case n.IsInt64():
			c.Int = n.Int64()
			return nil
		case n.IsUint64():
			c.Int, c.Big = int64(n.Uint64()), true
			return nil
		}
	}
	f, err := v.Float64Value()
	c.Float, c.IsFloat = f.Float64, true
	return err
}

// encodeArguments leaves the type of text to the server, so that it serves for a UUID or JSON.
func encodeArguments(args []any) (values [][]byte, oids []uint32, formats []int16) {
	values, oids, formats = make([][]byte, len(args)), make([]uint32, len(args)), make([]int16, len(args))
	for i, arg := range args {
		switch a := arg.(type) {
		case nil:
		case []byte:
			values[i], oids[i], formats[i] = a, pgtype.ByteaOID, pgtype.BinaryFormatCode
		case bool:
			values[i], oids[i] = strconv.AppendBool(nil, a), pgtype.BoolOID
		case int, int64:
			values[i], oids[i] = fmt.Append(nil, a), pgtype.Int8OID
		case uint64:
			values[i], oids[i] = fmt.Append(nil, a), pgtype.NumericOID
		case float64:
			values[i], oids[i] = value.FormatFloat(nil, a), pgtype.Float8OID
		case time.Time:
			values[i], oids[i] = a.UTC().AppendFormat(nil, store.TimeLayout), pgtype.TimestamptzOID
		default:
			values[i] = fmt.Append([]byte{}, a) // never nil, which is NULL
		}
	}
	return values, oids, formats
}

// decodeText reads the text format into what store.Store's Select promises.
func decodeText(oid uint32, raw []byte) any {
	if raw == nil {
		return nil
	}
	text := string(raw)
	switch oid {
	case pgtype.BoolOID:
		if text == "t" {
			return int64(1)
		}
		return int64(0)
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && oid != pgtype.Float4OID && oid != pgtype.Float8OID {
			return n
		}
		f, _ := strconv.ParseFloat(text, 64) // too large a number is an infinity
		return f
	case pgtype.ByteaOID:
		if data, err := hex.AppendDecode([]byte{}, raw[min(2, len(raw)):]); err == nil {
			return data
		}
	case pgtype.TimestamptzOID:
		if t, err := time.Parse("2006-01-02 15:04:05.999999-07", text); err == nil {
			return t.UTC().Format(store.TimeLayout)
		}
	}
	return text
}

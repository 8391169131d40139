package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	textFormat   = 0
	binaryFormat = 1
)

// The identifiers of built-in types, which are the same in every server.
const (
	boolOID    = 16
	byteaOID   = 17
	int8OID    = 20
	int2OID    = 21
	int4OID    = 23
	textOID    = 25
	float4OID  = 700
	float8OID  = 701
	timeOID    = 1184
	numericOID = 1700
	uuidOID    = 2950
	jsonbOID   = 3802
)

const (
	epoch           = 946684800_000000 // of PostgreSQL's times, in microseconds since 1970
	jsonbVersion    = 1
	numericBase     = 10000
	numericDigits   = 5 // of that base hold any uint64
	numericNegative = 0x4000
)

var be = binary.BigEndian

var oidOf = map[value.Type]uint32{
	value.Unknown: textOID, value.Bool: boolOID, value.Int: int8OID, value.Uint: numericOID, value.Float: float8OID,
	value.Text: textOID, value.Bytes: byteaOID, value.Time: timeOID, value.JSON: jsonbOID,
	sqlstore.ID: uuidOID, sqlstore.Small: int4OID,
}

func typeOIDs(types []value.Type) []uint32 {
	oids := make([]uint32, len(types))
	for i, t := range types {
		oids[i] = oidOf[t]
	}
	return oids
}

// appendCell appends a cell in the binary format, after its length.
func appendCell(out []byte, oid uint32, c *sqlstore.Cell) []byte {
	if c.Null {
		return be.AppendUint32(out, math.MaxUint32)
	}
	switch oid {
	case int8OID:
		return be.AppendUint64(be.AppendUint32(out, 8), uint64(c.Int))
	case int4OID:
		return be.AppendUint32(be.AppendUint32(out, 4), uint32(c.Int))
	case float8OID:
		return be.AppendUint64(be.AppendUint32(out, 8), math.Float64bits(c.Float))
	case timeOID:
		return be.AppendUint64(be.AppendUint32(out, 8), uint64(c.Int-epoch))
	case boolOID:
		return append(be.AppendUint32(out, 1), byte(c.Int))
	case numericOID:
		return appendNumeric(out, c)
	case jsonbOID:
		return append(append(be.AppendUint32(out, uint32(1+len(c.Data))), jsonbVersion), c.Data...)
	}
	return append(be.AppendUint32(out, uint32(len(c.Data))), c.Data...)
}

// appendNumeric writes the count of digits, the first one's weight, the sign, the scale and
// the digits. The server strips the leading zeros.
func appendNumeric(out []byte, c *sqlstore.Cell) []byte {
	size, sign := uint64(c.Int), uint16(0)
	if c.Int < 0 && !c.Big {
		size, sign = -size, numericNegative
	}
	words := [4 + numericDigits]uint16{numericDigits, numericDigits - 1, sign}
	for i := len(words) - 1; size > 0; i, size = i-1, size/numericBase {
		words[i] = uint16(size % numericBase)
	}
	out = be.AppendUint32(out, uint32(2*len(words)))
	for _, w := range words {
		out = be.AppendUint16(out, w)
	}
	return out
}

// decodeCell reads the binary format, and reports whether raw was a value of the type.
func decodeCell(c *sqlstore.Cell, oid uint32, raw []byte) bool {
	*c = sqlstore.Cell{Null: raw == nil}
	switch n := len(raw); {
	case raw == nil:
	case oid == int8OID && n == 8:
		c.Int = int64(be.Uint64(raw))
	case oid == int4OID && n == 4:
		c.Int = int64(int32(be.Uint32(raw)))
	case oid == float8OID && n == 8:
		c.Float = math.Float64frombits(be.Uint64(raw))
	case oid == timeOID && n == 8:
		c.Int = int64(be.Uint64(raw)) + epoch
	case oid == uuidOID && n == len(value.ID{}), oid == textOID, oid == byteaOID:
		c.Data = raw
	case oid == boolOID && n == 1:
		c.Int = int64(raw[0])
	case oid == jsonbOID && n > 0 && raw[0] == jsonbVersion:
		c.Data = raw[1:]
	default:
		return oid == numericOID && decodeNumeric(c, raw)
	}
	return true
}

func decodeNumeric(c *sqlstore.Cell, raw []byte) bool {
	if len(raw) < 8 {
		return false
	}
	count, weight, sign := int(be.Uint16(raw)), int(int16(be.Uint16(raw[2:]))), be.Uint16(raw[4:])
	if len(raw) != 8+2*count || count > weight+1 || sign != 0 && sign != numericNegative {
		return false
	}
	var size uint64
	for i := 0; i <= weight; i++ {
		var digit, high, carry uint64
		if i < count {
			digit = uint64(be.Uint16(raw[8+2*i:]))
		}
		high, size = bits.Mul64(size, numericBase)
		size, carry = bits.Add64(size, digit, 0)
		if high+carry != 0 {
			return false
		}
	}
	if sign == numericNegative {
		c.Int = int64(-size)
		return size <= 1<<63
	}
	c.Int, c.Big = int64(size), size > math.MaxInt64
	return true
}

// encodeArguments leaves the type of text to the server, so that it serves for a UUID or JSON.
func encodeArguments(args []any) (values [][]byte, oids []uint32, formats []int16, err error) {
	values, oids, formats = make([][]byte, len(args)), make([]uint32, len(args)), make([]int16, len(args))
	for i, arg := range args {
		switch a := arg.(type) {
		case nil:
		case string:
			values[i] = append([]byte{}, a...)
		case []byte:
			values[i], oids[i], formats[i] = a, byteaOID, binaryFormat
		case bool:
			values[i], oids[i] = strconv.AppendBool(nil, a), boolOID
		case int, int32, int64:
			values[i], oids[i] = fmt.Append(nil, a), int8OID
		case uint64:
			values[i], oids[i] = fmt.Append(nil, a), numericOID
		case float64:
			values[i], oids[i] = value.FormatFloat(nil, a), float8OID
		case time.Time:
			values[i], oids[i] = a.UTC().AppendFormat(nil, store.TimeLayout), timeOID
		default:
			err = fmt.Errorf("a %T cannot be the argument of a statement", arg)
		}
	}
	return values, oids, formats, err
}

// decodeText reads the text format into what store.Store's Select promises.
func decodeText(oid uint32, raw []byte) any {
	if raw == nil {
		return nil
	}
	text := string(raw)
	switch oid {
	case boolOID:
		if text == "t" {
			return int64(1)
		}
		return int64(0)
	case int2OID, int4OID, int8OID, numericOID, float4OID, float8OID:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && oid != float4OID && oid != float8OID {
			return n
		}
		f, _ := strconv.ParseFloat(text, 64) // too large a number is an infinity
		return f
	case byteaOID:
		if data, err := hex.AppendDecode([]byte{}, raw[min(2, len(raw)):]); err == nil {
			return data
		}
	case timeOID:
		if t, err := time.Parse("2006-01-02 15:04:05.999999-07", text); err == nil {
			return t.UTC().Format(store.TimeLayout)
		}
	}
	return text
}

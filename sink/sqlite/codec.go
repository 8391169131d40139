package sqlite

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"
	lib "modernc.org/sqlite/lib"

	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

// notANumber is NaN in a table of format 1, and in a column that is about to change its type.
const notANumber = "NaN"

// arguments are those of one statement, in the form in which the tables hold them.
type arguments struct {
	list []argument
	data []byte
}

type argument struct {
	kind, size int32
	number     int64 // an integer, a float's bits, or an offset in data
}

func (a *arguments) reset() { a.list, a.data = a.list[:0], a.data[:0] }

// addData takes data with something appended.
func (a *arguments) addData(kind int32, longer []byte) {
	a.list = append(a.list, argument{kind, int32(len(longer) - len(a.data)), int64(len(a.data))})
	a.data = longer
}

func (a *arguments) addCell(c *sqlstore.Cell, t value.Type) {
	switch {
	case c.Null:
		a.list = append(a.list, argument{kind: lib.SQLITE_NULL})
	case c.Big:
		a.addData(lib.SQLITE_TEXT, strconv.AppendUint(a.data, uint64(c.Int), 10))
	case t == value.Float || c.IsFloat && t == value.Number:
		a.list = append(a.list, argument{kind: lib.SQLITE_FLOAT, number: int64(math.Float64bits(c.Float))})
	case t == value.Int || t == sqlstore.Small || t == value.Uint || t == value.Number || t == value.Bool:
		a.list = append(a.list, argument{kind: lib.SQLITE_INTEGER, number: c.Int})
	case t == value.Time:
		a.addData(lib.SQLITE_TEXT, appendTime(a.data, c.Int))
	case t == sqlstore.ID:
		a.addData(lib.SQLITE_TEXT, value.ID(c.Data).AppendString(a.data))
	case t == value.Bytes:
		a.addData(lib.SQLITE_BLOB, append(a.data, c.Data...))
	case t != value.Text && t.IsArray():
		a.addData(lib.SQLITE_BLOB, append(a.data, encodeNPY(c.Data)...))
	default:
		a.addData(lib.SQLITE_TEXT, append(a.data, c.Data...))
	}
}

// appendTime writes store.TimeLayout, by way of the one layout that package time writes quickly.
func appendTime(dst []byte, micros int64) []byte {
	t := time.UnixMicro(micros).UTC()
	dst = t.AppendFormat(dst, time.RFC3339)
	point := len(dst) - 1
	dst = strconv.AppendInt(dst[:point], int64(1e6+t.Nanosecond()/1e3), 10)
	dst[point] = '.'
	return append(dst, 'Z')
}

// argumentsOf takes the values that a sqlstore.Conn does.
func argumentsOf(values []any) *arguments {
	a := new(arguments)
	for _, v := range values {
		c, t := sqlstore.Cell{Null: v == nil}, value.Int
		switch v := v.(type) {
		case bool:
			if v {
				c.Int = 1
			}
		case int:
			c.Int = int64(v)
		case int64:
			c.Int = v
		case uint64:
			c.Int, c.Big = int64(v), v > math.MaxInt64
		case float64:
			c.Float, t = v, value.Float
		case time.Time:
			c.Int, t = v.UnixMicro(), value.Time
		case []byte:
			c.Data, t = v, value.Bytes
		case value.Array:
			c.Data, t = encodeNPY(v), value.Bytes
		default:
			c.Data, t = fmt.Append(nil, v), value.Text
		}
		a.addCell(&c, t)
	}
	return a
}

// plain returns the value as store.Store's Select gives it.
func (v *stored) plain() any {
	switch v.kind {
	case lib.SQLITE_INTEGER:
		return v.whole
	case lib.SQLITE_FLOAT:
		return v.float
	case lib.SQLITE_TEXT:
		return string(v.data)
	case lib.SQLITE_BLOB:
		return append([]byte{}, v.data...)
	}
	return nil
}

// decode reports whether v is a value of the type. The cell's data may lie in v's or in the buffer.
func decode(c *sqlstore.Cell, buffer *[]byte, t value.Type, v *stored) bool {
	*c = sqlstore.Cell{Null: v.kind == lib.SQLITE_NULL || t == value.Unknown}
	switch v.kind {
	case lib.SQLITE_INTEGER:
		c.Int, c.Float = v.whole, float64(v.whole)
		return t == value.Int || t == sqlstore.Small || t.IsNumber() || t == value.Bool || c.Null
	case lib.SQLITE_FLOAT:
		c.Float, c.IsFloat = v.float, true
		return t == value.Float || t == value.Number || c.Null
	case lib.SQLITE_BLOB:
		if t.IsArray() {
			var ok bool
			*buffer, ok = appendFromNPY((*buffer)[:0], v.data, t.Element())
			c.Data = *buffer
			return ok
		}
		c.Data = v.data
		return t == value.Bytes || t == value.Text || c.Null
	case lib.SQLITE_TEXT:
		return decodeText(c, buffer, t, v.data)
	}
	return c.Null
}

func decodeText(c *sqlstore.Cell, buffer *[]byte, t value.Type, text []byte) bool {
	if string(text) == notANumber && (t == value.Float || t == value.Number) {
		c.Float, c.IsFloat = math.NaN(), true
		return true
	}
	switch t {
	case value.Text, value.JSON, value.Bytes, value.Unknown:
		c.Data = text
		return true
	case value.Uint, value.Number:
		n, err := strconv.ParseUint(string(text), 10, 64)
		c.Int, c.Big = int64(n), n > math.MaxInt64
		return err == nil
	case value.Time:
		var at time.Time
		err := at.UnmarshalText(text)
		c.Int = at.UnixMicro()
		return err == nil
	case sqlstore.ID:
		id, err := uuid.ParseBytes(text)
		*buffer = append((*buffer)[:0], id[:]...)
		c.Data = *buffer
		return err == nil
	}
	return false
}

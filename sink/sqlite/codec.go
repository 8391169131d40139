package sqlite

import (
	"database/sql/driver"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/sqlstore"
	"github.com/farmrun/farmrun/internal/value"
)

// notANumber is NaN in a table of format 1, and in a column that is about to change its type.
const notANumber = "NaN"

// bind returns an argument in the form in which the tables hold it.
func bind(arg any) driver.Value {
	switch a := arg.(type) {
	case int:
		return int64(a)
	case uint64:
		if a > math.MaxInt64 {
			return strconv.FormatUint(a, 10)
		}
		return int64(a)
	case value.Array:
		return encodeNPY(a)
	case time.Time:
		return a.UTC().Format(store.TimeLayout)
	}
	return arg
}

func bindAll(args []any) []driver.NamedValue {
	bound := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		bound[i] = driver.NamedValue{Ordinal: i + 1, Value: bind(arg)}
	}
	return bound
}

// decode reports whether v is a value of the type. The cell's data may lie in the buffer.
func decode(c *sqlstore.Cell, buffer *[]byte, t value.Type, v driver.Value) bool {
	*c = sqlstore.Cell{Null: v == nil || t == value.Unknown}
	switch v := v.(type) {
	case int64:
		c.Int, c.Float = v, float64(v)
		return t.IsNumber() || t == sqlstore.Small || t == value.Bool || c.Null
	case float64:
		c.Float, c.IsFloat = v, true
		return t == value.Float || t == value.Number || c.Null
	case []byte:
		if t.IsArray() {
			var ok bool
			*buffer, ok = appendFromNPY((*buffer)[:0], v, t.Element())
			c.Data = *buffer
			return ok
		}
		c.Data = v
		return t == value.Bytes || t == value.Text || c.Null
	case string:
		return decodeText(c, buffer, t, v)
	}
	return c.Null
}

func decodeText(c *sqlstore.Cell, buffer *[]byte, t value.Type, text string) bool {
	if text == notANumber && (t == value.Float || t == value.Number) {
		c.Float, c.IsFloat = math.NaN(), true
		return true
	}
	switch t {
	case value.Uint, value.Number:
		n, err := strconv.ParseUint(text, 10, 64)
		c.Int, c.Big = int64(n), n > math.MaxInt64
		return err == nil
	case value.Time:
		at, err := time.Parse(time.RFC3339, text)
		c.Int = at.UnixMicro()
		return err == nil
	case sqlstore.ID:
		id, err := uuid.Parse(text)
		*buffer = append((*buffer)[:0], id[:]...)
		c.Data = *buffer
		return err == nil
	case value.Text, value.JSON, value.Bytes, value.Unknown:
		*buffer = append((*buffer)[:0], text...)
		c.Data = *buffer
		return true
	}
	return false
}

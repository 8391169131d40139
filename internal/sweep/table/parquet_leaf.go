package table

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/value"
)

func logicalType(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// appendLeaf appends a value of Parquet as a parameter. Times and bytes become the text that
// an export in JSON Lines has for them.
func appendLeaf(dst []byte, t parquet.Type, v parquet.Value) ([]byte, error) {
	switch logical := logicalType(t).(type) {
	case nil:
		if v.Kind() == parquet.FixedLenByteArray { // the library does not tell a float16 from other bytes
			return dst, errors.New("has float16, or other bytes of a fixed length")
		}
		return appendPhysical(dst, v), nil
	case *format.IntType:
		switch {
		case logical.IsSigned:
			return appendPhysical(dst, v), nil
		case v.Kind() == parquet.Int32:
			return value.AppendInt(dst, int64(v.Uint32())), nil
		}
		return appendDecimal(dst, strconv.FormatUint(v.Uint64(), 10)), nil
	case *format.StringType, *format.EnumType:
		if !utf8.Valid(v.ByteArray()) {
			return dst, errors.New("has text that is not UTF-8")
		}
		return value.AppendTextBytes(dst, v.ByteArray()), nil
	case *format.JsonType:
		return literal.AppendJSON(dst, v.ByteArray()), nil
	case *format.DecimalType:
		if logical.Scale < 0 || logical.Scale > 100 || len(v.Bytes()) > 64 {
			return dst, errors.New("has a decimal of more than 100 digits")
		}
		scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(logical.Scale)), nil)
		return appendDecimal(dst, new(big.Rat).SetFrac(unscaled(v), scale).FloatString(int(logical.Scale))), nil
	case *format.DateType:
		return value.AppendText(dst, time.Unix(int64(v.Int32())*24*60*60, 0).UTC().Format(time.DateOnly)), nil
	case *format.TimeType:
		return value.AppendText(dst, instant(v, logical.Unit).Format("15:04:05.999999999")), nil
	case *format.TimestampType:
		if !logical.IsAdjustedToUTC {
			return value.AppendText(dst, instant(v, logical.Unit).Format("2006-01-02T15:04:05.999999999")), nil
		}
		return value.AppendText(dst, instant(v, logical.Unit).Format(time.RFC3339Nano)), nil
	case *format.UUIDType:
		id, err := uuid.FromBytes(v.ByteArray())
		return value.AppendText(dst, id.String()), err
	}
	return dst, fmt.Errorf("is of type %v, which no parameter holds", t)
}

func appendPhysical(dst []byte, v parquet.Value) []byte {
	switch v.Kind() {
	case parquet.Boolean:
		return value.AppendBool(dst, v.Boolean())
	case parquet.Int32:
		return value.AppendInt(dst, int64(v.Int32()))
	case parquet.Int64:
		return value.AppendInt(dst, v.Int64())
	case parquet.Float: // 0.1, and not 0.10000000149011612
		f, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v.Float()), 'g', -1, 32), 64)
		return value.AppendFloat(dst, f)
	case parquet.Double:
		return value.AppendFloat(dst, v.Double())
	case parquet.Int96: // Spark's timestamp: nanoseconds, and a Julian day
		const unixEpoch = 2440588
		words := v.Int96()
		at := time.Unix((int64(words[2])-unixEpoch)*24*60*60, int64(words[1])<<32|int64(words[0]))
		return value.AppendText(dst, at.UTC().Format(time.RFC3339Nano))
	}
	return value.AppendText(dst, base64.StdEncoding.EncodeToString(v.ByteArray()))
}

// appendDecimal keeps as text a whole number that is too long for 64 bits, as a config does.
func appendDecimal(dst []byte, text string) []byte {
	if out, ok := literal.AppendNumber(dst, []byte(text)); ok {
		return out
	}
	return value.AppendText(dst, text)
}

func unscaled(v parquet.Value) *big.Int {
	switch v.Kind() {
	case parquet.Int32:
		return big.NewInt(int64(v.Int32()))
	case parquet.Int64:
		return big.NewInt(v.Int64())
	}
	data := v.ByteArray()
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 { // two's complement
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n
}

func instant(v parquet.Value, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(v.Int64()).UTC()
	case *format.MicroSeconds:
		return time.UnixMicro(v.Int64()).UTC()
	}
	return time.Unix(0, v.Int64()).UTC()
}

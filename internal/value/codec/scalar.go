package codec

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/farmrun/farmrun/internal/value"
)

func (s *shape) decodeScalar(v value.Value, out reflect.Value, m mode) error {
	switch s.plain {
	case formBool:
		if v.Kind() != value.KindBool {
			return s.mismatch(v, "true or false")
		}
		out.SetBool(v.Bool())
	case formInt:
		n, ok := v.Int()
		if !ok || out.OverflowInt(n) {
			most := int64(math.MaxInt64) >> (64 - s.typ.Bits())
			return s.mismatch(v, fmt.Sprintf("whole numbers from %d to %d", -most-1, most))
		}
		out.SetInt(n)
	case formUint:
		n, ok := v.Uint()
		if !ok || out.OverflowUint(n) {
			return s.mismatch(v, fmt.Sprintf("whole numbers from 0 to %d", uint64(math.MaxUint64)>>(64-s.typ.Bits())))
		}
		out.SetUint(n)
	case formFloat32, formFloat64:
		f, ok := toFloat(v, s.plain == formFloat32, m)
		if !ok {
			return s.mismatch(v, "a number within its range")
		}
		out.SetFloat(f)
	case formString:
		switch kind := v.Kind(); {
		case kind == value.KindText:
			out.SetString(string(v.Data()))
		case kind >= value.KindList:
			return s.mismatch(v, "text")
		default:
			out.SetString(v.String())
		}
	case formComplex:
		return s.decodeComplex(v, out, m)
	case formDuration:
		return s.decodeDuration(v, out, m)
	case formTime:
		return s.decodeTime(v, out)
	}
	return nil
}

func toFloat(v value.Value, narrow bool, m mode) (float64, bool) {
	if v.Kind().IsNumber() {
		f := v.Float()
		if !narrow {
			return f, true
		}
		g := float64(float32(f))
		return g, math.IsInf(g, 0) == math.IsInf(f, 0) && (g == 0) == (f == 0)
	}
	if m&(column|nested) != 0 { // a parameter's own column is of numbers, and cannot hold these
		switch string(v.Data()) {
		case "NaN":
			return math.NaN(), true
		case "Infinity":
			return math.Inf(1), true
		case "-Infinity":
			return math.Inf(-1), true
		}
	}
	return 0, false
}

func (s *shape) decodeComplex(v value.Value, out reflect.Value, m mode) error {
	parts := [2]value.Value{v, value.AppendInt(nil, 0)}
	if v.Len() == len(parts) {
		for i, item := range v.Items() {
			parts[i] = item
		}
	}
	narrow := out.Kind() == reflect.Complex64
	re, reFits := toFloat(parts[0], narrow, m|nested)
	im, imFits := toFloat(parts[1], narrow, m|nested)
	if !reFits || !imFits {
		return s.mismatch(v, "a number or [real, imaginary]")
	}
	out.SetComplex(complex(re, im))
	return nil
}

func (s *shape) decodeDuration(v value.Value, out reflect.Value, m mode) error {
	if n, ok := v.Int(); ok && (n == 0 || m&units == 0) {
		out.SetInt(n)
		return nil
	}
	d, err := time.ParseDuration(string(v.Data()))
	if err != nil {
		return s.mismatch(v, "a number with a unit, such as 90s or 1h30m")
	}
	out.SetInt(int64(d))
	return nil
}

// Those without a zone mean UTC, so that a task gets the same time on every host.
var timeLayouts = [...]string{
	time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00",
	"2006-01-02 15:04", "2006-01-02T15:04",
}

func (s *shape) decodeTime(v value.Value, out reflect.Value) error {
	into := address(out).(*time.Time)
	if v.Kind() == value.KindTime {
		*into = v.Time()
		return nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, string(v.Data())); err == nil {
			*into = t
			return nil
		}
	}
	return s.mismatch(v, "a time such as 2024-05-17 or 2024-05-17T09:30:00Z")
}

func (s *shape) decodeBytes(v value.Value, out reflect.Value, m mode) error {
	var data []byte
	switch kind := v.Kind(); {
	case kind == value.KindText && m&column != 0 && m&nested != 0:
		var err error
		data, err = base64.StdEncoding.AppendDecode([]byte{}, v.Data())
		if err != nil {
			return s.mismatch(v, "base64 inside a list or a map")
		}
	case kind == value.KindText || kind == value.KindBytes:
		data = bytes.Clone(v.Data())
	default:
		return s.mismatch(v, "bytes or text")
	}
	switch {
	case out.Kind() == reflect.Slice:
		out.SetBytes(data)
	case len(data) == out.Len():
		copy(out.Bytes(), data)
	default:
		return s.mismatch(v, fmt.Sprintf("exactly %d bytes", out.Len()))
	}
	return nil
}

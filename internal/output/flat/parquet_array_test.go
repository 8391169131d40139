package flat

import (
	"bytes"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/value"
)

func TestArraysAreNestedLists(t *testing.T) {
	tab := table("int16[]", "grid", "mixed")
	tab.Columns[0].MinDimensions, tab.Columns[0].MaxDimensions = 2, 2
	tab.Columns[1].MinDimensions, tab.Columns[1].MaxDimensions = 1, 2
	cells := []value.Value{
		storetest.Array("int16", []int{2, 3}, 1, 2, 3, 4, 5, 0xffff), storetest.Array("int16", []int{2, 0}), storetest.Array("int16", []int{0}), nil,
	}
	var out bytes.Buffer
	p := newParquetWriter(&out, tab, Options{})
	for _, cell := range cells {
		storetest.Check(t, p.Write(row(cell, cell)))
	}
	storetest.Check(t, p.Close())

	r := parquet.NewReader(bytes.NewReader(out.Bytes()))
	if schema := r.Schema().String(); strings.Count(schema, "(LIST)") != 2 || !strings.Contains(schema, "(INT(16,true))") || !strings.Contains(schema, "mixed (JSON)") {
		t.Errorf("the schema is %s", schema)
	}
	for _, want := range []any{
		[]any{[]any{int32(1), int32(2), int32(3)}, []any{int32(4), int32(5), int32(-1)}}, []any{[]any{}, []any{}}, []any{}, nil,
	} {
		got := map[string]any{}
		storetest.Check(t, r.Read(&got))
		if !reflect.DeepEqual(got["grid"], want) {
			t.Errorf("read %#v, want %#v", got["grid"], want)
		}
	}
	err := newParquetWriter(io.Discard, tab, Options{}).Write(row(storetest.Array("int16", []int{1}, 1), nil))
	storetest.WantError(t, err, nil, `column "grid" holds an array of shape [1]`)
}

package storetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

var arrayTests = map[string]func(*testing.T, Backend){
	"ArraysKeepTypeShapeAndBits":   testArrayBits,
	"MixedArraysLoseNoValue":       testMixedArrays,
	"ArraysAreComparedWithLists":   testArrayConditions,
	"ArrayMayBeNamedLikeTheShapes": testShapesName,
}

// Array returns an array of a type such as "int8", whose elements have these bits.
func Array(element string, shape []int, bits ...uint64) value.Value {
	e := value.Type(element + "[]").Element()
	var data []byte
	for _, b := range bits {
		data = e.AppendBits(data, b)
	}
	v, err := value.AppendArray(nil, e, shape, data)
	if err != nil {
		panic(err)
	}
	return v
}

func field(name string, v value.Value) value.Value {
	return value.AppendValue(value.AppendText(value.AppendMap(nil, 1), name), v)
}

// awkwardBits has the extremes of an element, as a whole number and as a float, and every 16 bits.
func awkwardBits(e value.Element) []uint64 {
	if e.Kind == 'b' {
		return []uint64{0, 1, 1, 0}
	}
	top := uint64(1) << (8*e.Size - 1)
	bits := []uint64{0, 1, top, top - 1, math.MaxUint64, 0x7ff0000000000001, 0x7f800001, 10000}
	rng := rand.New(rand.NewPCG(1, 2))
	count := uint64(100)
	if e.Size == 2 {
		count = 1 << 16
	}
	for n := range count {
		bits = append(bits, rng.Uint64()<<16|n)
	}
	return bits
}

func testArrayBits(t *testing.T, b Backend) {
	address := b.Address(t)
	for _, e := range value.Elements {
		t.Run(e.String(), func(t *testing.T) { testElement(t, address, e) })
	}
}

func testElement(t *testing.T, address string, e value.Element) {
	name, bits := e.String(), awkwardBits(e)
	values := []value.Value{
		Array(name, []int{len(bits)}, bits...), Array(name, []int{2, len(bits) / 2}, bits...), Array(name, []int{1, 2, 1, 1, 2, 1}, bits[:4]...),
		Array(name, []int{0}), JSON("null"), Array(name, []int{0, 3}), Array(name, []int{2, 0, 1}), Array(name, []int{1}, 1),
	}
	c := Open(t, address, name).Own().Define(Signature("p:"+string(e.Type()), "declared:"+string(e.Type())))
	var records []store.Record
	for n, v := range values {
		failed := failure(100+n, "no")
		failed.Params = list(v)
		body := value.AppendValue(value.AppendText(value.AppendValue(value.AppendText(value.AppendMap(nil, 2), "declared"), v), "found"), v)
		records = append(records, record(n, list(v), body), failed)
	}
	c.Commit(records[:4]...)
	c.Commit(records[4:]...)
	table, rows := c.Read(store.Query{})
	_, failed := c.Read(failures)
	for n, v := range values {
		for _, cell := range append(rows[n].Cells, failed[n].Cells...) {
			if string(cell) != string(v) {
				t.Fatalf("row %d of %s is %.80x, want %.80x", n, name, []byte(cell), []byte(v))
			}
		}
	}
	found := table.Columns[2]
	Equal(t, fmt.Sprint(found.Type, " ", found.MinDimensions, found.MaxDimensions), name+"[] 1 6")
}

func testMixedArrays(t *testing.T, b Backend) {
	one := func(element string, bits uint64) value.Value { return Array(element, []int{1}, bits) }
	tenth := one("float32", uint64(math.Float32bits(0.1)))
	floats := Array("float64", []int{2, 2}, math.Float64bits(1<<60), math.Float64bits(math.NaN()), math.Float64bits(-1e-300), math.Float64bits(math.Inf(-1)))
	address, campaigns := b.Address(t), 0
	for _, mix := range []struct {
		want   value.Type
		values []value.Value
	}{
		{"int16[]", []value.Value{one("int8", 0x80), one("uint8", 0xff)}},
		{"int64[]", []value.Value{one("int16", 0x8000), one("uint32", math.MaxUint32), Array("uint8", []int{0, 3})}},
		{"uint64[]", []value.Value{one("uint64", math.MaxUint64), one("uint32", math.MaxUint32)}},
		{"float32[]", []value.Value{one("float16", 0x8001), tenth}},
		{"float64[]", []value.Value{one("float16", 0xfbff), one("int64", 1<<53), tenth}},
		{"float64[]", []value.Value{one("uint64", 7), one("int8", 0xff)}},
		{value.JSON, []value.Value{one("int64", 1<<53+1), floats, tenth}},
		{value.JSON, []value.Value{one("uint64", math.MaxUint64), one("int8", 0xff)}},
		{value.JSON, []value.Value{one("bool", 1), Array("int8", []int{2, 0}), Array("float32", []int{0})}},
		{value.JSON, []value.Value{tenth, JSON(`"text"`), JSON("[1, [2]]")}},
	} {
		for turn := range len(mix.values) + 1 { // each value comes first once, and then all come in one batch
			campaigns++
			t.Run(fmt.Sprint(campaigns), func(t *testing.T) { // which gives its connections back
				c := Open(t, address, fmt.Sprint("c", campaigns)).Own().Define(Signature("", ""))
				commitInTurn(c, mix.values, turn)
				Equal(t, c.Describe().Tables[0].Columns[0].Type, mix.want)
			})
		}
	}
}

// commitInTurn stores each value under one key, starting with values[first], and wants them all back.
func commitInTurn(c *Campaign, values []value.Value, first int) {
	var records []store.Record
	var want []string
	for n, v := range values {
		records, want = append(records, record(n, list(), field("a", v))), append(want, string(v.AppendJSON(nil)))
	}
	if first == len(records) {
		c.Commit(records...)
	} else {
		for _, r := range slices.Concat(records[first:], records[:first]) {
			c.Commit(r)
		}
	}
	c.WantRows(store.Query{}, want...)
}

func testArrayConditions(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "c").Own().Define(Signature("", "a:int8[]"))
	c.Commit(record(0, list(), list(Array("int8", []int{2}, 1, 2))), record(1, list(), list(Array("int8", []int{1}, 3))), record(2, list(), list(nil)))
	where := func(text string) store.Query {
		conditions, err := store.ParseWhere(text)
		Check(t, err)
		return store.Query{Where: conditions}
	}
	c.WantRows(where(`a = "[1, 2]"`), "[1,2]")
	c.WantRows(where("a != null"), "[1,2]", "[3]")
	WantError(t, c.tryRead(t.Context(), where("a > 3")), nil, `"a" holds values of type int8[]`)
}

func testShapesName(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "c").Own().Define(Signature("", ""))
	empty := Array("int8", []int{0, 3})
	c.Commit(record(0, list(), field("_shape", empty)))
	_, rows := c.Read(store.Query{})
	Equal(t, rows[0].Cells, []value.Value{empty})
}

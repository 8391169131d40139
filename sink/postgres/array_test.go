package postgres

import (
	"math"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/test/testbed"
	"github.com/farmrun/farmrun/internal/value"
)

func TestArraysAreNative(t *testing.T) {
	address := testbed.Database(t)
	c := storetest.Open(t, address, "c").Own().Define(storetest.Signature("x:int", "walk:float64[] grid:uint8[]"))
	r := storetest.Result(0)
	r.Body = append(value.AppendList(nil, 2), storetest.Array("float64", []int{2}, math.Float64bits(0.5), math.Float64bits(2))...)
	r.Body = append(r.Body, storetest.Array("uint8", []int{2, 2}, 1, 2, 255, 4)...)
	c.Commit(r)
	c.WantSelect("SELECT pg_typeof(walk)::text, walk[2], (SELECT sum(x) FROM unnest(walk) x), pg_typeof(grid)::text, grid[2][1] FROM c",
		"double precision[] 2 2.5 smallint[] 255")

	pg := user(t, address)
	for _, edit := range []string{"256", "NULL"} {
		run(t, pg, "UPDATE c SET grid[1][1] = "+edit)
		err := c.Store.Read(t.Context(), store.Query{}, nil, func(*store.Row) error { return nil })
		storetest.WantError(t, err, nil, `column "grid" holds a value that is not of type uint8[]`)
	}
}

func BenchmarkArrayEncoding(b *testing.B) {
	a := storetest.Array("float64", []int{1000}, make([]uint64, 1000)...)
	c, plan := &cell{Data: a}, pgTypes[a.Type()].encode
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		out, _ = plan.Encode(c, out[:0])
	}
}

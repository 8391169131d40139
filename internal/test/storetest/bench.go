package storetest

import (
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// Bench measures a store on a table of so many rows, with one parameter and one result.
func Bench(b *testing.B, address string, rows int) {
	const perBatch, perPoll = 50_000, 1000
	c := Open(b, address, "c").Own().Define(Signature("x:int", "y:float"))
	fill := func(b *testing.B) {
		var r store.Record
		var records []byte
		for first := 0; first < rows; first += perBatch {
			b.StopTimer()
			batch := c.Batch()
			records = records[:0]
			for n := first; n < first+perBatch; n++ {
				r = record(n, value.AppendInt(value.AppendList(r.Params[:0], 1), int64(n)), value.AppendFloat(value.AppendList(r.Body[:0], 1), float64(n)/7))
				records = r.Append(records)
			}
			batch.Records = records
			b.StartTimer()
			_, err := c.Owner.Commit(b.Context(), batch)
			Check(b, err)
		}
	}
	measure := func(name string, perCall int, call func(*testing.B) int) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Equal(b, call(b), perCall)
			}
			b.ReportMetric(float64(b.N*perCall)/b.Elapsed().Seconds(), "rows/s")
		})
	}
	read := func(b *testing.B, q store.Query) (n int) {
		Check(b, c.Store.Read(b.Context(), q, nil, func(*store.Row) error {
			n++
			return nil
		}))
		return n
	}
	measure("Commit", rows, func(b *testing.B) int {
		b.StopTimer()
		Check(b, c.Owner.Drop(b.Context()))
		c.Own().Define(c.Signatures...)
		fill(b)
		return int(c.Owner.Campaign().LastSeq)
	})
	if c.Owner.Campaign().LastSeq == 0 { // Commit was not among the benchmarks asked for
		fill(b)
	}
	measure("Known", rows, func(b *testing.B) (n int) {
		Check(b, c.Owner.Known(b.Context(), func(store.Known) { n++ }))
		return n
	})
	measure("Read", rows, func(b *testing.B) int { return read(b, store.Query{}) })
	measure("ReadNoMeta", rows, func(b *testing.B) int { return read(b, store.Query{NoMeta: true}) })
	poll := store.Query{BySeq: true, After: int64(rows - perPoll), Through: int64(rows)}
	read(b, poll) // the first makes the index
	measure("ReadBySeq", perPoll, func(b *testing.B) int { return read(b, poll) })
}

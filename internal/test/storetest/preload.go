package storetest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
)

// Pipeline commits batches as a master does under load: each while the next is preloaded.
func (c *Campaign) Pipeline(batches ...*store.Batch) (receipts []store.Receipt) {
	c.T.Helper()
	for i, b := range batches {
		for _, ahead := range batches[i:min(i+2, len(batches))] {
			c.Owner.Preload(c.T.Context(), ahead)
		}
		receipt, err := c.Owner.Commit(c.T.Context(), b)
		Check(c.T, err)
		receipts = append(receipts, receipt)
	}
	return receipts
}

// randomRecord is mostly plain, and otherwise any of what changes how a batch is stored.
func randomRecord(rng *rand.Rand, n int, failed *[]int) store.Record {
	r := Result(n)
	r.Replicate, r.Rank = 0, 1
	switch rng.IntN(40) {
	case 0:
		r.Replicate = 5
	case 1:
		r.Rank = 5
	case 2:
		r.Attempts = 5
	case 3:
		r.Body = JSON(`{"y": 1, "found%d": "a\u0000"}`, rng.IntN(2))
	case 4:
		r.Body = JSON(`["no number"]`)
	case 5:
		r.Body = JSON(`[null]`)
	case 6, 7:
		r = failure(n, "no")
		*failed = append(*failed, n)
	case 8, 9:
		if last := len(*failed) - 1; last >= 0 {
			r = retried(Result((*failed)[last]))
			*failed = (*failed)[:last]
		}
	}
	return r
}

func testPreloading(t *testing.T, b Backend) {
	address := b.Address(t)
	for seed := range uint64(4) {
		var receipts [2][]store.Receipt
		var rows [2][]store.Row
		for way := range 2 {
			c := Open(t, address, fmt.Sprint("c", seed, "_", way))
			rng := rand.New(rand.NewPCG(seed, 0))
			var failed []int
			n := 0
			for range 2 {
				c.Own().Define(Signature("x:int", "y:int"))
				var batches []*store.Batch
				for range 12 {
					records := make([]store.Record, rng.IntN(9))
					for i := range records {
						records[i] = randomRecord(rng, n, &failed)
						n++
					}
					if way == 0 {
						receipts[0] = append(receipts[0], c.Commit(records...))
					} else {
						batches = append(batches, c.Batch(records...))
					}
				}
				receipts[way] = append(receipts[way], c.Pipeline(batches...)...)
			}
			for _, q := range []store.Query{{}, failures} {
				_, read := c.Read(q)
				for i := range read {
					read[i].Failure.Error = "" // it names the table
				}
				rows[way] = append(rows[way], read...)
			}
			Check(t, c.Owner.Release(t.Context(), "done"))
		}
		Equal(t, receipts[1], receipts[0])
		Equal(t, rows[1], rows[0])
	}
}

func testMixedForms(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "c").Own().Define(Signature("x:int", "y:int z:float"))
	var records []store.Record
	for n, body := range []string{`[1, 1.5]`, `{"z": 2.5}`, `[null, 3]`, `{"w": 4}`, `[5, null]`, `[6]`, `[70000, -0.5]`, `{}`} {
		records = append(records, record(n, JSON("[%d]", n), JSON("%s", body)))
	}
	c.Commit(records...)
	c.WantRows(store.Query{}, "0 1 1.5 null", "1 null 2.5 null", "2 null 3 null", "3 null null 4",
		"4 5 null null", "5 6 null null", "6 70000 -0.5 null", "7 null null null")
}

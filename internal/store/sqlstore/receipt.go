package sqlstore

import (
	"cmp"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
)

// batchCounts is how many rows of each kind a batch has.
type batchCounts struct {
	number            int64
	results, failures int64
}

// receipts keeps what the next receipt must tell. It is noted before each COMMIT, so that a
// batch whose reply was lost still gets its receipt when it comes again.
type receipts struct {
	last  batchCounts
	given map[string]bool // for each warning, whether a receipt has held it
}

func (r *receipts) note(stored batchCounts, warnings []string) {
	r.last = cmp.Or(stored, r.last)
	for _, text := range warnings {
		if _, known := r.given[text]; !known {
			r.given[text] = false
		}
	}
}

func (r *receipts) take(batch, lastSeq int64) store.Receipt {
	out := store.Receipt{LastSeq: lastSeq}
	if r.last.number == batch {
		out.Results, out.Failures = r.last.results, r.last.failures
	}
	for _, text := range slices.Sorted(maps.Keys(r.given)) {
		if !r.given[text] {
			r.given[text] = true
			out.Warnings = append(out.Warnings, text)
		}
	}
	return out
}

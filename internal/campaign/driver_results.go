package campaign

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	// smallResult is the size up to which a result takes no more memory than knowing of its task.
	smallResult = 256
	// keptBytes of larger results stay in memory, so that a small campaign is read only once.
	keptBytes = 4 << 20
	// windowBytes bounds what is read ahead of the others, apart from a single larger result.
	windowBytes = 4 << 20
)

// A storedResult is a result of an earlier run.
type storedResult struct {
	function string
	seq      int64
	size     int
	body     value.Value // nil while it is only in the store
}

// storedResults gives a replay its results, and reads the large ones from the store as they are asked for.
type storedResults struct {
	store    store.Store
	kept     int             // bytes, towards keptBytes
	left     []*storedResult // in the store; by sequence number once sort has been called
	from, to int             // left[from:to] is the window, whose bodies have been read
}

func (s *storedResults) add(function string, row *store.Row) *storedResult {
	r := &storedResult{function: function, seq: row.Seq, size: len(row.Encoded)}
	if r.size > smallResult {
		s.kept += r.size
	}
	if r.size <= smallResult || s.kept <= keptBytes {
		r.body = slices.Clone(row.Encoded)
	} else {
		s.left = append(s.left, r)
	}
	return r
}

func bySeq(a, b *storedResult) int { return cmp.Compare(a.seq, b.seq) }

func (s *storedResults) sort() { slices.SortFunc(s.left, bySeq) }

// get returns a result's encoding. It is quickest where results are asked for in commit order.
func (s *storedResults) get(ctx context.Context, r *storedResult) (value.Value, error) {
	if r.body != nil {
		return r.body, nil
	}
	s.moveWindow(r)
	window := s.left[s.from:s.to]
	read := map[string]bool{}
	for _, first := range window {
		if read[first.function] {
			continue
		}
		read[first.function] = true
		q := store.Query{Function: first.function, BySeq: true, After: first.seq - 1, Through: window[len(window)-1].seq, Encoded: true, NoMeta: true}
		err := s.store.Read(ctx, q, nil, func(row *store.Row) error {
			if i, ok := slices.BinarySearchFunc(window, &storedResult{seq: row.Seq}, bySeq); ok {
				window[i].body = slices.Clone(row.Encoded)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if r.body == nil {
		return nil, fmt.Errorf("the row with _seq %d was deleted from %s during the run; run again to compute it anew", r.seq, s.store)
	}
	return r.body, nil
}

// moveWindow starts the window at r. It doubles while one follows on another, so that a driver
// which asks in another order reads little that it does not need.
func (s *storedResults) moveWindow(r *storedResult) {
	for _, old := range s.left[s.from:s.to] {
		old.body = nil
	}
	at, _ := slices.BinarySearchFunc(s.left, r, bySeq)
	most := 1
	if at == s.to {
		most = 2 * (s.to - s.from)
	}
	s.from, s.to = at, at+1
	for bytes := r.size; s.to < min(at+most, len(s.left)) && bytes+s.left[s.to].size <= windowBytes; s.to++ {
		bytes += s.left[s.to].size
	}
}

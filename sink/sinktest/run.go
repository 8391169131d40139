package sinktest

import (
	"context"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/sink"
)

// tries is how often in a row Write may fail.
const tries = 6

// A run treats an open sink as a run of farmrun does.
type run struct {
	*trial
	sink sink.Sink
	at   int // the sink has the results up to this one
}

func (t *trial) open() *run {
	t.Helper()
	r := t.reopen()
	if t.exact && r.at < t.cursor {
		t.Fatalf("after Close and Open, LastSeq is %d; want %d", int64(r.at)*t.stride, int64(t.cursor)*t.stride)
	}
	return r
}

// reopen opens a sink that may have been killed.
func (t *trial) reopen() *run {
	t.Helper()
	s, err := t.suite.Open(t.Context(), t.spec())
	t.must(err, "Open")
	if s == nil {
		t.Fatal("Open returned neither a sink nor an error")
	}
	_, t.exact = s.(sink.Resumer)
	r := &run{trial: t, sink: s, at: t.cursor}
	r.locate()
	return r
}

// locate finds where to go on, after Open or an error.
func (r *run) locate() {
	r.Helper()
	if p, ok := r.sink.(store.Publisher); ok {
		r.must(p.Align(r.campaign), "Align")
	}
	s, ok := r.sink.(sink.Resumer)
	if !ok {
		r.at = r.cursor
		return
	}
	seq, err := s.LastSeq(r.Context())
	r.must(err, "LastSeq")
	r.at = int(seq / r.stride)
	if seq < 0 || seq%r.stride != 0 || r.at > r.given {
		r.Fatalf("LastSeq is %d, which is not the sequence number of any result that the sink was given", seq)
	}
}

func (r *run) write(ctx context.Context, last int) error {
	batch := r.batch(r.at, last)
	r.given = max(r.given, r.at+batch.Len())
	if err := r.sink.Write(ctx, batch); err != nil {
		r.locate()
		return err
	}
	r.at += batch.Len()
	if _, ok := r.sink.(store.Confirmer); !ok {
		r.cursor = r.at
	}
	return nil
}

// deliver writes the results that the sink lacks, up to last.
func (r *run) deliver(last int) {
	r.Helper()
	for failures := 0; r.at < last; {
		before := r.given
		if err := r.write(r.Context(), last); err != nil {
			failures++
			if failures == tries {
				r.Fatalf("Write keeps failing: %v", err)
			}
		} else if r.at >= before {
			failures = 0
		}
	}
	if p, ok := r.sink.(store.Publisher); ok {
		r.must(p.Publish(int64(r.at)*r.stride, false), "Publish")
	}
}

func (r *run) close() {
	r.Helper()
	if c, ok := r.sink.(store.Confirmer); ok {
		r.must(c.Confirm(r.Context()), "Confirm")
	}
	r.must(r.sink.Close(), "Close")
	r.cursor = r.at
}

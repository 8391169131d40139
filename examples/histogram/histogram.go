package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"

	"github.com/farmrun/farmrun/sink"
)

// A histogram counts the results' steps in bins. It saves the counts together with the last
// sequence number, in one rename, so no kill can make it count a result twice or miss one.
type histogram struct {
	path  string
	Width int         `json:"width"`
	Seq   int64       `json:"seq"`
	Bins  map[int]int `json:"bins"` // by the bin's lower edge
}

func open(_ context.Context, spec sink.Spec) (sink.Sink, error) {
	options := struct {
		Path  string
		Width int
	}{"histogram.json", 10}
	if err := spec.Decode(&options); err != nil {
		return nil, err
	}
	h := &histogram{path: spec.Path(options.Path), Width: options.Width, Bins: map[int]int{}}
	saved, err := os.ReadFile(h.path)
	if err == nil {
		err = json.Unmarshal(saved, h)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if h.Width < 1 || h.Width != options.Width {
		err = errors.New("width must be at least 1; to change it, remove " + h.path)
	}
	return h, err
}

func (h *histogram) Write(_ context.Context, batch sink.Batch) error {
	next := *h // h must not change unless the file does
	next.Seq, next.Bins = batch.Seq(batch.Len()-1), maps.Clone(h.Bins)
	for i := range batch.Len() {
		var r Result
		if err := batch.Result(i, &r); err != nil {
			return err
		}
		next.Bins[r.Steps/h.Width*h.Width]++
	}
	text, _ := json.Marshal(next) // whole numbers always encode
	err := os.WriteFile(h.path+".tmp", text, 0o666)
	if err == nil {
		err = os.Rename(h.path+".tmp", h.path)
	}
	if err == nil {
		*h = next
	}
	return err
}

func (h *histogram) LastSeq(context.Context) (int64, error) { return h.Seq, nil }

func (h *histogram) Close() error { return nil }

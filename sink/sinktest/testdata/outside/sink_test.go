// Package outside is a user's module. It has one right sink and, on request, a flaw in it.
package outside

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/farmrun/farmrun/sink"
	"github.com/farmrun/farmrun/sink/sinktest"
)

var flaw = os.Getenv("FLAW")

// A log appends "seq n" lines.
type log struct {
	file *os.File
	out  *bufio.Writer
	seq  int64
}

type resumer struct{ *log }

func (r resumer) LastSeq(context.Context) (int64, error) { return r.seq, nil }

func open(_ context.Context, spec sink.Spec) (sink.Sink, error) {
	var o struct {
		Path   string
		Resume bool
	}
	if err := spec.Decode(&o); err != nil {
		return nil, err
	}
	path := spec.Path(o.Path)
	saved, _ := os.ReadFile(path)
	whole := string(saved)[:strings.LastIndex(string(saved), "\n")+1] // drops a torn line
	if flaw == "truncates" {
		whole = ""
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	l := &log{file: f, out: bufio.NewWriter(f)}
	if words := strings.Fields(whole); len(words) > 0 {
		l.seq, _ = strconv.ParseInt(words[len(words)-2], 10, 64)
	}
	switch flaw {
	case "counts":
		l.seq = int64(strings.Count(whole, "\n"))
	case "forgets":
		l.seq = 0
	case "notes-late", "notes-early":
		info, err := os.Stat(path + ".seq")
		l.seq = 0
		if err == nil {
			l.seq = info.Size()
		}
	}
	if err := f.Truncate(int64(len(whole))); o.Resume {
		return resumer{l}, err
	} else {
		return l, err
	}
}

// note keeps the sequence number apart from the results, as a file's size.
func (l *log) note(seq int64) {
	f, _ := os.OpenFile(l.file.Name()+".seq", os.O_WRONLY|os.O_CREATE, 0o600)
	_ = f.Truncate(seq)
	f.Close()
}

func (l *log) Write(ctx context.Context, batch sink.Batch) error {
	last := batch.Seq(batch.Len() - 1)
	switch {
	case flaw == "swallows" && ctx.Err() != nil:
		return nil
	case flaw == "refuses-repeats" && batch.Seq(0) <= l.seq:
		return fmt.Errorf("duplicate key %d", batch.Seq(0))
	case flaw == "notes-early":
		l.note(last)
		time.Sleep(time.Millisecond)
	}
	for i := range batch.Len() {
		var r struct{ N int }
		if err := batch.Result(i, &r); err != nil {
			return err
		}
		fmt.Fprintln(l.out, batch.Seq(i), r.N)
	}
	l.seq = last
	if flaw == "buffers" {
		return nil
	}
	err := l.out.Flush()
	if flaw == "notes-late" {
		time.Sleep(time.Millisecond)
		l.note(last)
	}
	return err
}

func (l *log) Close() error {
	l.out.Flush()
	return l.file.Close()
}

func held(spec sink.Spec) (numbers []int, err error) {
	saved, err := os.ReadFile(spec.Path("log.txt"))
	for line := range strings.Lines(string(saved)) {
		var seq, n int
		if _, err := fmt.Sscan(line, &seq, &n); err != nil {
			return nil, err
		}
		numbers = append(numbers, n)
	}
	return numbers, err
}

func TestPlain(t *testing.T) {
	sinktest.Run(t, sinktest.Suite{Open: open, Options: map[string]any{"path": "log.txt"}, Held: held})
}

func TestResumer(t *testing.T) {
	sinktest.Run(t, sinktest.Suite{Open: open, Options: map[string]any{"path": "log.txt", "resume": true}, Held: held})
}

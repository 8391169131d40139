package worker

import (
	"io"
	"sync/atomic"
	"testing"
)

func TestStderrThatNobodyReadsDoesNotHoldUpTheRank(t *testing.T) {
	reader, stderr := io.Pipe()
	var count atomic.Uint64
	o, printer, err := newOutput(stderr, &count)
	if err != nil {
		t.Fatal(err)
	}
	defer printer.Close()
	for _, text := range []string{"first task\n", "second task\n"} {
		mark := count.Load()
		if _, err := printer.WriteString(text); err != nil {
			t.Fatal(err)
		}
		if got := o.since(mark); got != text {
			t.Errorf("the task printed %q, want %q", got, text)
		}
	}
	o.close()
	go func() {
		<-o.done
		_ = stderr.Close()
	}()
	if all, _ := io.ReadAll(reader); string(all) != "first task\nsecond task\n" {
		t.Errorf("stderr got %q", all)
	}
}

package farm_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/farm"
)

// bytesHeld counts the live heap, and this process's open files in a folder.
func bytesHeld(dir string) int64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	held := int64(memory.HeapAlloc)
	open, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range open {
		target, _ := os.Readlink(path)
		if info, err := os.Stat(path); err == nil && strings.HasPrefix(target, dir) {
			held += info.Size()
		}
	}
	return held
}

func TestReplayHoldsFewResultsInAnyOrder(t *testing.T) {
	const results, size = 100, 400_000
	config, temporary := filepath.Join(t.TempDir(), "large.yaml"), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	if err := os.WriteFile(config, []byte("seed: 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	type point struct{ I byte }
	fill := func(_ context.Context, p point) ([]byte, error) { return bytes.Repeat([]byte{p.I}, size), nil }
	functions := []*farm.Task[point, []byte]{farm.Func("even", fill), farm.Func("odd", fill)}
	for _, step := range []int{1, 1, 37} { // the first run computes, and the others replay
		var most int64
		before := bytesHeld(temporary)
		s, err := farm.Run(t.Context(), config, functions[0], functions[1], farm.Driver(func(ctx context.Context, c *farm.Campaign) error {
			for n := range results {
				i := byte(n * step % results)
				out, err := functions[i%2].Map(ctx, c, []point{{i}})
				if err != nil {
					return err
				}
				if bytes.Count(out[0], []byte{i}) != size {
					return fmt.Errorf("task %d got another's result", i)
				}
				if n%25 == 24 {
					most = max(most, bytesHeld(temporary)-before)
				}
			}
			return nil
		}))
		if err != nil || s.Done != results || step > 1 && s.Ran > 0 {
			t.Fatalf("%+v, %v", s, err)
		}
		if s.Ran == 0 && most > results*size/2 {
			t.Errorf("a replay of %d bytes held %d", results*size, most)
		}
	}
}

package command

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestSmallCommandDoesNotInheritOurPeak(t *testing.T) {
	ballast := slices.Repeat([]byte{1}, 64<<20)
	defer runtime.KeepAlive(ballast)
	for _, line := range []string{"true", "sleep 0.05"} {
		attempt := newTask(t.Context(), nil)
		_, failure := runTask(open(t, Spec{Line: line}), attempt, "")
		if got := attempt.Usage.Memory; failure != nil || got <= 0 || got > 16<<20 {
			t.Errorf("%s took %d bytes: %v", line, got, failure)
		}
	}
}

// The shell dies without waiting for dd, so the kernel's account lacks that.
func TestKilledPipelineIsMeasured(t *testing.T) {
	c := open(t, Spec{Line: "dd if=/dev/zero bs=50M count=1 | { head -c1 >/dev/null; touch full; sleep 600; }"})
	ctx, cancel := context.WithCancel(t.Context())
	attempt, ended := newTask(ctx, nil), make(chan struct{})
	go func() {
		defer close(ended)
		runTask(c, attempt, "")
	}()
	testbed.Eventually(t, "dd has filled its buffer", func() bool { _, err := os.Stat(filepath.Join(c.spec.Dir, "full")); return err == nil })
	cancel()
	<-ended
	if got := attempt.Usage.Memory; got < 50<<20 || got > 60<<20 {
		t.Errorf("it took %d bytes", got)
	}
}

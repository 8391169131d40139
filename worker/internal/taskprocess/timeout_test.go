package taskprocess

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestTimeoutEndsDerivedContextsAsTheStandardOneDoes(t *testing.T) {
	start := time.Now()
	ctx, cancel := withTimeout(t.Context(), 250*time.Millisecond)
	defer cancel()
	derived, stop := context.WithTimeout(ctx, time.Hour)
	defer stop()
	<-derived.Done()
	if !errors.Is(derived.Err(), context.DeadlineExceeded) || !errors.Is(context.Cause(ctx), context.DeadlineExceeded) || time.Since(start) < 250*time.Millisecond {
		t.Errorf("after %v the error is %v, and the cause %v", time.Since(start), derived.Err(), context.Cause(ctx))
	}
}

func TestStopEndsAContextWithATimeout(t *testing.T) {
	parent, stop := context.WithCancel(t.Context())
	ctx, cancel := withTimeout(parent, time.Hour)
	defer cancel()
	stop()
	<-ctx.Done()
	if !errors.Is(ctx.Err(), context.Canceled) {
		t.Errorf("the error is %v", ctx.Err())
	}
}

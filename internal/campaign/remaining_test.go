package campaign

import (
	"slices"
	"testing"
)

func TestSpansSkipExactlyTheirPositions(t *testing.T) {
	skipped := spansOf([]int64{7, 0, 4, 1, 3, 4, 5})
	var left []int64
	for p := skipped.after(0); p < 10; p = skipped.after(p + 1) {
		left = append(left, p)
	}
	if want := []int64{2, 6, 8, 9}; !slices.Equal(left, want) {
		t.Errorf("got %v, want %v", left, want)
	}
}

func TestRelaunchDoesNotRetryAFailureTwice(t *testing.T) {
	c := &Owned{plan: new(Plan), Options: OpenOptions{RetryFailed: true, FirstRun: 4}}
	if !c.countFailure(3) || c.countFailure(4) || c.FailedInCall != 1 {
		t.Error("want a retry of run 3's failure, and only a count of run 4's, which this call launched")
	}
}

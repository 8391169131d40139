package testbed

import (
	"slices"
	"strings"
	"testing"
)

func TestSlurmRunsAStepOnEveryNode(t *testing.T) {
	s := NewSlurm(t, 2, 1)
	out, err := s.Try("srun", "--nodes=2", "--immediate=30", "hostname")
	if hosts := slices.Sorted(strings.FieldsSeq(out)); err != nil || !slices.Equal(hosts, s.Names()) {
		t.Errorf("got %q, %v", out, err)
	}
}

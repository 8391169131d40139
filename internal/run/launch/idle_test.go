package launch

import (
	"strings"
	"testing"
)

func TestIdleCoresAndGPUsAreCounted(t *testing.T) {
	type ranks = map[string]int
	for name, c := range map[string]struct {
		ranks                      ranks
		nodeGPUs, slots, cpus, gpu int
		want                       string
	}{
		"filled by farmrun":            {ranks{"a": 9, "b": 8}, 0, 1, 1, 0, ""},
		"a core for the master":        {ranks{"a.site": 8, "b.site": 8}, 0, 1, 1, 0, ""},
		"hosts with other names":       {ranks{"x": 8, "y": 8}, 0, 1, 1, 0, ""},
		"one rank a node":              {ranks{"a": 1, "b": 1}, 0, 1, 1, 0, "14 of the 16 cores of Slurm job 7 are idle; start 17 ranks"},
		"all on one node":              {ranks{"a": 17}, 0, 1, 1, 0, "8 of the 16 cores"},
		"wide tasks":                   {ranks{"a": 3, "b": 2}, 0, 1, 4, 0, ""},
		"the master beside wide tasks": {ranks{"a": 2, "b": 2}, 0, 2, 2, 0, "3 of the 16 cores"},
		"a remainder":                  {ranks{"a": 3, "b": 2}, 0, 1, 3, 0, ""},
		"every GPU used":               {ranks{"a": 3, "b": 2}, 2, 1, 1, 1, ""},
		"one rank a GPU":               {ranks{"a": 2, "b": 2}, 2, 1, 1, 1, "1 of the 4 GPUs of Slurm job 7 are idle (the master takes none); start 5 ranks"},
		"GPUs not asked for":           {ranks{"a": 9, "b": 8}, 2, 1, 1, 0, "set `gpus`"},
	} {
		a := Alloc{Scheduler: slurm, Job: "7", Nodes: []Node{{"a", 8, c.nodeGPUs}, {"b", 8, c.nodeGPUs}}}
		if got := a.idle(c.ranks, c.slots, c.cpus, c.gpu); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if got := (Alloc{}).idle(ranks{"a": 1}, 1, 1, 0); got != "" {
		t.Errorf("outside a job: got %q", got)
	}
}

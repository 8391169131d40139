package launch

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestEveryDownHostIsFoundInFewLaunches(t *testing.T) {
	var hosts []string
	for i := range 1000 {
		hosts = append(hosts, fmt.Sprint("n", i))
	}
	for _, want := range [][]string{nil, {"n0"}, {"n7", "n8", "n999"}} {
		var launches atomic.Int64
		got := findDown(hosts, func(group []string) bool {
			launches.Add(1)
			return !slices.ContainsFunc(want, func(host string) bool { return slices.Contains(group, host) })
		})
		if !slices.Equal(got, want) || int(launches.Load()) > probeGroups*(1+3*len(want)) {
			t.Errorf("found %v in %d launches, want %v", got, launches.Load(), want)
		}
	}
}

func TestJobShrinksWithTheRoomForWorkers(t *testing.T) {
	nodes := []Node{{Name: "a", Cores: 2}, {Name: "b", Cores: 4}, {Name: "c", Cores: 2}}
	for _, c := range []struct {
		family           Family
		ranks            int
		args, down, want string
	}{
		{OpenMPI, 9, "--hostfile h -x A", "b", "5 -x A --host a:3,c:2"},
		{OpenMPI, 9, "--host a:2,b:4,c:2 --map-by node", "a", "7 --host b:5,c:2"},
		{Hydra, 9, "-f h -n 5 -ppn 2", "b", "3 -hosts a:2,c:1"},
		{Hydra, 2, "-hosts a,b,c", "a b", "2 -hosts c:2"},
		{Slurm, 9, "--nodes=3 --mpi=pmi2", "b", "5 --mpi=pmi2 --distribution=arbitrary --nodelist=a,a,a,c,c"},
		{OpenMPI, 9, "--hostfile h", "a b c", "9 --hostfile h"},
	} {
		spec := Spec{Launcher: &Launcher{Family: c.family}, Ranks: c.ranks, LauncherArgs: strings.Fields(c.args)}
		spec, _ = spec.without(nodes, strings.Fields(c.down))
		if got := fmt.Sprint(spec.Ranks, " ", strings.Join(spec.LauncherArgs, " ")); got != c.want {
			t.Errorf("%s without %s: %s, want %s", c.args, c.down, got, c.want)
		}
	}
}

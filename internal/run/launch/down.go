package launch

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
)

const (
	probeGroups = 8  // into how many the hosts are cut at each step
	maxProbes   = 16 // launches at a time
)

// WithoutDownHosts tries the hosts of a job, and returns the job without those on which its program
// cannot be started, and their names. The number of workers shrinks with the room for them. The job
// stays as it is if no host answers, since the hosts are then not what is wrong.
func WithoutDownHosts(ctx context.Context, spec Spec, size config.Size) (smaller Spec, down []string) {
	l := spec.Launcher
	if l == nil || l.Family == Other || l.OneHost(spec.LauncherArgs) {
		return spec, nil
	}
	hosts := Hosts(spec.LauncherArgs)
	if len(hosts) < 2 {
		return spec, nil
	}
	running := make(chan struct{}, maxProbes)
	down = findDown(hosts, func(hosts []string) bool {
		running <- struct{}{}
		defer func() { <-running }()
		return spec.startsOn(ctx, hosts)
	})
	if len(down) == 0 || ctx.Err() != nil {
		return spec, nil
	}
	nodes, _ := nodesToFill(spec.LauncherArgs) // on an error there are none, and the job stays
	for i, node := range nodes {
		nodes[i].Cores = node.workers(size)
	}
	return spec.without(nodes, down)
}

// findDown tries groups of hosts side by side, and cuts up those that fail, so that its time grows
// with the logarithm of their number.
func findDown(hosts []string, starts func(hosts []string) bool) []string {
	groups := slices.Collect(slices.Chunk(hosts, (len(hosts)+probeGroups-1)/probeGroups))
	down := make([][]string, len(groups))
	var probes sync.WaitGroup
	for i, group := range groups {
		probes.Go(func() {
			switch {
			case starts(group):
			case len(group) == 1:
				down[i] = group
			default:
				down[i] = findDown(group, starts)
			}
		})
	}
	probes.Wait()
	return slices.Concat(down...)
}

// startsOn asks the launcher itself, which alone knows how the hosts are reached. Looking for the
// program also finds a host that has come back without its file systems.
func (s Spec) startsOn(ctx context.Context, hosts []string) bool {
	ctx, cancel := context.WithTimeout(ctx, clock.Silence+time.Duration(len(hosts)/20)*time.Second)
	defer cancel()
	args, _ := s.Launcher.OnHosts(s.LauncherArgs, hosts)
	probe := Spec{Launcher: s.Launcher, LauncherArgs: args, Ranks: len(hosts), Program: []string{"test", "-x", s.Program[0]}}
	for range 2 { // launchers that start side by side can trip over their common session folder
		job, err := Start(ctx, probe, io.Discard)
		if err != nil {
			return false
		}
		_, _ = io.Copy(io.Discard, job.Stdout)
		exit := job.Wait()
		if exit.Success() && ctx.Err() == nil { // MPICH can exit 0 after a signal
			return true
		}
	}
	return false
}

// without takes nodes whose Cores count the workers that fit, and returns the names that it left out.
func (s Spec) without(nodes []Node, down []string) (Spec, []string) {
	all := Alloc{Nodes: nodes}
	up := Alloc{Nodes: slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return slices.Contains(down, n.Name) })}
	if up.Cores() == 0 {
		return s, nil
	}
	if text, given := options(s.LauncherArgs).ranks(); given {
		s.Ranks = parseCount(text)
	}
	s.Ranks = 1 + ((s.Ranks-1)*up.Cores()+all.Cores()-1)/all.Cores()
	var counts, eachRank []string
	for i, n := range up.place(s.Ranks) {
		if n > 0 {
			counts = append(counts, up.Nodes[i].Name+":"+strconv.Itoa(n))
			eachRank = append(eachRank, slices.Repeat([]string{up.Nodes[i].Name}, n)...)
		}
	}
	args := options(s.LauncherArgs).withoutPlacement()
	switch s.Launcher.Family {
	case OpenMPI:
		s.LauncherArgs = append(args, "--host", strings.Join(counts, ","))
	case Hydra:
		s.LauncherArgs = append(args, "-hosts", strings.Join(counts, ","))
	default:
		s.LauncherArgs = append(args, "--distribution=arbitrary", "--nodelist="+strings.Join(eachRank, ","))
	}
	return s, down
}

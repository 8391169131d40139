package launch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"pgregory.net/rapid"

	"github.com/farmrun/farmrun/internal/config"
)

func TestAllocationReadsEachScheduler(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	for env, want := range map[string]string{
		"SLURM_JOB_ID=7 SLURM_JOB_NODELIST=r[1-2]n[09-10],gpu SLURM_JOB_CPUS_PER_NODE=8(x3),4,2 SLURM_GPUS_PER_NODE=a100:2": "{Slurm 7 " +
			"[{r1n09 8 2} {r1n10 8 2} {r2n09 8 2} {r2n10 4 2} {gpu 2 2}] <nil>}",
		"PBS_JOBID=1.s PBS_NODEFILE=" + write(t, dir, "pbs", "a\r\na\r\nb\r\n"):                    "{PBS 1.s [{a 2 0} {b 1 0}] <nil>}",
		"PBS_JOBID=1.s NCPUS=8 PBS_NODEFILE=" + write(t, dir, "pro", "a\nb"):                       "{PBS 1.s [{a 8 0} {b 8 0}] <nil>}",
		"LSB_JOBID=2 CUDA_VISIBLE_DEVICES=0,1 LSB_DJOB_HOSTFILE=" + write(t, dir, "lsf", "a\na\n"): "{LSF 2 [{a 2 2}] <nil>}",
		"JOB_ID=3 PE_HOSTFILE=" + write(t, dir, "sge", "a 4 all.q@a 0,1\nb 2 all.q@b UNDEFINED\n"): "{SGE 3 [{a 4 0} {b 2 0}] <nil>}",
	} {
		t.Run(want[1:4], func(t *testing.T) {
			setenv(t, env)
			if got, ok := Allocation(); !ok || fmt.Sprintf("{%v %v %v %v}", got.Scheduler, got.Job, got.Nodes, got.Err) != want {
				t.Errorf("got %v, want %s", got, want)
			}
		})
	}
}

func TestPBSCoresAreNotUndercounted(t *testing.T) {
	const long = "    exec_host = a/0*8+a/1*8+b.si\n\tte/0*4+c/0\n    exec_vnode = (a:ncpus=8)\n"
	for request, c := range map[string]struct{ lines, ncpus, qstat, want string }{
		"2:ncpus=8:mpiprocs=2":                {"a a b b", "8", "    exec_host = a/0*8+b/0*8\n", "[{a 8 0} {b 8 0}]"},
		"2:ncpus=8:ompthreads=1":              {"a b", "1", "    exec_host = a/0*8+b/0*8\n", "[{a 8 0} {b 8 0}]"},
		"2:ncpus=8+1:ncpus=4+1":               {"a a b.site c", "8", long, "[{a 16 0} {b.site 4 0} {c 1 0}]"},
		"2:ncpus=8:mpiprocs=2, with no qstat": {"a a b b", "8", "", "[{a 8 0} {b 8 0}]"},
	} {
		t.Run(request, func(t *testing.T) {
			dir := t.TempDir()
			if c.qstat != "" {
				write(t, dir, "qstat", "#!/bin/sh\nprintf 'Job Id: %s\n"+c.qstat+"' \"$2\"")
			}
			t.Setenv("PBS_JOBID", dir) // qstat is asked once for each job
			setenv(t, "CUDA_VISIBLE_DEVICES= PATH="+dir+" NCPUS="+c.ncpus+" PBS_NODEFILE="+write(t, dir, "nodes", strings.ReplaceAll(c.lines, " ", "\n")))
			if got, _ := Allocation(); fmt.Sprint(got.Nodes) != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}

func size(slots, cpus, gpus int) config.Size {
	return config.Size{Slots: slots, Ranks: 1, CPUs: cpus, GPUs: gpus, SlotsPerGPU: 1}
}

func TestDefaultRanksFillWhatThereIs(t *testing.T) {
	hosts := write(t, t.TempDir(), "hosts", "# mine\na slots=4 max_slots=9\nb:2\n")
	for _, c := range []struct {
		env, args         string
		slots, cpus, gpus int
		want              string
	}{
		{"", "", 1, 1, 0, fmt.Sprint(hostCores()+1, nil)},
		{twoNodes, "", 1, 1, 0, "9 <nil>"},
		{twoNodes, "", 1, 3, 0, "3 <nil>"},
		{twoNodes, "", 2, 1, 0, "5 <nil>"},
		{twoNodes, "", 100, 1, 0, "3 <nil>"},
		{twoNodes + "SLURM_GPUS_ON_NODE=3", "", 1, 1, 1, "7 <nil>"},
		{twoNodes + "SLURM_GPUS_ON_NODE=3", "", 2, 1, 2, "needs 4 GPUs"},
		{twoNodes + "SLURM_JOB_NODELIST=n[1-999999999]", "", 1, 1, 0, "give the number of ranks with -np"},
		{twoNodes + "SLURM_GPUS_PER_TASK=1 SLURM_TASKS_PER_NODE=3,1 SLURM_GPUS_ON_NODE=3", "", 1, 1, 1, "5 <nil>"},
		{twoNodes + "SLURM_GPUS_ON_NODE=2", "--gpus-per-task=1", 1, 1, 1, "4 <nil>"},
		{twoNodes + "SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_CPUS_ON_NODE=3", "", 1, 1, 0, "4 <nil>"},
		{twoNodes, "-np 4", 1, 1, 0, "4 <nil>"},
		{"", "-np many", 1, 1, 0, "not a positive number"},
		{"", "--host a:2,b,b", 1, 1, 0, "5 <nil>"},
		{"", "--hostfile " + hosts, 1, 1, 0, "7 <nil>"},
		{"", "--hostfile /missing", 1, 1, 0, "/missing"},
	} {
		t.Run(c.want, func(t *testing.T) {
			setenv(t, c.env)
			if got := fmt.Sprint(DefaultRanks(size(c.slots, c.cpus, c.gpus), strings.Fields(c.args))); !strings.Contains(got, c.want) {
				t.Errorf("%+v: got %s", c, got)
			}
		})
	}
}

func TestDefaultRanksCountTheRanksOfTasksAndPartsOfGPUs(t *testing.T) {
	setenv(t, twoNodes+"SLURM_GPUS_ON_NODE=1") // of four cores each
	for size, want := range map[config.Size]string{
		{Slots: 1, Ranks: 2, CPUs: 1, SlotsPerGPU: 1}:          "5 <nil>",
		{Slots: 1, Ranks: 2, CPUs: 2, SlotsPerGPU: 1}:          "3 <nil>",
		{Slots: 3, Ranks: 2, CPUs: 1, SlotsPerGPU: 1}:          "needs 6 cores of one host",
		{Slots: 1, Ranks: 1, CPUs: 1, GPUs: 1, SlotsPerGPU: 3}: "7 <nil>",
		{Slots: 4, Ranks: 1, CPUs: 1, GPUs: 1, SlotsPerGPU: 3}: "needs 2 GPUs",
	} {
		if got := fmt.Sprint(DefaultRanks(size, nil)); !strings.Contains(got, want) {
			t.Errorf("%+v: got %s, want %s", size, got, want)
		}
	}
}

func TestFullJobHasOneWorkerOnEachCore(t *testing.T) {
	for seed := range 100 {
		cores := rapid.SliceOfN(rapid.IntRange(1, 64), 1, 8).Example(seed)
		var a Alloc
		for _, n := range cores {
			a.Nodes = append(a.Nodes, Node{Cores: n})
		}
		cores[0]++ // the master
		if got := a.place(a.Cores() + 1); !slices.Equal(got, cores) {
			t.Errorf("got %v, want %v", got, cores)
		}
	}
}

func TestQuotaLimitsCores(t *testing.T) {
	for want, files := range map[int]map[string]string{
		3: {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/cpu.max": "max 100000\n", "sys/fs/cgroup/a/cpu.max": "250000 100000\n"},
		1: {
			"proc/self/cgroup":                           "4:cpu,cpuacct:/docker/x\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		},
		64: {},
	} {
		root := fstest.MapFS{}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := withinQuota(root, 64); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestJobEndComesFromSlurm(t *testing.T) {
	dir := t.TempDir()
	setenv(t, "SLURM_JOB_ID=7 PATH="+dir)
	for text, want := range map[string]time.Duration{
		"5:03": 303 * time.Second, "1:00:00": time.Hour, "2-01:00:00": 49 * time.Hour, "UNLIMITED": 0, "1-5:00": 0,
	} {
		write(t, dir, "squeue", "#!/bin/sh\necho 8 0:01; echo 7 "+text)
		before := time.Now()
		end, ok := JobEnd(t.Context())
		if ok != (want > 0) || ok && (end.Before(before.Add(want)) || end.After(time.Now().Add(want))) {
			t.Errorf("%s: got %v, %v", text, end, ok)
		}
	}
	t.Setenv("SLURM_JOB_END_TIME", "2000000000")
	if end, ok := JobEnd(t.Context()); !ok || end.Unix() != 2000000000 {
		t.Errorf("got %v, %v", end, ok)
	}
}

func FuzzSchedulerText(f *testing.F) {
	for _, seed := range []string{"a[01-03,7]b,c", "8(x2),4", "1-02:03:04", "a slots=2\nb:3", "a[1", "[9-1]", " exec_host = a/0*8+b/0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if names, ok := expandNodeList(text); ok && (len(names) == 0 || len(names) > maxNodes) {
			t.Errorf("%d names", len(names))
		}
		if counts := expandCounts(text); len(counts) > maxNodes || slices.Contains(counts, 0) {
			t.Errorf("counts %v", counts)
		}
		if left, _ := parseTimeLeft(text); left < 0 {
			t.Errorf("%v left", left)
		}
		for host, cores := range parseExecHost(text) {
			if cores < 1 {
				t.Errorf("%s has %d cores", host, cores)
			}
		}
		if nodes := parseHosts(text); slices.ContainsFunc(nodes, func(n Node) bool { return n.Cores < 1 }) {
			t.Errorf("hosts %v", nodes)
		}
	})
}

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
		if got := a.idle(c.ranks, size(c.slots, c.cpus, c.gpu)); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if got := (Alloc{}).idle(ranks{"a": 1}, size(1, 1, 0)); got != "" {
		t.Errorf("outside a job: got %q", got)
	}
}

package task

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/farmrun/farmrun/internal/config"
)

func TestSlotGetsItsShare(t *testing.T) {
	nvidia := fstest.MapFS{"dev/nvidia2": {}, "dev/nvidia3": {}, "dev/nvidiactl": {}, "dev/nvidia-uvm": {}}
	const nodes = "sys/class/kfd/kfd/topology/nodes/"
	amd := fstest.MapFS{
		nodes + "0/properties": {Data: []byte("cpu_cores_count 8\nsimd_count 0\n")},
		nodes + "1/properties": {Data: []byte("cpu_cores_count 0\nsimd_count 440\n")},
		nodes + "2/properties": {Data: []byte("cpu_cores_count 0\nsimd_count 440\n")},
	}
	const four = " GOMAXPROCS=4 OMP_NUM_THREADS=4"
	for _, c := range []struct {
		root       fstest.MapFS
		env        string
		cpus, gpus int
		want       string // for the second of two slots, on eight cores
	}{
		{nil, "", 1, 0, four},
		{nil, "OMP_NUM_THREADS=7", 3, 0, "OMP_NUM_THREADS=7 GOMAXPROCS=3"},
		{nil, "PBS_JOBID=1 NCPUS=6 OMP_NUM_THREADS=6", 1, 0, "PBS_JOBID=1 NCPUS=6 OMP_NUM_THREADS=3 GOMAXPROCS=3"},
		{nil, "PBS_JOBID=1 NCPUS=8 OMP_NUM_THREADS=8", 2, 0, "PBS_JOBID=1 NCPUS=8 OMP_NUM_THREADS=2 GOMAXPROCS=2"},
		{nil, "PBS_JOBID=1 NCPUS=8 OMP_NUM_THREADS=7", 1, 0, "PBS_JOBID=1 NCPUS=8 OMP_NUM_THREADS=7 GOMAXPROCS=4"},
		{nvidia, cuda + "=4,5", 1, 0, cuda + "=4,5" + four},
		{nvidia, cuda + "=4,5,6,7", 1, 2, cuda + "=6,7" + four},
		{nil, cuda + "=GPU-aa,MIG-bb", 1, 1, cuda + "=MIG-bb" + four},
		{nvidia, cuda + "=4,5 " + rocr + "=4,5", 1, 1, cuda + "=5 " + rocr + "=5" + four},
		{nvidia, "", 1, 1, cuda + "=1" + four},
		{amd, "", 1, 1, rocr + "=1" + four},
		{amd, hip + "=2,3", 1, 1, hip + "=3" + four},
		{amd, cuda + "=4,5 " + rocr + "=4,5", 1, 1, cuda + "=0 " + rocr + "=5" + four},
		{amd, hip + "=1,3 " + rocr + "=4,5,6,7", 1, 1, hip + "=0 " + rocr + "=7" + four},
	} {
		got, err := host{8, c.root}.slotEnv(strings.Fields(c.env), Place{1, 2}, Place{1, 2}, config.Size{Ranks: 1, CPUs: c.cpus, GPUs: c.gpus, SlotsPerGPU: 1})
		slices.Sort(got)
		if want := slices.Sorted(strings.FieldsSeq(c.want)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", c.env, got, err, want)
		}
	}
}

func TestTooFewGPUsIsAnErrorForEverySlot(t *testing.T) {
	for list, has := range map[string]string{"4": "has 1", "4,4": "has 1", "": "has 0", "-1": "has 0", "NoDevFiles": "has 0"} {
		_, err := SlotEnv([]string{cuda + "=" + list}, Place{0, 2}, Place{0, 2}, config.Size{Ranks: 1, CPUs: 1, GPUs: 1, SlotsPerGPU: 1})
		if err == nil || !strings.Contains(err.Error(), has) || !strings.Contains(err.Error(), cuda+"="+list) {
			t.Errorf("%q: %v", list, err)
		}
	}
}

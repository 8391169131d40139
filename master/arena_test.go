package master

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/protocol"
)

func TestOpenTaskKeepsItsBytesWhileOthersComeAndGo(t *testing.T) {
	type kept struct {
		got, want []byte
		block     *block
	}
	var a arena
	var open []kept
	rng := rand.New(rand.NewPCG(1, 0))
	for n := range int64(20_000) {
		size := []int{1, 900, 5000, blockSize - protocol.TaskHeader, blockSize}[min(rng.IntN(5), rng.IntN(5))]
		task := &protocol.Task{Number: n, Params: bytes.Repeat([]byte{byte(n)}, size)}
		encoded, b := a.keep(task)
		open = append(open, kept{encoded, task.Append(nil), b})
		for len(open) > rng.IntN(60) {
			i := rng.IntN(len(open))
			if !bytes.Equal(open[i].got, open[i].want) {
				t.Fatalf("task %d was written over", protocol.Number(open[i].want))
			}
			a.release(open[i].block)
			open = slices.Delete(open, i, i+1)
		}
	}
}

func TestArenaAllocatesNothingOnceWarm(t *testing.T) {
	var a arena
	task, blocks := &protocol.Task{Params: []byte{0x90}}, make([]*block, 5000)
	allocations := testing.AllocsPerRun(10, func() {
		for i := range blocks {
			_, blocks[i] = a.keep(task)
		}
		for _, b := range blocks {
			a.release(b)
		}
	})
	if allocations > 0 {
		t.Errorf("%g allocations for %d tasks", allocations, len(blocks))
	}
}

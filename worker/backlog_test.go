package worker

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

// A backlogModel is a backlog, real shared memory, and the tasks as a plain list.
type backlogModel struct {
	backlog
	t       *testing.T
	memory  *taskring.Memory
	want    [][]byte
	running []byte // as much of the claimed task as has come through the ring; nil if there is none
	added   int64
}

func (s *backlogModel) replaceProcess() {
	l, file, err := taskring.New()
	if err != nil {
		s.t.Fatal(err)
	}
	_ = file.Close()
	s.t.Cleanup(l.Close)
	s.memory, s.running = l, nil
	s.unfeed()
}

func (s *backlogModel) add(sizes ...int) {
	var batch []byte
	for _, size := range sizes {
		task := (&protocol.Task{Key: protocol.Key{Number: s.added}, Params: bytes.Repeat([]byte{byte(s.added)}, size)}).Append(nil)
		s.want, s.added, batch = append(s.want, task), s.added+1, append(batch, task...)
	}
	if _, err := s.push(batch); err != nil {
		s.t.Fatal(err)
	}
}

// run plays the process, which claims a task in one step and reads it in later ones.
func (s *backlogModel) run() {
	if s.running == nil {
		if s.memory.Claim() {
			s.running = []byte{}
		}
		return
	}
	want := s.want[0]
	s.running = s.memory.Tasks.Take(s.running, len(want)-len(s.running))
	if len(s.running) < len(want) {
		return
	}
	if first := s.first(); first != protocol.KeyOf(want) || !bytes.Equal(s.running, want) || !bytes.Equal(s.pop(), want) {
		s.t.Fatalf("task %d is due; the backlog has %d first, and the process got %d", protocol.KeyOf(want), first, protocol.KeyOf(s.running))
	}
	s.want, s.running = s.want[1:], nil
}

func (s *backlogModel) takeBack(most int) {
	kept := max(len(s.want)-most, 0)
	if s.running != nil {
		kept = max(kept, 1)
	}
	var got, want []protocol.Key
	for _, task := range s.want[kept:] {
		want = append(want, protocol.KeyOf(task))
	}
	n := s.withdraw(s.memory, most, func(key protocol.Key) { got = append(got, key) })
	if n != len(want) || !slices.Equal(got, want) {
		s.t.Fatalf("withdrew %v, want %v", got, want)
	}
	s.want = s.want[:kept]
}

func TestBacklogRunsOrGivesBackEachTaskOnceAndWhole(t *testing.T) {
	for seed := range uint64(20) {
		rng, s := rand.New(rand.NewPCG(seed, 0)), &backlogModel{t: t}
		s.replaceProcess()
		for range 500 {
			switch n := rng.IntN(100); {
			case n < 1:
				s.replaceProcess()
			case n < 3:
				s.add(1 << (17 + rng.IntN(6))) // up to several rings' worth
			case n < 15:
				s.add(rng.IntN(9), rng.IntN(40_000), 1)
			case n < 22:
				s.takeBack(rng.IntN(6))
			case n < 45:
				s.feed(s.memory)
			default:
				s.run()
			}
			if s.held != len(s.want) {
				t.Fatalf("seed %d: holds %d tasks, want %d", seed, s.held, len(s.want))
			}
		}
		for turns := 0; len(s.want) > 0; turns++ {
			if turns > 10_000 {
				t.Fatalf("seed %d: %d tasks never run", seed, len(s.want))
			}
			s.feed(s.memory)
			s.run()
		}
		if _, unclaimed := s.memory.Claims(); unclaimed+s.fed+s.memory.Tasks.Len() > 0 {
			t.Fatalf("seed %d: with no task left, %d are fed, %d unclaimed, and the ring has %d bytes", seed, s.fed, unclaimed, s.memory.Tasks.Len())
		}
	}
}

package main

import (
	"encoding/binary"
	"time"

	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// A message is 8 bytes: from the master, whether there is a task; from a worker, its rank.
const messageSize = 8

// sleep is the least that a farm can be. It hands out n sleeping tasks one at a time, with
// each worker's next already on its way.
func sleep(w *mpi.World, n int, each time.Duration) {
	requests, buf := w.NewRequests(1), must(mpi.Alloc(2*messageSize))
	l := link{requests, buf[:messageSize], buf[messageSize:]}
	if w.Rank() > 0 {
		l.send(0, w.Rank())
		for l.receive(500*time.Microsecond) != 0 {
			nap(each)
			l.send(0, w.Rank())
		}
		return
	}
	workers := w.Size() - 1
	for range workers {
		l.receive(time.Millisecond)
	}
	began, sent := time.Now(), 0
	for ; sent < min(n, 2*workers); sent++ {
		l.send(1+sent%workers, 1)
	}
	for range n {
		if worker := l.receive(100 * time.Microsecond); sent < n {
			l.send(worker, 1)
			sent++
		}
	}
	report(w, began)
	for worker := range workers {
		l.send(1+worker, 0)
	}
}

// A link sends and receives one number at a time.
type link struct {
	requests *mpi.Requests
	out, in  []byte
}

func (l link) send(to, number int) {
	binary.LittleEndian.PutUint64(l.out, uint64(number))
	check(l.requests.Isend(0, to, l.out))
	complete(l.requests, 1, 0)
}

func (l link) receive(pause time.Duration) int {
	check(l.requests.Irecv(0, l.in))
	complete(l.requests, 1, pause)
	return int(binary.LittleEndian.Uint64(l.in))
}

// Package protocol is all that the master and the workers share: every message between ranks as
// a struct, and its encoding.
//
// A message is one byte for its kind, its fields as a msgpack list, and then a tail of any bytes.
// Tasks and results travel in tails, in an encoding that can be read in place.
package protocol

import (
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/task/share"
)

// Hello is a worker's first message.
type Hello struct {
	Host     string
	GPUView  string // the same for the ranks of a host that see the same GPUs
	CoreView string // likewise for cores
}

// Setup answers Hello, once the campaign is open. Workers never read the config.
type Setup struct {
	Folders folder.Layout // tasks run in its Dir
	Seed    int64
	Timeout time.Duration
	Stop    task.Stop
	// MostAsked is the most credit that a slot asks for at once, unless one result needs more.
	MostAsked int64
	Tasks     Spec // what they run

	Token   string // names the run's folder of shared data on each host
	Files   int    // the pieces of shared data that came from the config
	Workers int    // the size of a team
	Routes  []Route
	Relay   bool // others report through this rank

	config.Size
	FirstSlot, HostSlots   int  // this rank's place among the slots of its host
	FirstGPUSlot, GPUSlots int  // and among those of them that have its GPUView
	CoreSlots              int  // how many of the host's slots have its CoreView
	InProcess              bool // isolation: none
	StartNow               bool // start the task processes now: there is work for all
}

// A Route names a rank that is reached by way of a relay.
type Route struct{ To, Via int }

// Begin is the first message from a rank to its task process.
type Begin struct {
	Setup      Setup
	Rank, Slot int
	SharedDir  string
}

// Ready answers Setup and Reset: the worker holds nothing and its credit starts from zero.
type Ready struct{}

// Assign hands tasks, which follow it, and credit to a slot. There may be no tasks.
type Assign struct {
	Slot int
	// Credit is the total charge of the results that the slot may send, since Ready. A
	// total, unlike an increment, cannot be counted twice when messages cross.
	Credit int64
	Mean   time.Duration // how long a task is expected to take
}

// Recall asks a slot to give back tasks that it has not started. It always gets a Report.
type Recall struct{ Slot, Most int }

// Report carries a slot's results, which follow it, and its state.
type Report struct {
	Slot       int
	Wants      int64   // the total credit that its next results need
	Returned   []int64 // tasks given back, unstarted or cut off
	Stuck      bool    // they were given back because the running task is slow
	Recalled   bool    // this answers a Recall
	CutOffStep int     // the team step whose member was given back, or 0
}

// GiveBack notes that a task will have no result from this slot.
func (r *Report) GiveBack(key Key) {
	if key.Step > 0 {
		r.CutOffStep = key.Step
	} else {
		r.Returned = append(r.Returned, key.Number)
	}
}

// Urgent reports whether the master must be told even if there are no results to send.
func (r *Report) Urgent() bool { return r.Recalled || len(r.Returned) > 0 || r.CutOffStep > 0 }

// Heartbeat says that the sender's MPI thread is alive.
type Heartbeat struct{}

// Halt tells a worker to cut off its running tasks and give back all that it holds.
type Halt struct {
	Within time.Duration // a task that has not heeded its context by then is killed
}

// Reset tells a worker that was taken for dead to forget all that it holds.
type Reset struct{}

// Signalled says that the worker's rank was sent a signal to stop.
type Signalled struct{ Signal syscall.Signal }

// Fault says that the worker cannot work at all.
type Fault struct{ Error string }

// Stop ends a worker. It is sent when every task is accounted for, or left to the next run.
type Stop struct {
	More bool // the next stage follows on the same ranks
}

// Bye answers Stop, when the worker's processes have ended.
type Bye struct{}

// Share starts the delivery of a piece. Its receiver passes it on to Ranks.
type Share struct {
	Token string
	Piece share.Piece
	Ranks []int
}

// Chunk is followed by the next bytes of a piece.
type Chunk struct{ Number int }

// ChunkAck tells the sender of a piece how much of it has arrived.
type ChunkAck struct {
	Number int
	Bytes  int64
}

// PieceHeld tells the master that a host has the whole of a piece, or why it cannot.
type PieceHeld struct {
	Number int
	Error  string
}

// Unshare says that no task will ask for a piece again.
type Unshare struct{ Piece share.Piece }

// TeamMessage is followed by what one member of a team step says to another. Members count from
// 0, and member i is rank i+1. The same bytes go from one task process to the other.
type TeamMessage struct{ Step, From, To int }

// Abort tells the members of a team step of one that could not tell them itself.
type Abort struct {
	Step, Member int
	Reason       string
}

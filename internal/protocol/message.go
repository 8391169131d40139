// Package protocol is all that the master and the workers share: what they say to each
// other, and its encoding.
package protocol

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/internal/value/codec"
)

// Hello is a worker's first message.
type Hello struct {
	Host  string
	Cores int
}

// Setup answers Hello, once the campaign is open. Workers never read the config.
type Setup struct {
	Dir     string // where tasks run
	Seed    int64
	Timeout time.Duration
	// Pull is the most credit that a slot asks for at once, unless one result needs more.
	Pull int64
	// Function and Params name a sweep's function and its parameters. Under a driver
	// Function is empty, and each task gives the index of its own.
	Function string
	Params   []string
	Command  *command.Spec

	Token   string   // names the run's folder of shared data on each host
	Files   int      // the pieces of shared data that came from the config
	Workers int      // the size of a team
	Routes  [][2]int // each destination that is reached by way of a relay, and that relay
	Relay   bool     // others report through this rank

	Slots, CPUs, GPUs    int
	FirstSlot, HostSlots int  // this rank's place among the slots of its host
	InProcess            bool // isolation: none
	Warm                 bool // start the task processes now: there is work for all
	Crowded              bool // ranks far outnumber this host's cores
}

// Begin is the first letter to a task process.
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
	Slot     int
	Wants    int64   // the total credit that its next results need
	Returned []int64 // tasks given back, unstarted or cut off
	Stuck    bool    // they were given back because the running task is slow
	Recalled bool    // this answers a Recall
}

// Heartbeat says that the sender's MPI thread is alive.
type Heartbeat struct{}

// Halt tells a worker to cut off its running tasks and give back all that it holds.
type Halt struct {
	Within time.Duration // a task that has not heeded its context by then is killed
}

// Reset tells a worker that was taken for dead to forget all that it holds.
type Reset struct{}

// Signalled says that the worker's rank was sent a signal to stop.
type Signalled struct{ Signal string }

// Fault says that the worker cannot work at all.
type Fault struct{ Error string }

// Stop ends a worker. It is sent only when every task is accounted for.
type Stop struct{}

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

// Got tells the sender of a piece how much of it has arrived.
type Got struct {
	Number int
	Bytes  int64
}

// Holds tells the master that a host has the whole of a piece, or why it cannot.
type Holds struct {
	Number int
	Error  string
}

// Unshare says that no task will ask for a piece again.
type Unshare struct{ Piece share.Piece }

// Letter is followed by what one member of a team step says to another.
type Letter struct{ Step int64 }

// Abort tells the members of a team step of one that could not tell them itself.
type Abort struct {
	Step   int64
	Member int
	Reason string
}

// kinds gives each message its first byte. Ranks run one build, so the order may change.
var kinds = []any{
	Hello{}, Setup{}, Begin{}, Ready{}, Assign{}, Recall{}, Report{}, Heartbeat{}, Halt{}, Reset{},
	Signalled{}, Fault{}, Stop{}, Bye{},
	Share{}, Chunk{}, Got{}, Holds{}, Unshare{}, Letter{}, Abort{},
}

// ErrMalformed says that bytes are not a message.
var ErrMalformed = errors.New("malformed message; is every rank running the same build of the program?")

// Encode returns the encoding of a message, with room for a tail of the given size, which
// the caller appends. Anything but a message of this package is a bug, and panics.
func Encode(m any, tail int) []byte {
	for kind, sample := range kinds {
		if reflect.TypeOf(sample) == reflect.TypeOf(m) {
			b, err := codec.Marshal(append(make([]byte, 0, 64+tail), byte(kind)), m)
			if err != nil {
				panic(err)
			}
			return b
		}
	}
	panic(fmt.Sprintf("%T is not a message", m))
}

// Decode returns a pointer to the message in b, and the tail that follows it.
func Decode(b []byte) (m any, tail []byte, err error) {
	if len(b) == 0 || int(b[0]) >= len(kinds) {
		return nil, nil, ErrMalformed
	}
	fields, tail, err := value.Next(b[1:])
	if err != nil {
		return nil, nil, ErrMalformed
	}
	m = reflect.New(reflect.TypeOf(kinds[b[0]])).Interface()
	if codec.Unmarshal(fields, m) != nil {
		return nil, nil, ErrMalformed
	}
	return m, tail, nil
}

package doctor

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// A phase is one thing that a job of probes must get through within the deadline.
type phase int

// Every probe reports the phases up to phaseJoin, since MPI cannot be relied on before it.
// Rank 0 reports the others for all.
const (
	phaseStart phase = iota
	phaseFiles
	phaseJoin
	phaseGreet
	phaseSmall
	phaseLarge
	phaseBurst
	phaseBroadcast
	phaseAllToAll
	phaseStdin
	phaseFinish
	phaseDone
)

func (s phase) String() string {
	return [...]string{
		"launch", "files", "MPI_Init", "first contact", "small messages", "large messages",
		"burst", "broadcast", "all-to-all", "stdin", "MPI_Finalize", "done",
	}[s]
}

func (s phase) needsNetwork() bool { return s >= phaseJoin && s <= phaseAllToAll }

// A probeSpec is what every probe is told, on its command line: as JSON in hexadecimal, which no
// launcher's quoting can harm. It must hold no secret.
type probeSpec struct {
	Deadline time.Duration // of one phase
	Files    []file
}

// A storeAccess is what rank 0 alone is told, on its stdin: the store that it should reach.
type storeAccess struct {
	From            string // the doctor's host, where the store is tested anyway
	Store, Campaign string
	Env             []string
}

// A report is a line on the launcher's stdout. It says that a phase is passed, unless it holds
// a fault or a wait.
type report struct {
	Phase phase
	Rank  int
	Host  string

	Fault    string        `json:",omitempty"` // ends the job
	WaitsFor string        `json:",omitempty"` // a host or a rank, after half the deadline
	Problems []string      `json:",omitempty"` // faults that do not end the job
	Library  string        `json:",omitempty"`
	Binding  binding       `json:",omitzero"`
	Links    []link        `json:",omitempty"`
	Messages int           `json:",omitempty"`
	Took     time.Duration `json:",omitempty"`
}

// A link is the best time that a message from one host took to be acknowledged by another.
type link struct {
	From, To string
	Bytes    int
	Took     time.Duration
}

const mark = "farmrun-doctor: "

// send makes one write, so that the launcher does not mix the line with another rank's.
func (r report) send() {
	line, _ := json.Marshal(r)
	fmt.Fprintf(os.Stdout, "%s%s\n", mark, line)
}

// parseReport allows for a launcher that puts a label before each line.
func parseReport(line []byte) (r report, ok bool) {
	_, text, ok := bytes.Cut(line, []byte(mark))
	return r, ok && json.Unmarshal(text, &r) == nil && r.Phase >= 0 && r.Phase < phaseDone
}

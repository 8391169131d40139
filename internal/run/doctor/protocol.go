package doctor

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// A stage is one thing that a job of probes must get through within the deadline.
type stage int

// Every probe reports the stages up to stageJoin, since MPI cannot be relied on before it.
// Rank 0 reports the others for all.
const (
	stageStart stage = iota
	stageFiles
	stageJoin
	stageGreet
	stageSmall
	stageLarge
	stageBurst
	stageBroadcast
	stageAllToAll
	stageStdin
	stageFinish
	stageDone
)

func (s stage) String() string {
	return [...]string{
		"launch", "files", "MPI_Init", "first contact", "small messages", "large messages",
		"burst", "broadcast", "all-to-all", "stdin", "MPI_Finalize", "done",
	}[s]
}

func (s stage) needsNetwork() bool { return s >= stageJoin && s <= stageAllToAll }

// A brief is what every probe is told, on its command line. It must hold no secret.
type brief struct {
	Deadline time.Duration // of one stage
	Files    []file
}

func (b brief) encode() string {
	text, _ := json.Marshal(b)
	return base64.RawURLEncoding.EncodeToString(text) // which no launcher's quoting can harm
}

func decodeBrief(encoded string) (b brief, err error) {
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return b, err
	}
	return b, json.Unmarshal(text, &b)
}

// A secret is what rank 0 alone is told, on its stdin: the store that it should reach.
type secret struct {
	From            string // the doctor's host, where the store is tested anyway
	Store, Campaign string
	Env             []string
}

// A note is a line on the launcher's stdout. It says that a stage is passed, unless it holds
// a fault or a wait.
type note struct {
	Stage stage
	Rank  int // -1 before MPI_Init, under a launcher that does not tell
	Host  string

	Fault    string        `json:",omitempty"` // ends the job
	WaitsFor string        `json:",omitempty"` // a host or a rank, after half the deadline
	Problems []string      `json:",omitempty"` // faults that do not end the job
	Library  string        `json:",omitempty"`
	Binding  *binding      `json:",omitempty"`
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
func (n note) send() {
	line, _ := json.Marshal(n)
	fmt.Fprintf(os.Stdout, "%s%s\n", mark, line)
}

// parseNote allows for a launcher that puts a label before each line.
func parseNote(line []byte) (n note, ok bool) {
	_, text, ok := bytes.Cut(line, []byte(mark))
	return n, ok && json.Unmarshal(text, &n) == nil && n.Stage >= 0 && n.Stage < stageDone
}

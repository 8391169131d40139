package run

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/event"
)

// The supervisor and rank 0 talk in lines of JSON through the launcher's stdin and stdout,
// so no port is opened and rank 0 may be on any host. The supervisor sends a Request and then
// stops. Rank 0 sends reports, each after a mark that tells it from what a driver prints.
//
// farmrun may be of another version than the program, so fields may only be added.
const mark = "\x1efarmrun "

type report struct {
	Notice   string          `json:",omitempty"`
	Progress *event.Progress `json:",omitempty"`
	Outcome  *event.Outcome  `json:",omitempty"`
	Unclean  bool            `json:",omitempty"` // the job cannot end by itself
	NextPart bool            `json:",omitempty"` // rank 0 asks for more of the config
}

// send makes one write, which os.File keeps apart from those of other goroutines.
func (r report) send() {
	line, _ := json.Marshal(r)
	fmt.Fprintf(stdout, "%s%s\n", mark, line) // the end of stdin tells of a lost supervisor
}

// A reporter is the event.Listener that sends rank 0's events to the supervisor.
type reporter struct{}

func (reporter) Notice(text string)        { report{Notice: text}.send() }
func (reporter) Progress(p event.Progress) { report{Progress: &p}.send() }
func reportOutcome(o event.Outcome)        { report{Outcome: &o}.send() }

// readReports sorts a job's stdout into reports and all else, until it ends.
func readReports(from io.Reader, other io.Writer, each func(report)) {
	lines := bufio.NewReaderSize(from, 64<<10)
	for {
		text, err := lines.ReadSlice(mark[0])
		if err != nil {
			_, _ = other.Write(text)
			if errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			return
		}
		if len(text) > 1 {
			_, _ = other.Write(text[:len(text)-1])
		}
		if next, _ := lines.Peek(len(mark) - 1); string(next) != mark[1:] {
			_, _ = io.WriteString(other, mark[:1])
			continue
		}
		line, _ := lines.ReadBytes('\n')
		var r report
		if json.Unmarshal(bytes.TrimPrefix(line, []byte(mark[1:])), &r) == nil { // else a kill cut it short
			each(r)
		}
	}
}

// A lineWatcher remembers whether what passed through it ends in the middle of a line.
type lineWatcher struct {
	io.Writer
	midLine bool
	writing atomic.Bool // a write is in progress, and holds up the reports behind it
}

func (w *lineWatcher) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	w.midLine = p[len(p)-1] != '\n'
	w.writing.Store(true)
	defer w.writing.Store(false)
	return w.Writer.Write(p)
}

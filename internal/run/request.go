package run

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/farmrun/farmrun/master"
)

// partSize bounds how much of the config's snapshot waits in the launcher's stdin: MPICH's
// launcher ends the job if that fills a pipe of 64 KiB. The first part comes with the request,
// and rank 0 asks for each further one.
const partSize = 16 << 10

// A part is a piece of the snapshot's JSON.
type part struct {
	Part      []byte `json:",omitempty"`
	MoreParts bool   `json:",omitempty"`
}

type firstLine struct {
	Request
	part
}

// A laterLine is a part if it has one, and else a stop.
type laterLine struct {
	master.StopRequest
	part
}

// A requestSender writes the supervisor's lines to rank 0. It ignores errors: if the job has
// died, its reports end.
type requestSender struct {
	lines  *json.Encoder
	unsent []byte // of the snapshot
}

func sendRequest(to io.Writer, r Request) *requestSender {
	s := &requestSender{lines: json.NewEncoder(to)}
	s.unsent, _ = json.Marshal(r.Overrides.Snapshot) // it holds only text
	r.Overrides.Snapshot = nil
	_ = s.lines.Encode(firstLine{r, s.takePart()})
	return s
}

func (s *requestSender) takePart() part {
	n := min(partSize, len(s.unsent))
	p := part{Part: s.unsent[:n], MoreParts: n < len(s.unsent)}
	s.unsent = s.unsent[n:]
	return p
}

func (s *requestSender) sendPart()                        { _ = s.lines.Encode(s.takePart()) }
func (s *requestSender) sendStop(stop master.StopRequest) { _ = s.lines.Encode(stop) }

// receiveRequest reads the request, takes on its environment, and passes on the stops that
// follow it for as long as the process lives.
func receiveRequest() (*Request, <-chan master.StopRequest, error) {
	lines := json.NewDecoder(os.Stdin)
	r, early, err := readRequest(lines, report{NextPart: true}.send)
	if err != nil {
		return nil, nil, fmt.Errorf("rank 0 got no request on stdin (%w); do not give the launcher a flag that redirects stdin", err)
	}
	for _, entry := range r.Overrides.Env {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value)
	}
	_ = os.Chdir(r.Dir) // on a host that lacks it, loading the config says what is missing
	stops := make(chan master.StopRequest, 4+len(early))
	for _, stop := range early {
		stops <- stop
	}
	go func() {
		for {
			var stop master.StopRequest
			if lines.Decode(&stop) != nil {
				// Either farmrun was killed, or the launcher is ending a job that has lost a rank.
				stops <- master.StopRequest{Reason: "the MPI job is being ended", AtOnce: true, Relaunch: true}
				return
			}
			stops <- stop
		}
	}()
	return r, stops, nil
}

// readRequest returns the request with its whole snapshot, and the stops that came between the parts.
func readRequest(lines *json.Decoder, askForPart func()) (r *Request, stops []master.StopRequest, err error) {
	var first firstLine
	if err := lines.Decode(&first); err != nil {
		return nil, nil, err
	}
	snapshot := first.Part
	for more := first.MoreParts; more; {
		askForPart()
		var line laterLine
		for line.Part == nil {
			line = laterLine{}
			if err := lines.Decode(&line); err != nil {
				return nil, nil, err
			}
			if line.Part == nil {
				stops = append(stops, line.StopRequest)
			}
		}
		snapshot = append(snapshot, line.Part...)
		more = line.MoreParts
	}
	if snapshot != nil {
		err = json.Unmarshal(snapshot, &first.Overrides.Snapshot)
	}
	return &first.Request, stops, err
}

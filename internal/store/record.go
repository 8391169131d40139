package store

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// MaxTaskBytes is the most that one task's encoded parameters and result may hold together.
const MaxTaskBytes = 256 << 20

// NoPosition is the position of a task outside the sweep. Stores show it as NULL.
const NoPosition = -1

// A Signature describes the records of one function.
type Signature struct {
	Function string `json:"function"`
	// Params and Results name the items of a record's lists. A record may hold a map in
	// place of either list; its keys are columns that are discovered while running.
	Params  []value.Column `json:"params"`
	Results []value.Column `json:"results"`
	// Driven marks a driver's function. Its table is NAME_FUNCTION, and keeps each encoded
	// result beside the columns so that a replay is exact.
	Driven bool `json:"driven"`
	// Folders says that a failure may name the folder that was kept of it.
	Folders bool `json:"folders,omitempty"`
	// Measured says that records may have a Usage.
	Measured bool `json:"measured,omitempty"`
}

// Meta is the bookkeeping of one task.
type Meta struct {
	ID        value.ID
	Position  int64
	Replicate int64
	Started   int64 // microseconds since 1970
	Seconds   float64
	Rank      int32
	Attempts  int32
	Usage     Usage
	// From stands for the upstream results that a stage's task was given: one's sequence number, or a
	// digest of those of a group. For a driver's task it is the round, which counts the calls of its function.
	// It is 0 for any other task.
	From int64
}

// A Record is one task's result or failure on its way to the store.
type Record struct {
	Meta
	Function uint16 // index into Batch.Signatures
	Failed   bool   // Body is an event.Failure
	// Retried says that the store may hold a failure of this task, which the commit removes.
	// Only these records cost a look into the failures.
	Retried bool
	Params  value.Value // a list or a map
	Body    value.Value // a result (a list or a map), or an event.Failure
}

// RecordHeader is the size of an encoded record, less its Params, Body and Usage, and 8 bytes if it has a From.
const RecordHeader = 68

// The bits of a record's byte of flags.
const (
	flagRetried = 1 << iota
	flagFrom
	flagUsage // it follows the body, and counts in the body's size
)

// ErrBadRecord says that bytes are not a record.
var ErrBadRecord = errors.New("malformed record")

var le = binary.LittleEndian

// Size returns that of the record's encoding.
func (r *Record) Size() int {
	size := RecordHeader + len(r.Params) + len(r.Body) + r.Usage.Size()
	if r.From != 0 {
		size += 8
	}
	return size
}

// Append appends the record's encoding, which is also its form in a spool.
func (r *Record) Append(dst []byte) []byte {
	start, end := len(dst), len(dst)+RecordHeader
	dst = slices.Grow(dst, RecordHeader+len(r.Params)+len(r.Body))[:end]
	h := (*[RecordHeader]byte)(dst[start:])
	*(*value.ID)(h[:]) = r.ID
	le.PutUint64(h[16:], uint64(r.Position))
	le.PutUint64(h[24:], uint64(r.Replicate))
	le.PutUint64(h[32:], uint64(r.Started))
	le.PutUint64(h[40:], math.Float64bits(r.Seconds))
	le.PutUint32(h[48:], uint32(r.Rank))
	le.PutUint32(h[52:], uint32(r.Attempts))
	le.PutUint16(h[56:], r.Function)
	h[58], h[59] = 0, 0
	if r.Failed {
		h[58] = 1
	}
	if r.Retried {
		h[59] = flagRetried
	}
	body := len(r.Body)
	if r.Usage.Known() {
		h[59] |= flagUsage
		body += r.Usage.Size()
	}
	le.PutUint32(h[60:], uint32(len(r.Params)))
	le.PutUint32(h[64:], uint32(body))
	if r.From != 0 {
		h[59] |= flagFrom
		dst = le.AppendUint64(dst, uint64(r.From))
	}
	return r.Usage.Append(append(append(dst, r.Params...), r.Body...))
}

// Read fills r from the start of b, which it goes on pointing into, and returns the rest.
// It does not look inside Params and Body: whoever makes a Batch has checked them.
func (r *Record) Read(b []byte) (rest []byte, err error) {
	if len(b) < RecordHeader {
		return nil, ErrBadRecord
	}
	params := int64(RecordHeader)
	if b[59]&flagFrom != 0 {
		params += 8
	}
	body := params + int64(le.Uint32(b[60:]))
	end := body + int64(le.Uint32(b[64:]))
	if end > int64(len(b)) {
		return nil, ErrBadRecord
	}
	r.ID = value.ID(b[:16])
	r.Position, r.Replicate = int64(le.Uint64(b[16:])), int64(le.Uint64(b[24:]))
	r.Started, r.Seconds = int64(le.Uint64(b[32:])), math.Float64frombits(le.Uint64(b[40:]))
	r.Rank, r.Attempts = int32(le.Uint32(b[48:])), int32(le.Uint32(b[52:]))
	r.Function, r.Failed, r.Retried = le.Uint16(b[56:]), b[58] != 0, b[59]&flagRetried != 0
	r.Params, r.Body, r.From = b[params:body:body], b[body:end:end], 0
	if params > RecordHeader {
		r.From = int64(le.Uint64(b[RecordHeader:]))
	}
	r.Usage = Usage{}
	if b[59]&flagUsage != 0 {
		r.Body, r.Usage = CutUsage(r.Body)
	}
	return b[end:], nil
}

// A Batch is the records of one commit.
type Batch struct {
	// Number rises from 1 within a run. A batch whose number is not above the last one
	// committed is in the store already.
	Number     int64
	Run        int64 // the run that computed the records
	Signatures []Signature
	Records    []byte // encoded records, one after another
}

// AppendFailure appends a failure as a list of texts.
func AppendFailure(dst []byte, f event.Failure) []byte {
	dst = value.AppendList(dst, 5)
	for _, s := range [...]string{string(f.Kind), f.Error, f.Stderr, f.Host, f.Out} {
		dst = value.AppendText(dst, s)
	}
	return dst
}

// ReadFailure is the inverse of AppendFailure.
func ReadFailure(v value.Value) event.Failure {
	var s [5]string
	for i, item := range v.Items() {
		if i < len(s) {
			s[i] = string(item.Data())
		}
	}
	return event.Failure{Kind: event.FailureKind(s[0]), Error: s[1], Stderr: s[2], Host: s[3], Out: s[4]}
}

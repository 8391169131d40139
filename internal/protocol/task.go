package protocol

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/value"
)

// A task and a result are each a fixed header, which starts with the size of the whole,
// and then one msgpack value. The same bytes serve in a message and in the memory that a
// rank shares with its task process, so the rank only copies them.
const (
	TaskHeader   = 48
	ResultHeader = 33
)

var le = binary.LittleEndian

// A Task is one attempt, as handed out.
type Task struct {
	Number    int64 // within the run, from 0; team steps count down from -1
	ID        value.ID
	Replicate int64
	Attempt   int
	Function  int
	Shares    int         // how many pieces of shared data had been given out before it
	Params    value.Value // a list, or for a driver's function maybe a map
}

// Append appends the task's encoding.
func (t *Task) Append(dst []byte) []byte {
	start := len(dst)
	dst = slices.Grow(dst, TaskHeader+len(t.Params))[:start+TaskHeader]
	h := (*[TaskHeader]byte)(dst[start:])
	le.PutUint32(h[:], uint32(TaskHeader+len(t.Params)))
	le.PutUint64(h[4:], uint64(t.Number))
	*(*value.ID)(h[12:]) = t.ID
	le.PutUint64(h[28:], uint64(t.Replicate))
	le.PutUint32(h[36:], uint32(t.Attempt))
	le.PutUint32(h[40:], uint32(t.Function))
	le.PutUint32(h[44:], uint32(t.Shares))
	return append(dst, t.Params...)
}

// Read fills t from an entry that Split returned, and goes on pointing into it.
func (t *Task) Read(entry []byte) {
	_ = entry[TaskHeader-1]
	t.Number, t.ID, t.Replicate = Number(entry), value.ID(entry[12:28]), int64(le.Uint64(entry[28:]))
	t.Attempt, t.Function, t.Shares = int(le.Uint32(entry[36:])), int(le.Uint32(entry[40:])), int(le.Uint32(entry[44:]))
	t.Params = entry[TaskHeader:]
}

// TooLarge stands for parameters that are over the stores' limit: an empty map, in a form that
// no encoder of ours writes.
var TooLarge = value.Value{0xdf, 0, 0, 0, 0}

// SetAttempt changes the attempt in an encoded task.
func SetAttempt(entry []byte, attempt int) { le.PutUint32(entry[36:], uint32(attempt)) }

// Status tells how an attempt ended.
type Status uint8

// The ways in which an attempt ends.
const (
	Succeeded Status = iota
	Failed
	FailedForGood // not worth a retry
)

// A Result is the end of one attempt.
type Result struct {
	Number      int64
	Started     int64 // microseconds since 1970
	Took        time.Duration
	ParamsBytes int
	Status      Status
	Body        value.Value // the result's fields, or a event.Failure
}

// Append appends the result's encoding.
func (r *Result) Append(dst []byte) []byte {
	start := len(dst)
	dst = append(append(dst, make([]byte, ResultHeader)...), r.Body...)
	r.Seal(dst[start:])
	return dst
}

// Seal writes the header of an entry whose body is in place already. It ignores r.Body.
func (r *Result) Seal(entry []byte) {
	_ = entry[ResultHeader-1]
	le.PutUint32(entry, uint32(len(entry)))
	le.PutUint64(entry[4:], uint64(r.Number))
	le.PutUint64(entry[12:], uint64(r.Started))
	le.PutUint64(entry[20:], uint64(r.Took))
	le.PutUint32(entry[28:], uint32(r.ParamsBytes))
	entry[32] = byte(r.Status)
}

// Read fills r from an entry that Split returned, and goes on pointing into it.
func (r *Result) Read(entry []byte) {
	_ = entry[ResultHeader-1]
	r.Number, r.Started, r.Took = Number(entry), int64(le.Uint64(entry[12:])), time.Duration(le.Uint64(entry[20:]))
	r.ParamsBytes, r.Status, r.Body = int(le.Uint32(entry[28:])), StatusOf(entry), entry[ResultHeader:]
}

// StatusOf returns the status in an encoded result.
func StatusOf(entry []byte) Status { return Status(entry[32]) }

// resultOverhead is what each result costs in the queue beyond its values. It is more than
// its bookkeeping takes, which keeps the number of results that a kill can lose small too.
const resultOverhead = 256

// Charge returns the credit that sending an encoded result takes. A team step takes none.
func Charge(entry []byte) int64 {
	if Number(entry) < 0 {
		return 0
	}
	return int64(resultOverhead + len(entry) - ResultHeader + int(le.Uint32(entry[28:])))
}

// Size returns the size of the task or result whose first four bytes are given.
func Size(entry []byte) int { return int(le.Uint32(entry)) }

// Number returns the task number in an encoded task or result.
func Number(entry []byte) int64 { return int64(le.Uint64(entry[4:])) }

// Split takes the first task or result, whose header has the given size, off a batch.
func Split(batch []byte, header int) (entry, rest []byte, err error) {
	if len(batch) < header || Size(batch) < header || Size(batch) > len(batch) {
		return nil, nil, ErrMalformed
	}
	size := Size(batch)
	return batch[:size:size], batch[size:], nil
}

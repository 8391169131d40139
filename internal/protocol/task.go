package protocol

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A task and a result are each a fixed header, which starts with the size of the whole and the
// Key, and then one msgpack value. The same bytes serve in a message and in the memory that a
// rank shares with its task process, so the rank only copies them. A result may end in a Usage.
const (
	TaskHeader   = 60
	ResultHeader = 40
)

var le = binary.LittleEndian

// A Key tells which task an attempt or a result belongs to.
type Key struct {
	Number int64 // the scheduler's, from 0; unused in a team step
	Step   int   // the team step of which the task is a member, from 1; else 0
}

// KeyOf returns the key in an encoded task or result.
func KeyOf(entry []byte) Key {
	return Key{Number: int64(le.Uint64(entry[4:])), Step: int(le.Uint32(entry[12:]))}
}

func (k Key) put(entry []byte) {
	le.PutUint64(entry[4:], uint64(k.Number))
	le.PutUint32(entry[12:], uint32(k.Step))
}

// A Task is one attempt, as handed out.
type Task struct {
	Key
	ID        value.ID
	Replicate int64
	From      int64 // as in store.Meta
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
	t.put(h[:])
	*(*value.ID)(h[16:]) = t.ID
	le.PutUint64(h[32:], uint64(t.Replicate))
	le.PutUint32(h[40:], uint32(t.Attempt))
	le.PutUint32(h[44:], uint32(t.Function))
	le.PutUint32(h[48:], uint32(t.Shares))
	le.PutUint64(h[52:], uint64(t.From))
	return append(dst, t.Params...)
}

// Read fills t from an entry that Split returned, and goes on pointing into it.
func (t *Task) Read(entry []byte) {
	_ = entry[TaskHeader-1]
	t.Key = KeyOf(entry)
	t.ID = value.ID(entry[16:32])
	t.Replicate = int64(le.Uint64(entry[32:]))
	t.Attempt = int(le.Uint32(entry[40:]))
	t.Function = int(le.Uint32(entry[44:]))
	t.Shares = int(le.Uint32(entry[48:]))
	t.From = int64(le.Uint64(entry[52:]))
	t.Params = entry[TaskHeader:]
}

// TooLarge stands for parameters that are over the stores' limit: an empty map, in a form that
// no encoder of ours writes.
var TooLarge = value.Value{0xdf, 0, 0, 0, 0}

// SetAttempt changes the attempt in an encoded task.
func SetAttempt(entry []byte, attempt int) { le.PutUint32(entry[40:], uint32(attempt)) }

// Status tells how an attempt ended.
type Status uint8

// The ways in which an attempt ends.
const (
	Succeeded Status = iota
	Failed
	FailedForGood // not worth a retry
)

// An Origin tells where a failure came from, if not from the task alone.
type Origin uint8

// The origins of a failure.
const (
	FromTask Origin = iota
	FromTeam        // the member passes on its team's error, which all members know
)

// A Result is the end of one attempt.
type Result struct {
	Key
	Started     int64 // microseconds since 1970
	Took        time.Duration
	ParamsBytes int
	Status      Status
	Origin      Origin
	Signal      uint8       // that ended a failed attempt's process, if one did
	Body        value.Value // the result's fields, or what store.AppendFailure wrote
	Usage       store.Usage
}

// Append appends the result's encoding.
func (r *Result) Append(dst []byte) []byte {
	start := len(dst)
	dst = r.Usage.Append(append(append(dst, make([]byte, ResultHeader)...), r.Body...))
	r.PutHeader(dst[start:])
	return dst
}

// PutHeader writes the header of an entry whose body and usage are in place already. It ignores r.Body.
func (r *Result) PutHeader(entry []byte) {
	_ = entry[ResultHeader-1]
	le.PutUint32(entry, uint32(len(entry)))
	r.put(entry)
	le.PutUint64(entry[16:], uint64(r.Started))
	le.PutUint64(entry[24:], uint64(r.Took))
	le.PutUint32(entry[32:], uint32(r.ParamsBytes))
	entry[36] = byte(r.Status)
	entry[37] = byte(r.Origin)
	entry[38] = r.Signal
	entry[39] = 0
	if r.Usage.Known() {
		entry[39] = 1
	}
}

// Read fills r from an entry that Split returned, and goes on pointing into it.
func (r *Result) Read(entry []byte) {
	_ = entry[ResultHeader-1]
	r.Key = KeyOf(entry)
	r.Started = int64(le.Uint64(entry[16:]))
	r.Took = time.Duration(le.Uint64(entry[24:]))
	r.ParamsBytes = int(le.Uint32(entry[32:]))
	r.Status = StatusOf(entry)
	r.Origin = Origin(entry[37])
	r.Signal = entry[38]
	r.Body, r.Usage = entry[ResultHeader:], store.Usage{}
	if entry[39] != 0 {
		r.Body, r.Usage = store.CutUsage(r.Body)
	}
}

// StatusOf returns the status in an encoded result.
func StatusOf(entry []byte) Status { return Status(entry[36]) }

// resultOverhead is what each result costs in the queue beyond its values. It is more than
// its bookkeeping takes, which keeps the number of results that a kill can lose small too.
const resultOverhead = 256

// Charge returns the credit that sending an encoded result takes. A team step takes none.
func Charge(entry []byte) int64 {
	if KeyOf(entry).Step > 0 {
		return 0
	}
	return int64(resultOverhead + len(entry) - ResultHeader + int(le.Uint32(entry[32:])))
}

// Size returns the size of the task or result whose first four bytes are given.
func Size(entry []byte) int { return int(le.Uint32(entry)) }

// Split takes the first task or result, whose header has the given size, off a batch.
func Split(batch []byte, header int) (entry, rest []byte, err error) {
	if len(batch) < header || Size(batch) < header || Size(batch) > len(batch) {
		return nil, nil, ErrMalformed
	}
	size := Size(batch)
	return batch[:size:size], batch[size:], nil
}

package master

import (
	"slices"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/master/internal/paged"
)

// openTasks holds the content of the tasks that are out, whose whereabouts the scheduler holds.
type openTasks struct {
	// next fills in the next fresh task, from the sweep or from a driver. Until then it takes no memory.
	next func(*freshTask) error

	wanted  int64 // tasks that this run is to settle, as far as is known
	settled int64 // tasks queued as results or failures
	failed  int64
	sampled bool // tasks were taken out of their turn, from all over the sweep

	open      paged.Table[openTask]
	failures  map[int64]failedAttempt // the last of each open task that has one
	lastError map[string]string       // on each host
	fresh     freshTask
	message   []byte // the tasks that are being sent
	params    []byte // of the one that is being settled
}

type freshTask struct {
	campaign.Task
	function, shares int
	waiter           waiter
}

// A waiter is where a driver waits for a task. It is zero for a sweep's.
type waiter struct {
	outcome *campaign.Outcome
	round   *round
}

type openTask struct {
	encoded  []byte   // as it is sent
	short    [96]byte // holds encoded if that fits, which spares the master most of its garbage
	position int64
	retried  bool
	waiter
}

type failedAttempt struct {
	protocol.Result
	rank   int
	charge int64
}

func newOpenTasks() *openTasks {
	return &openTasks{failures: map[int64]failedAttempt{}, lastError: map[string]string{}}
}

// encode passes the tasks to send, in one part or several. The bytes are valid during the call only.
func (o *openTasks) encode(numbers []int64, attempt func(int64) int, send func([]byte)) error {
	o.message = o.message[:0]
	for _, number := range numbers {
		if number < o.open.Added() {
			protocol.SetAttempt(o.open.Get(number).encoded, attempt(number))
		} else if err := o.generate(); err != nil {
			return err
		}
		task := o.open.Get(number).encoded
		if len(o.message) > 0 && len(o.message)+len(task) > longestAssign {
			send(o.message)
			o.message = o.message[:0]
		}
		if len(task) > longestAssign {
			send(task)
		} else {
			o.message = append(o.message, task...)
		}
	}
	send(o.message)
	return nil
}

func (o *openTasks) generate() error {
	f := &o.fresh
	if err := o.next(f); err != nil {
		return err
	}
	t := protocol.Task{
		Key: protocol.Key{Number: o.open.Added()}, ID: f.ID, Replicate: f.Replicate, From: f.From,
		Attempt: 1, Function: f.function, Shares: f.shares, Params: storable(f.Params),
	}
	open := o.open.Add()
	open.encoded = t.Append(slices.Grow(open.short[:0], protocol.TaskHeader+len(t.Params)))
	open.position, open.retried, open.waiter = f.Position, f.Retried, f.waiter
	return nil
}

// storable leaves out parameters that no store could hold. The worker fails such a task.
func storable(params value.Value) value.Value {
	if len(params) > store.MaxTaskBytes {
		return protocol.TooLarge
	}
	return params
}

// get returns an open task, which points into the table.
func (o *openTasks) get(number int64) (t protocol.Task) {
	t.Read(o.open.Get(number).encoded)
	return t
}

// attemptFailed keeps a failure until its task succeeds, or it turns out to be the last.
func (o *openTasks) attemptFailed(rank int, host string, r protocol.Result, charge int64) {
	r.Body = slices.Clone(r.Body)
	o.failures[r.Number] = failedAttempt{r, rank, charge}
	o.lastError[host] = store.ReadFailure(r.Body).Error
}

func (o *openTasks) lastErrorOn(host string) string { return o.lastError[host] }

// fail settles a task with its last failure, and returns that.
func (o *openTasks) fail(b *batch, number int64, attempts int) event.Failure {
	f := o.failures[number]
	o.settle(b, f.rank, attempts, &f.Result, f.charge)
	return store.ReadFailure(f.Body)
}

// settle adds a task's record to a batch, and forgets the task.
func (o *openTasks) settle(b *batch, rank, attempts int, r *protocol.Result, charge int64) {
	open := o.open.Get(r.Number)
	var t protocol.Task
	t.Read(open.encoded)
	record := newRecord(&t, open.position, open.retried, rank, attempts, r)
	if t.From != 0 {
		o.params = campaign.WithoutInput(o.params[:0], t.Params)
		record.From, record.Params = t.From, o.params
	} else if open.round != nil {
		record.From = open.round.Round
	}
	b.append(record, charge)
	if open.round != nil {
		open.outcome.Set(r.Body, r.Status != protocol.Succeeded)
		open.round.taskEnded()
	}
	o.open.Remove(r.Number)
	o.settled++
	if len(o.failures) > 0 {
		delete(o.failures, r.Number)
	}
}

func newRecord(t *protocol.Task, position int64, retried bool, rank, attempts int, r *protocol.Result) *store.Record {
	out := new(store.Record) // a literal would be built twice over
	out.Started, out.Seconds, out.Rank, out.Attempts = r.Started, float64(r.Took)/1e9, int32(rank), int32(attempts)
	out.ID, out.Position, out.Replicate, out.Function = t.ID, position, t.Replicate, uint16(t.Function)
	out.Usage = r.Usage
	out.Failed, out.Retried, out.Params, out.Body = r.Status != protocol.Succeeded, retried, t.Params, r.Body
	return out
}

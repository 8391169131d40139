package campaign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/value"
)

// DriverConfig is what the master lends a driver.
type DriverConfig struct {
	Plan    *Plan
	Replay  *Replay
	Workers int
	Files   []share.Piece // the config's shared files
	Cache   func() (*share.Cache, error)
	Reader  *share.Reader
	Wake    func()
	Notice  func(string)
}

// A Driver is a running driver. Its methods may be called from any goroutine.
type Driver struct {
	DriverConfig
	Requests chan *Request
	Returned chan struct{} // closed when Err is set
	Err      error

	// Total counts the tasks submitted, and Done and Failed those of them that were replayed.
	Total, Done, Failed atomic.Int64

	ctx    context.Context
	cancel context.CancelFunc

	mu         sync.Mutex // makes the order of identities the order of Requests
	replicates map[value.ID]int64
	positions  []int64 // the next of each function
	sharing

	calls      atomic.Int64 // of Run, now
	overlapped atomic.Bool
}

// driverID sets the driver's own random stream, and so never changes.
var driverID = value.ID{'d', 'r', 'i', 'v', 'e', 'r'}

var errStopping = fmt.Errorf("the run is stopping: %w", context.Canceled)

// StartDriver starts the plan's driver.
func StartDriver(s DriverConfig) *Driver {
	c := &Driver{
		DriverConfig: s, Requests: make(chan *Request, 64), Returned: make(chan struct{}),
		replicates: map[value.ID]int64{}, positions: make([]int64, len(s.Plan.Signatures)),
		sharing: sharing{latest: map[string]share.Piece{}},
	}
	c.pieces.Store(int64(len(s.Files)))
	c.ctx, c.cancel = context.WithCancel(context.Background())
	site := &task.Site{Seed: s.Plan.Seed, Shared: c.shared}
	go func() {
		defer s.Wake()
		defer close(c.Returned)
		defer func() {
			if p := recover(); p != nil {
				c.Err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		c.Err = errors.New("its goroutine was ended")
		c.Err = s.Plan.Program.Driver(&task.Context{Context: c.ctx, Site: site, ID: driverID}, c)
	}()
	return c
}

// Stop ends the driver's context, and fails its calls from now on.
func (c *Driver) Stop() { c.cancel() }

// Run runs one task of f for each of params or, for a team's function, one for each worker.
func (c *Driver) Run(ctx context.Context, f *task.Function, params []value.Value) ([]Outcome, error) {
	function := slices.Index(c.Plan.Program.Functions, f)
	if function < 0 {
		return nil, fmt.Errorf("the function %q was not passed to farm.Main, so the workers do not have it", f.Name)
	}
	if err := ctx.Err(); err != nil {
		return nil, c.interrupted(err)
	}
	if c.calls.Add(1) > 1 {
		c.overlapped.Store(true)
	}
	defer c.calls.Add(-1)
	if f.Team {
		params = slices.Repeat(params, c.Workers)
	}
	outcomes := make([]Outcome, len(params))
	r := &Request{Function: function, Team: f.Team, Done: make(chan struct{})}
	if err := c.submit(r, params, outcomes); err != nil {
		return nil, err
	}
	if r.Tasks == nil {
		return outcomes, nil
	}
	if err := c.await(ctx, r); err != nil {
		return nil, err
	}
	return outcomes, nil
}

func (c *Driver) submit(r *Request, params []value.Value, outcomes []Outcome) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return errStopping
	}
	r.Shares, r.Tasks = int(c.pieces.Load()), make([]DrivenTask, 0, len(params))
	f := c.Plan.Signatures[r.Function].Function
	identify, toRun := c.identifier(r), 0
	for i, p := range params {
		point := identify(i, p)
		t := DrivenTask{Outcome: &outcomes[i], Task: Task{Position: c.positions[r.Function], Replicate: c.replicates[point], Params: p}}
		t.ID = point.Replicate(t.Replicate)
		c.replicates[point]++
		c.positions[r.Function]++
		c.Total.Add(1)
		if err := c.replay(&t, f); err != nil {
			return err
		}
		if !t.Stored {
			toRun++
		}
		if !t.Stored || r.Team {
			r.Tasks = append(r.Tasks, t)
		}
	}
	if toRun == 0 {
		r.Tasks = nil
		return nil
	}
	c.open = append(slices.DeleteFunc(c.open, fulfilled), r)
	return c.send(r)
}

// identifier returns the function that gives the ith of a request's points its identity. The
// shared data is part of that, as are a member's number and its team's size.
func (c *Driver) identifier(r *Request) func(i int, params value.Value) value.ID {
	signature := c.Plan.Signatures[r.Function]
	var context []byte
	for _, name := range slices.Sorted(maps.Keys(c.latest)) {
		context = value.AppendText(value.AppendText(context, name), c.latest[name].Digest)
	}
	var fields []string
	for _, column := range signature.Params {
		fields = append(fields, column.Name)
	}
	var hasher *value.Hasher
	var values []value.Value
	return func(i int, params value.Value) value.ID {
		names := fields
		values = values[:0]
		for _, v := range params.Items() {
			values = append(values, v)
		}
		for name, v := range params.Entries() { // a map, which has no fields
			names, values = append(names, string(name)), append(values, v)
		}
		if r.Team {
			hasher = value.NewHasher(signature.Function, names, nil, fmt.Appendf(slices.Clip(context), "member %d of %d", i, c.Workers))
		} else if hasher == nil || params.Kind() == value.KindMap {
			hasher = value.NewHasher(signature.Function, names, nil, context)
		}
		return hasher.Point(values)
	}
}

func (c *Driver) replay(t *DrivenTask, function string) error {
	s := c.Replay.tasks[t.ID]
	if s == nil {
		if other := c.Replay.places[place{function, t.Position}]; other != nil {
			other.displaced = true
		}
		return nil
	}
	if s.asked, t.Retried = t.Position, s.retry; s.retry {
		return nil
	}
	if t.Stored = true; s.failed {
		c.Failed.Add(1)
	} else {
		c.Done.Add(1)
	}
	return c.Replay.read(s, t.Outcome)
}

func (c *Driver) send(r *Request) error {
	defer c.Wake()
	select {
	case c.Requests <- r:
		return nil
	case <-c.ctx.Done():
		return errStopping
	}
}

func (c *Driver) await(ctx context.Context, r *Request) error {
	select {
	case <-r.Done:
		return r.Err
	case <-ctx.Done():
		return c.interrupted(ctx.Err())
	case <-c.ctx.Done():
		return errStopping
	}
}

// interrupted tells the end of the run from that of a context which the driver made.
func (c *Driver) interrupted(err error) error {
	if c.ctx.Err() == nil {
		return err
	}
	return errStopping
}

// Renumber gives the stored rows the positions at which this run asked for them. After a
// driver that went to its end, rows that it did not ask for are outside the campaign.
func (c *Driver) Renumber(ctx context.Context, owner store.Owner, complete bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	total, strays := c.Total.Load(), 0
	moves := map[value.ID]int64{}
	for id, s := range c.Replay.tasks {
		if s.asked != s.position && (complete || s.asked != store.NoPosition) {
			moves[id] = s.asked
		}
		// A driver that was stopped might yet have asked for it, unless another task took its
		// place. Even that is no sign where calls from several goroutines come in any order.
		if s.asked == store.NoPosition && s.position != store.NoPosition && (complete || s.displaced && !c.overlapped.Load()) {
			strays++
		}
	}
	if !complete {
		total = max(total, owner.Campaign().Total)
	}
	if strays > 0 {
		c.Notice(fmt.Sprintf("the driver's replay strayed from what is stored: it never asked for %s, whose rows stay in the tables. "+
			"If nothing was changed, its tasks depend on more than its parameters, its results and farm.Rand", event.Count(strays, "stored task")))
	}
	return owner.Renumber(ctx, owner.Campaign().Sweep, total, maps.All(moves))
}

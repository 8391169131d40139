package campaign

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/value"
)

// DriverConfig is what a driver needs from the master.
type DriverConfig struct {
	Plan      *Plan
	Replay    *Replay
	Workers   int
	Files     []share.Piece // the config's shared files
	Cache     func() (*share.Cache, error)
	SharedDir string // this host's
	// InProcess runs the driver function in a goroutine. Otherwise it has a process of its own,
	// which starts in StartDir, as the master's did.
	InProcess bool
	StartDir  string
	Wake      func()
	Notice    func(string)
}

// A Driver starts the user's driver function, and turns its calls into Requests. Its methods may be called from any goroutine.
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
	rounds     []int64 // the last of each function
	sharing

	overlapped atomic.Bool // tasks were once asked for from two goroutines at a time
}

var errStopping = fmt.Errorf("the run is stopping: %w", context.Canceled)

// StartDriver starts the plan's driver.
func StartDriver(cfg DriverConfig) *Driver {
	d := &Driver{
		DriverConfig: cfg, Requests: make(chan *Request, 64), Returned: make(chan struct{}),
		replicates: map[value.ID]int64{}, positions: make([]int64, len(cfg.Plan.Signatures)), rounds: make([]int64, len(cfg.Plan.Signatures)),
		sharing: sharing{latest: map[string]share.Piece{}},
	}
	d.pieces.Store(int64(len(cfg.Files)))
	d.ctx, d.cancel = context.WithCancel(context.Background())
	go func() {
		defer d.Wake()
		defer close(d.Returned)
		d.Err = d.run()
	}()
	return d
}

// Stop ends the driver's context, and fails its calls from now on.
func (d *Driver) Stop() { d.cancel() }

// submitTasks asks for one task of a function for each of params or, for a team's function, one
// for each worker. The outcomes are set once the request is done.
func (d *Driver) submitTasks(function int, params []value.Value) (*Request, []Outcome, error) {
	r := &Request{Function: function, Team: d.Plan.Program.Functions[function].Team, Done: make(chan struct{})}
	if r.Team {
		params = slices.Repeat(params, d.Workers)
	}
	outcomes := make([]Outcome, len(params))
	if err := d.submit(r, params, outcomes); err != nil {
		return nil, nil, err
	}
	return r, outcomes, nil
}

// submit gives each task its identity and position, answers those that are stored, and sends the
// master the rest. If nothing has to run, r is done at once.
func (d *Driver) submit(r *Request, params []value.Value, outcomes []Outcome) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return errStopping
	}
	d.rounds[r.Function]++
	r.Shares, r.Round = int(d.pieces.Load()), d.rounds[r.Function]
	r.Tasks = make([]DrivenTask, 0, len(params))
	f := d.Plan.Signatures[r.Function].Function
	identify := d.identifier(r)
	toRun := 0
	var wanted []replayed
	for i, p := range params {
		point := identify(i, p)
		t := DrivenTask{Outcome: &outcomes[i], Task: Task{Position: d.positions[r.Function], Replicate: d.replicates[point], Params: p}}
		t.ID = point.Replicate(t.Replicate)
		d.replicates[point]++
		d.positions[r.Function]++
		d.Total.Add(1)
		wanted = d.replay(wanted, &t, f)
		if !t.Stored {
			toRun++
		}
		if !t.Stored || r.Team {
			r.Tasks = append(r.Tasks, t)
		}
	}
	if err := d.fetch(wanted); err != nil {
		return err
	}
	if toRun == 0 {
		close(r.Done)
		return nil
	}
	d.open = append(slices.DeleteFunc(d.open, fulfilled), r)
	return d.send(r)
}

// identifier returns the function that gives the ith of a request's points its identity. The
// shared data is part of that, as are a member's number and its team's size.
func (d *Driver) identifier(r *Request) func(i int, params value.Value) value.ID {
	signature := d.Plan.Signatures[r.Function]
	var shared []byte
	for _, name := range slices.Sorted(maps.Keys(d.latest)) {
		shared = value.AppendText(value.AppendText(shared, name), d.latest[name].Digest)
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
			hasher = value.NewHasher(signature.Function, names, nil, fmt.Appendf(slices.Clip(shared), "member %d of %d", i, d.Workers))
		} else if hasher == nil || params.Kind() == value.KindMap {
			hasher = value.NewHasher(signature.Function, names, nil, shared)
		}
		return hasher.Point(values)
	}
}

func (d *Driver) send(r *Request) error {
	defer d.Wake()
	select {
	case d.Requests <- r:
		return nil
	case <-d.ctx.Done():
		return errStopping
	}
}

func (d *Driver) await(r *Request) error {
	select {
	case <-r.Done:
		return r.Err
	case <-d.ctx.Done():
		return errStopping
	}
}

// A Request is something that a driver asks of the master, which takes them in order and
// closes Done when one is fulfilled. It is a round of tasks, a team step or a piece of data.
type Request struct {
	Function int
	Round    int64 // counts the calls of the function, from 1
	Shares   int   // the pieces of shared data that came before
	Tasks    []DrivenTask
	Team     bool // Tasks has one for each worker, and all run together

	Piece    *share.Piece  // to be on every host
	Obsolete []share.Piece // which no task will ask for again
	Err      error         // why the piece did not reach every host

	Done chan struct{}
}

// A DrivenTask is one that has to run, and the place for its outcome.
type DrivenTask struct {
	Task
	*Outcome
	// Stored marks a member of a team step that runs only because the others must.
	Stored bool
}

// An Outcome is a task's result or its failure.
type Outcome struct {
	Result  value.Value
	Failure *event.Failure
}

// Set keeps a copy of a result's or a failure's encoding.
func (o *Outcome) Set(body value.Value, failed bool) {
	if failed {
		failure := store.ReadFailure(body)
		o.Failure = &failure
	} else {
		o.Result = append(value.Value(nil), body...)
	}
}

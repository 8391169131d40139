package command

import (
	"maps"
	"syscall"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/value"
)

func init() { task.Register(new(Spec)) }

// A Spec describes a campaign's command. It has one of Line, Args and FromParam, and is a
// task.Spec and a task.Cleaner.
type Spec struct {
	Line      string   // a shell line
	Args      []string // a program and its arguments
	FromParam bool     // the line is the parameter "command", and has no placeholders
	Output    string   // text (the default), json or none
	MaxOutput int64    // the most bytes of stdout
	Dir       string   // the config's folder, where the command runs
	Campaign  string
	Params    []string
	Shared    map[string]string // each name's path on this host
	Env       []string          // nil stands for this process's own
}

var _ task.Cleaner = (*Spec)(nil)

// Open prepares the command with a slot's environment, and its host's copies of the shared files.
func (s *Spec) Open(slot *task.SlotInfo) (task.Runner, error) {
	local := *s
	local.Env = slot.Env
	local.Shared = maps.Clone(s.Shared)
	for name := range local.Shared {
		path, err := slot.SharedPath(name)
		if err != nil {
			return nil, err
		}
		local.Shared[name] = path
	}
	c, err := New(local)
	return slotRunner{c}, err
}

// Abandon kills the processes of an attempt whose task process has died, and removes its folders.
func (*Spec) Abandon(group int, leftovers []string) error { return Abandon(group, leftovers) }

// RemoveUnfinished removes the unfinished folders of dead attempts.
func (s *Spec) RemoveUnfinished() error { return Sweep(s.Dir, s.Campaign) }

// A slotRunner makes a Command a task.Runner.
type slotRunner struct{ *Command }

func (r slotRunner) Run(c *task.Context, params value.Value, dst []byte) ([]byte, error) {
	defer c.Track(0, nil)
	out, err := r.Command.Run(c, &Attempt{
		Params: params, ID: c.ID, Replicate: c.Replicate, Seed: int64(c.Rand().Int32()),
		Attempt: c.Attempt, Rank: c.Rank, Slot: c.Slot, Started: c.Track,
	}, dst)
	if err != nil {
		return dst, &task.Error{Failure: *err, Signal: r.signal}
	}
	return out, nil
}

func (e exitError) signal() syscall.Signal { return task.SignalOf(syscall.WaitStatus(e)) }

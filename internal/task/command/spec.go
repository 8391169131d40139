package command

import (
	"maps"
	"syscall"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/transport/mpi"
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
	// An MPI program that inherits the launcher's descriptors takes itself for one of our ranks.
	mpi.CloseOnExec()
	return New(local)
}

// Abandon kills the processes of an attempt whose task process has died, and removes its folders.
func (*Spec) Abandon(group int, leftovers []string) error {
	if group > 1 {
		newFamily(group).signal(syscall.SIGKILL)
	}
	return removeTrees(leftovers)
}

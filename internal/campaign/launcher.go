package campaign

import (
	"errors"
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
)

// FindLauncher returns what {_mpirun} stands for in front of a program, whose path may be unknown.
// Package run sets it, since launchers are its business.
var FindLauncher func(program string, size config.Size) (*command.Launcher, error)

// planLauncher gives the spec a launcher if it names one.
func (p *Plan) planLauncher(spec *command.Spec, key string) (err error) {
	program, found := spec.Launched("")
	if lines := slices.Index(p.Names, "command"); spec.FromParam && !found {
		stop := errors.New("one line is enough")
		_ = p.Sweep.Check(func(column int, v value.Value) error { // checkCommand tells of a fault
			if column == lines {
				program, found = spec.Launched(v.String())
			}
			if found {
				return stop
			}
			return nil
		})
	}
	if !found && p.Ranks > 1 {
		return fmt.Errorf("%s: ranks is %d, but nothing starts them; put {_mpirun} in front of the MPI program, as in '{_mpirun} ./code'. "+
			"The number of farmrun's own ranks is the flag -np", p.Place("ranks"), p.Ranks)
	} else if !found {
		return nil
	}
	spec.Launcher, err = FindLauncher(program, p.Size)
	if err != nil {
		return fmt.Errorf("%s: {_mpirun}: %w", p.Place(key), err)
	}
	return nil
}

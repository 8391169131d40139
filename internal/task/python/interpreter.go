package python

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/farmrun/farmrun/internal/task/resident"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/python"
)

// script is what the interpreter runs. Any Python can parse it, and so can say that it is too old.
const script = `import sys
if sys.version_info < (3, 9):
    sys.exit("farmrun needs Python 3.9 or later, and %s is %d.%d; set interpreter in the config" % ((sys.executable,) + sys.version_info[:2]))
if __name__ == "__main__":
    from farmrun._serve import main
    main()
`

// startInterpreter returns a process that the caller must close, even after an error.
func (r *runner) startInterpreter() (*resident.Process, error) {
	cmd, err := r.spec.Interpreter.Program(r.slot)
	if err != nil {
		return nil, err
	}
	setup, err := r.setup()
	if err != nil {
		return nil, err
	}
	p, err := resident.NewProcess(r.slot)
	if err != nil {
		return nil, err
	}
	err = errors.Join(os.CopyFS(p.Dir, python.Files),
		os.WriteFile(filepath.Join(p.Dir, "__main__.py"), []byte(script), 0o600),
		os.WriteFile(filepath.Join(p.Dir, "farmrun.setup"), setup, 0o600))
	if err != nil {
		return p, err
	}
	cmd.Args = append(cmd.Args, p.Dir)
	// The order of a set of strings must not differ between slots. The user's own setting comes later, and wins.
	cmd.Env = slices.Insert(cmd.Env, 0, "PYTHONHASHSEED=0")
	return p, p.Start(cmd, r.scratch)
}

// setup returns what the module knows of the slot. A folder is the texts that a task's identity joins.
func (r *runner) setup() ([]byte, error) {
	paths := map[string]value.Value{}
	for name := range r.spec.Interpreter.Shared {
		path, err := r.slot.SharedPath(name)
		if err != nil {
			return nil, err
		}
		paths[name] = value.AppendText(nil, path)
	}
	return value.AppendEntries(nil, map[string]value.Value{
		"module": value.AppendText(nil, r.spec.Module), "function": value.AppendText(nil, r.spec.Function),
		"params": listOf(r.names...), "inherited": value.AppendInt(nil, int64(r.spec.Inherited)),
		"checking": value.AppendBool(nil, r.checking), "shared": value.AppendEntries(nil, paths),
		"seed": value.AppendInt(nil, r.slot.Seed), "rank": value.AppendInt(nil, int64(r.slot.Rank)), "slot": value.AppendInt(nil, int64(r.slot.Slot)),
		"out":        listOf(r.slot.Folders.AroundUnpublished(r.slot.Rank)),
		"scratch":    listOf(r.scratch),
		"checkpoint": listOf(r.slot.Folders.Checkpoints()+"/", ""),
	}), nil
}

func listOf(texts ...string) value.Value {
	list := value.AppendList(nil, len(texts))
	for _, text := range texts {
		list = value.AppendText(list, text)
	}
	return list
}

package share

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/farmrun/farmrun/internal/event"
)

// maxListed bounds the names in an error.
const maxListed = 20

// A Reader finds and maps the pieces in a host's folder. It is safe for concurrent use.
//
// A task sees the pieces numbered below its "before". Answers are remembered, so those pieces
// must all be on the host by the time the task starts.
type Reader struct {
	dir string

	mu       sync.Mutex
	known    map[int]entry    // by number
	selected map[string]entry // what before selects, by name; nil until the first rescan
	before   int
	mapped   map[entry][]byte
}

type entry struct {
	number     int
	name, path string
}

// NewReader returns a reader of dir, which need not exist yet.
func NewReader(dir string) *Reader { return &Reader{dir: dir, mapped: map[entry][]byte{}} }

// Get returns the latest piece of that name with a number below before. The bytes are read-only,
// and valid until Close or a Release that does not select them.
func (r *Reader) Get(name string, before int) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, err := r.find(name, before)
	if err != nil {
		return nil, err
	}
	data, ok := r.mapped[e]
	if !ok {
		data, err = mapFile(e.path)
		if err != nil {
			return nil, fmt.Errorf("cannot map shared data %q on %s: %w", name, hostname(), err)
		}
		r.mapped[e] = data
	}
	return data, nil
}

// Path returns the file of the piece that Get would map.
func (r *Reader) Path(name string, before int) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, err := r.find(name, before)
	return e.path, err
}

// Release unmaps the pieces that before does not select. No task may be using them: slots that
// run side by side need a Reader each.
func (r *Reader) Release(before int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.mapped) > 0 && r.before != before {
		if err := r.rescan(before); err != nil {
			return // an unreadable folder is for the next Get to report
		}
	}
	for e := range r.mapped {
		if r.selected[e.name] != e {
			r.unmap(e)
		}
	}
}

// Close unmaps all pieces.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for e := range r.mapped {
		r.unmap(e)
	}
}

func (r *Reader) unmap(e entry) {
	_ = syscall.Munmap(r.mapped[e]) // fails only for an empty piece, which is no mapping
	delete(r.mapped, e)
}

func (r *Reader) find(name string, before int) (entry, error) {
	if _, ok := r.selected[name]; !ok || r.before != before {
		if err := r.rescan(before); err != nil {
			return entry{}, fmt.Errorf("cannot look for shared data %q on %s: %w", name, hostname(), err)
		}
	}
	if e, ok := r.selected[name]; ok {
		return e, nil
	}
	names := slices.Sorted(maps.Keys(r.selected))
	if len(names) == 0 {
		return entry{}, fmt.Errorf("no shared data is named %q: there is none; list it under `shared` in the config, or call Share before submitting the task", name)
	}
	list := event.List(names, maxListed, strconv.Quote)
	return entry{}, fmt.Errorf("no shared data is named %q; this task has %s%s", name, list, event.DidYouMean(name, names))
}

// rescan lists the folder, and works out what before selects.
func (r *Reader) rescan(before int) error {
	folders, err := os.ReadDir(r.dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	known, selected := map[int]entry{}, map[string]entry{}
	for _, folder := range folders {
		number, err := strconv.Atoi(folder.Name())
		if err != nil {
			continue // the lock, or a draft
		}
		e, ok := r.known[number]
		if !ok {
			e, err = readLabel(filepath.Join(r.dir, folder.Name()), number)
			if errors.Is(err, os.ErrNotExist) {
				continue // removed since the listing
			} else if err != nil {
				return err
			}
		}
		known[number] = e
		if selected[e.name].number <= number && number < before {
			selected[e.name] = e
		}
	}
	r.known, r.selected, r.before = known, selected, before
	return nil
}

func readLabel(folder string, number int) (entry, error) {
	label, err := os.ReadFile(filepath.Join(folder, labelFile))
	file, name, _ := strings.Cut(string(label), "/")
	return entry{number: number, name: name, path: filepath.Join(folder, dataDir, file)}, err
}

func mapFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return []byte{}, nil
	}
	return syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
}

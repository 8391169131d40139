package output

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output/execsink"
	"github.com/farmrun/farmrun/internal/output/filesink"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/sink"
)

const execKind = "exec"

// An entry is a sink in the config.
type entry struct {
	config.Sink
	name string // for messages and metrics; distinct within a config
	key  string // of its cursor
	path string // of a file sink
	open sink.Opener
}

func (e *entry) spec(cfg *config.Config, c *store.Campaign, notice func(string)) sink.Spec {
	return sink.Spec(store.Hide(store.SinkEntry{Dir: cfg.Dir, Campaign: c, Decode: e.Decode, Notice: notice}))
}

// blame adds the entry's place, unless the config has already named one.
func (e *entry) blame(err error) error {
	place := fmt.Sprint(e.Place)
	if file, _, _ := strings.Cut(place, ":"); file != "" && strings.HasPrefix(err.Error(), file+":") {
		return err
	}
	return fmt.Errorf("%s: sink %s: %w", place, e.Type, err)
}

func isFileKind(kind string) bool { return slices.Contains(filesink.Formats, kind) }

// CheckSinks reports what is wrong with the config's sinks, and changes nothing. The options of
// a custom sink are checked by its opener, in Start.
func CheckSinks(cfg *config.Config, custom map[string]sink.Opener) error {
	entries, err := resolve(cfg, cfg.Sinks, custom)
	for _, e := range entries {
		if e.path != "" {
			if problem := filesink.Check(e.path, cfg.Name); problem != nil {
				err = errors.Join(err, e.blame(problem))
			}
		}
	}
	return err
}

// SinkFiles returns the paths of the config's file sinks, which nothing else should write.
func SinkFiles(cfg *config.Config) (paths []string) {
	entries, _ := resolve(cfg, fileSinks(cfg), nil)
	for _, e := range entries {
		paths = append(paths, e.path)
	}
	return paths
}

func fileSinks(cfg *config.Config) []config.Sink {
	return slices.DeleteFunc(slices.Clone(cfg.Sinks), func(s config.Sink) bool { return !isFileKind(s.Type) })
}

// resolve returns the entries that are right, and an error that names all others.
func resolve(cfg *config.Config, sinks []config.Sink, custom map[string]sink.Opener) (entries []*entry, err error) {
	for _, kind := range slices.Sorted(maps.Keys(custom)) {
		if kind == execKind || isFileKind(kind) {
			return nil, fmt.Errorf("farm.Sink: %q is a built-in sink; give yours another name", kind)
		}
	}
	names, keys, paths := map[string]int{}, map[string]int{}, map[string]*entry{}
	for _, s := range sinks {
		e := &entry{Sink: s, name: s.Type}
		problem := e.find(cfg, custom)
		if other := paths[e.path]; problem == nil && e.path != "" && other != nil {
			problem = fmt.Errorf("the sink at %v writes %s too; give each its own path", other.Place, e.path)
		}
		if problem != nil {
			err = errors.Join(err, e.blame(problem))
			continue
		}
		paths[e.path] = e
		if names[e.name]++; names[e.name] > 1 {
			e.name = fmt.Sprintf("%s #%d", e.name, names[e.name])
		}
		key := fmt.Sprintf("%s %s", s.Type, s.Canonical())
		keys[key]++
		e.key = fmt.Sprintf("%d %s", keys[key], key)
		entries = append(entries, e)
	}
	return entries, err
}

// find finds the entry's opener, and checks the options of a built-in one.
func (e *entry) find(cfg *config.Config, custom map[string]sink.Opener) (err error) {
	switch {
	case isFileKind(e.Type):
		e.open = filesink.Opener(e.Type)
		e.path, err = filesink.Path(e.spec(cfg, nil, nil))
		e.name += " " + filepath.Base(e.path)
	case e.Type == execKind:
		e.open = execsink.Open
		_, err = execsink.Command(e.spec(cfg, nil, nil))
	case custom[e.Type] != nil:
		e.open = custom[e.Type]
	default:
		kinds := slices.Concat(filesink.Formats, []string{execKind}, slices.Sorted(maps.Keys(custom)))
		hint := event.DidYouMean(e.Type, kinds)
		if hint == "" {
			hint = fmt.Sprintf("; choose one of %s, or add it to the program with farm.Sink", strings.Join(kinds, ", "))
		}
		err = fmt.Errorf("unknown type %q%s", e.Type, hint)
	}
	return err
}

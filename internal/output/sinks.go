package output

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/sink"
)

// builtinTypes are the types of sink that need no farm.Sink. setOpener has a case for each.
var builtinTypes = append(slices.Clone(fileFormats), "exec")

// An entry is a sink in the config.
type entry struct {
	config.Sink
	name string // for messages and metrics; distinct within a config
	key  string // of its cursor
	path string // of a file sink
	open sink.Opener
}

func (e *entry) spec(cfg *config.Config, c *store.Campaign, notice func(string)) sink.Spec {
	return sink.Spec(store.Hide(store.SinkEntry{Dir: cfg.Dir, Stage: e.Stage, Campaign: c, Decode: e.decode, Notice: notice}))
}

// An optionError is a mistake in a sink's options, and names its own place in the config.
type optionError struct{ error }

func (e optionError) Unwrap() error { return e.error }

func (e *entry) decode(options any) error {
	if err := e.Decode(options); err != nil {
		return optionError{err}
	}
	return nil
}

// withPlace adds the entry's place to an error that has none.
func (e *entry) withPlace(err error) error {
	if _, ok := errors.AsType[optionError](err); ok {
		return err
	}
	return fmt.Errorf("%s: sink %s: %w", e.Place, e.Type, err)
}

// CheckSinks reports what is wrong with the config's sinks, and changes nothing. The options of
// a custom sink are checked by its opener, in Follow.
func CheckSinks(cfg *config.Config, custom map[string]sink.Opener) error {
	entries, err := resolve(cfg, cfg.Sinks, custom)
	for _, e := range entries {
		if all := SinkFiles(cfg); e.path != "" && slices.Contains(all[slices.Index(all, e.path)+1:], e.path) {
			err = errors.Join(err, e.withPlace(fmt.Errorf("another stage's sink writes %s too; give each its own path", e.path)))
		} else if e.path != "" {
			if problem := checkFileSink(e.path, cfg.Name); problem != nil {
				err = errors.Join(err, e.withPlace(problem))
			}
		}
	}
	return err
}

// SinkFiles returns the paths of the file sinks of the config and all its stages, which nothing else should write.
func SinkFiles(cfg *config.Config) (paths []string) {
	for _, part := range cfg.Top().Parts() {
		entries, _ := resolve(part, fileSinks(part), nil)
		for _, e := range entries {
			paths = append(paths, e.path)
		}
	}
	return paths
}

func fileSinks(cfg *config.Config) []config.Sink {
	return slices.DeleteFunc(slices.Clone(cfg.Sinks), func(s config.Sink) bool { return !slices.Contains(fileFormats, s.Type) })
}

// resolve returns the entries that are right, and an error that names all others.
func resolve(cfg *config.Config, sinks []config.Sink, custom map[string]sink.Opener) (entries []*entry, err error) {
	for _, kind := range slices.Sorted(maps.Keys(custom)) {
		if slices.Contains(builtinTypes, kind) {
			return nil, fmt.Errorf("farm.Sink: %q is a built-in sink; give yours another name", kind)
		}
	}
	names, keys, paths := map[string]int{}, map[string]int{}, map[string]*entry{}
	for _, s := range sinks {
		e := &entry{Sink: s, name: s.Type}
		problem := e.setOpener(cfg, custom)
		if other := paths[e.path]; problem == nil && e.path != "" && other != nil {
			problem = fmt.Errorf("the sink at %v writes %s too; give each its own path", other.Place, e.path)
		}
		if path, ok := strings.CutPrefix(cfg.Store, store.SQLite+":"); ok && problem == nil && e.path == file.Resolve(path) {
			problem = fmt.Errorf("%s is the store; give the sink another path", e.path)
		}
		if problem != nil {
			err = errors.Join(err, e.withPlace(problem))
			continue
		}
		paths[e.path] = e
		names[e.name]++
		if names[e.name] > 1 {
			e.name = fmt.Sprintf("%s #%d", e.name, names[e.name])
		}
		key := fmt.Sprintf("%s %s", s.Type, s.Canonical())
		keys[key]++
		e.key = fmt.Sprintf("%d %s", keys[key], key)
		entries = append(entries, e)
	}
	return entries, err
}

// setOpener finds the entry's opener, and checks the options of a built-in one.
func (e *entry) setOpener(cfg *config.Config, custom map[string]sink.Opener) error {
	switch {
	case slices.Contains(fileFormats, e.Type):
		o, err := decodeFileOptions(e.spec(cfg, nil, nil))
		e.open = fileOpener(e.Type)
		e.path = file.Resolve(o.Path)
		e.name += " " + filepath.Base(e.path)
		return err
	case e.Type == "exec":
		_, err := execCommand(e.spec(cfg, nil, nil))
		e.open = openExec
		return err
	case custom[e.Type] != nil:
		e.open = custom[e.Type]
		return nil
	}
	kinds := slices.Concat(builtinTypes, slices.Sorted(maps.Keys(custom)))
	choices := fmt.Sprintf("; choose one of %s, or add it to the program with farm.Sink", strings.Join(kinds, ", "))
	return fmt.Errorf("unknown type %q%s", e.Type, cmp.Or(event.DidYouMean(e.Type, kinds), choices))
}

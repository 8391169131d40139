package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
)

// Load reads the config at path. Variables override the file, and flags override both.
// It reads none of the files that the config names; see CheckFiles and package sweep.
func Load(path string, o Overrides) (*Config, error) {
	l, err := readLayers(path, o)
	if err != nil {
		return nil, err
	}
	c := &Config{
		Path: l.snapshot.Path, Dir: folderOf(l.snapshot.Path), Notices: slices.Clone(l.snapshot.Notices),
		file: path, place: path, nodes: map[string]*node{}, snapshot: &l.snapshot,
	}
	if _, err := os.Stat(c.Dir); err != nil { // a Snapshot may come from another host
		return nil, file.Explain(c.Dir, c.Dir+", the folder of "+path, err)
	}
	if err := c.apply(l.get); err != nil {
		return nil, err
	}
	if err := c.complete(); err != nil {
		return nil, err
	}
	if err := c.addStages(); err != nil {
		return nil, err
	}
	return c, nil
}

// readLayers fills the layers from o's Snapshot. If o has none, it takes one.
func readLayers(path string, o Overrides) (*layers, error) {
	if o.Snapshot != nil {
		return newLayers(path, *o.Snapshot)
	}
	snapshot, err := readFile(path)
	if err != nil {
		return nil, err
	}
	l, err := newLayers(path, *snapshot)
	if err != nil {
		return nil, err
	}
	return l, l.bind(o)
}

func readFile(path string) (*Snapshot, error) {
	if store := AsStore(path); store != "" {
		return nil, notAConfig(store)
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	f, err := file.OpenText(abs, file.TextOptions{Name: hidePasswords(path), MaxSize: maxFileSize})
	if errors.Is(err, file.ErrTooLarge) {
		return nil, fmt.Errorf("%w for a config; put long lists in a file, named by \"table\" or \"lines\"", err)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(f.Reader())
	if err != nil {
		return nil, file.Explain(abs, f.Name, err)
	}
	return &Snapshot{Path: abs, Text: string(text)}, nil
}

// parseFile returns the node of each setting in the file.
func parseFile(path, text string) (map[string]any, error) {
	p := &parser{source: path, isFile: true}
	if err := p.checkJSONComments(text); err != nil {
		return nil, err
	}
	root, err := p.parse(plainIndents(text))
	if err != nil {
		return nil, err
	}
	if root.kind != mapNode && !root.isNull() {
		return nil, root.errorf("a config is YAML with a line \"key: value\" for each setting, such as \"repeat: 10\"; a space follows the colon")
	}
	values := map[string]any{}
	var errs []error
	for i, key := range root.keys {
		switch {
		case findSetting(key) != nil:
			values[key] = root.items[i]
		case !strings.HasPrefix(key, "x-") && key != "$schema" && len(errs) < maxErrors:
			errs = append(errs, root.items[i].errorf("unknown setting %s%s", quote(key), unknownHint(key)))
		}
	}
	return values, errors.Join(errs...)
}

// maxErrors is how many mistakes of one kind are reported together.
const maxErrors = 10

func unknownHint(key string) string {
	meant, ok := map[string]string{
		"parameters": "params", "sweep": "params", "grid": "params", "database": "store", "db": "store",
		"cmd": "command", "run": "command", "script": "command", "replicates": "repeat", "retry": "retries",
		"filter": "where", "constraint": "where", "exclude": "where", "steps": "stages", "needs": "after", "group_by": "by",
	}[strings.ToLower(key)]
	if !ok {
		meant, ok = event.Closest(key, settingNames())
	}
	switch {
	case ok:
		return fmt.Sprintf("; did you mean %q?", meant)
	case key == "np" || key == "workers":
		return "; the number of ranks is the flag -np"
	}
	return `; a parameter goes under "params", indented`
}

// apply reads every setting, so that one call reports the mistakes in all of them.
func (c *Config) apply(get func(*setting) (*node, error)) error {
	var errs []error
	for _, s := range settings() {
		n, err := get(&s)
		if err != nil {
			return err
		}
		if n.source != "" {
			c.nodes[s.key] = n
		}
		if !n.isNull() {
			errs = append(errs, s.read(c, s.key, n))
		}
	}
	return errors.Join(errs...)
}

// complete fills in the defaults that depend on others, and checks settings against each other.
func (c *Config) complete() error {
	if c.Name == "" {
		c.Name = strings.TrimSuffix(filepath.Base(c.Path), filepath.Ext(c.Path))
		if c.Name == "config" || c.Name == "" {
			c.Name = filepath.Base(c.Dir)
		}
		if problem := nameProblem(c.Name); problem != "" {
			return fmt.Errorf("%s: the name %q, taken from the file's, %s; set \"name\"", c.file, c.Name, problem)
		}
	}
	if c.Store == "" {
		c.Store = sqlitePrefix + filepath.Join(c.Dir, c.Name+".db")
	}
	if c.StopSignal != 0 && c.StopGrace == 0 {
		c.StopGrace = clock.Grace
	}
	if c.Walltime > 0 && c.StopGrace > c.Walltime/2 && c.nodes["stop_grace"] == nil {
		c.StopGrace = c.Walltime / 5
	}
	if err := cmp.Or(c.checkWhatRuns(), c.checkFolder()); err != nil {
		return err
	}
	for _, s := range settings() {
		if n := c.nodes[s.key]; n != nil && c.Table.Path == "" && strings.HasPrefix(s.key, "table_") {
			return n.errorf("%q is set but there is no \"table\" file; add one, or remove this", s.key)
		}
	}
	for name, v := range c.Assume {
		converted, err := literal.Convert(nil, v, c.Types[name])
		if err != nil {
			return c.nodes["assume"].get(name).errorf("assume %q: %v", name, err)
		}
		c.Assume[name] = converted
	}
	return c.checkSamples()
}

func (c *Config) checkSamples() error {
	drawn := slices.IndexFunc(c.Params, func(p Param) bool { return p.Kind.IsDrawn() })
	if drawn >= 0 && c.Samples == 0 {
		p := c.Params[drawn]
		return fmt.Errorf("%s: parameter %q is drawn at random; say how many points to draw, as in \"samples: 100\"", p.Place, p.Name)
	}
	if drawn < 0 && c.Samples > 0 {
		return c.nodes["samples"].errorf("\"samples\" is set but no parameter is drawn, as {uniform: [0, 1]} is; to run each point several times, use \"repeat\"")
	}
	return nil
}

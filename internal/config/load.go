package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/viper"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
)

// Load reads the config at path. Variables override the file, and flags override both.
// It reads none of the files that the config names; see CheckFiles and package sweep.
func Load(path string, o Overrides) (*Config, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	c := &Config{Path: abs, Dir: filepath.Dir(abs), file: path, nodes: map[string]*node{}}
	v := viper.NewWithOptions(viper.WithDecoderRegistry(fileDecoder{path}))
	if err := c.readFile(v); err != nil {
		return nil, err
	}
	if err := c.override(v, o); err != nil {
		return nil, err
	}
	if err := c.apply(v); err != nil {
		return nil, err
	}
	if err := c.complete(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) readFile(v *viper.Viper) error {
	f, err := file.OpenText(c.Path, file.TextOptions{Name: scrub(c.file), MaxSize: maxFileSize})
	if errors.Is(err, file.ErrTooLarge) {
		return fmt.Errorf("%w for a config; put long lists in a file, named by \"table\" or \"lines\"", err)
	}
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if f.Notice != "" {
		c.Notices = append(c.Notices, f.Notice)
	}
	v.SetConfigType("yaml")
	err = v.ReadConfig(f.Reader())
	if wrapped, ok := errors.AsType[viper.ConfigParseError](err); ok {
		return wrapped.Unwrap()
	}
	return err
}

// fileDecoder gives viper each setting as a node, which viper cannot look into. Its own
// decoding would fold T into t, and lose order, lines and the spelling of numbers.
type fileDecoder struct{ file string }

func (d fileDecoder) Decoder(string) (viper.Decoder, error) { return d, nil }

func (d fileDecoder) Decode(text []byte, into map[string]any) error {
	root, err := (&parser{source: d.file, isFile: true}).parse(plainIndents(text))
	switch {
	case err != nil:
		return err
	case root.isNull():
		return nil
	case root.kind != mapNode:
		return root.errorf("a config is YAML with a line \"key: value\" for each setting, such as \"repeat: 10\"; a space follows the colon")
	}
	var errs []error
	for i, key := range root.keys {
		switch {
		case findSetting(key) != nil:
			into[key] = root.items[i]
		case !strings.HasPrefix(key, "x-") && key != "$schema" && len(errs) < maxErrors:
			errs = append(errs, root.items[i].errorf("unknown setting %s%s", quote(key), unknownHint(key)))
		}
	}
	return errors.Join(errs...)
}

// maxErrors is how many mistakes of one kind are reported together.
const maxErrors = 10

func unknownHint(key string) string {
	meant, ok := map[string]string{
		"parameters": "params", "sweep": "params", "grid": "params", "database": "store", "db": "store",
		"cmd": "command", "run": "command", "script": "command", "replicates": "repeat", "retry": "retries",
	}[strings.ToLower(key)]
	if !ok {
		meant, ok = event.Closest(key, settingNames())
	}
	switch {
	case ok:
		return fmt.Sprintf("; did you mean %q?", meant)
	case key == "np" || key == "ranks" || key == "workers":
		return "; the number of ranks is the flag -np"
	}
	return `; a parameter goes under "params", indented`
}

// apply reads every setting, so that one call reports the mistakes in all of them.
func (c *Config) apply(v *viper.Viper) error {
	var errs []error
	for _, s := range settings() {
		n, _ := v.Get(s.key).(*node)
		if n == nil || n.isNull() || s.off != "" && n.kind == scalarNode && strings.EqualFold(n.text, s.off) {
			if s.preset == "" {
				continue
			}
			n = &node{text: s.preset, source: c.file}
		} else {
			c.nodes[s.key] = n
		}
		errs = append(errs, s.read(c, s.key, n))
	}
	return errors.Join(errs...)
}

// complete fills in the defaults that depend on others, and checks settings against each other.
func (c *Config) complete() error {
	if c.Name == "" {
		if c.Name = strings.TrimSuffix(filepath.Base(c.Path), filepath.Ext(c.Path)); c.Name == "config" || c.Name == "" {
			c.Name = filepath.Base(c.Dir)
		}
		if problem := nameProblem(c.Name); problem != "" {
			return fmt.Errorf("%s: the name %q, taken from the file's, %s; set \"name\"", c.file, c.Name, problem)
		}
	}
	if c.Store == "" {
		c.Store = sqlitePrefix + filepath.Join(c.Dir, c.Name+".db")
	}
	for _, pair := range [][2]string{{"program", "command"}, {"program", "commands"}, {"command", "commands"}, {"command", "task"}, {"commands", "task"}} {
		if a, b := c.nodes[pair[0]], c.nodes[pair[1]]; a != nil && b != nil {
			return b.errorf("%q cannot be used with %q (%s); keep one of them", pair[1], pair[0], a.where())
		}
	}
	for _, s := range settings() {
		if n := c.nodes[s.key]; n != nil && c.Table.Path == "" && strings.HasPrefix(s.key, "table_") {
			return n.errorf("%q is set but there is no \"table\"; add one, or remove this", s.key)
		}
	}
	for name, v := range c.Assume {
		var err error
		if c.Assume[name], err = literal.Convert(nil, v, c.Types[name]); err != nil {
			return c.nodes["assume"].get(name).errorf("assume %q: %v", name, err)
		}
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

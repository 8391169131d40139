package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/farmrun/farmrun/internal/event"
)

// A stage is a campaign of its own, named NAME_STAGE. Its Config has the stage's settings, and the
// top level's where it has none. Its sweep's settings are only its own: see package sweep.

const maxStages = 100

var (
	// campaignKeys belong to the top level alone, and linkKeys to a stage alone.
	campaignKeys = []string{"name", "store", "walltime", "stages"}
	linkKeys     = []string{"after", "gather", "by"}
	// sweepKeys make the top level's sweep, which a stage's own multiply. So do those that start with table.
	sweepKeys = []string{"params", "zip", "where", "types", "assume", "samples", "sampling", "repeat"}
	// kindKeys say what runs. A stage that has one takes none of the others from the top level.
	kindKeys = []string{"program", "command", "commands", "python", "resident", "task"}
	// commandKeys reach only the stages that run commands.
	commandKeys = []string{"workdir", "templates", "inputs", "extract", "logs", "ranks"}

	stageName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\pL[\pL\d_-]{0,39}$`) }) // too slow for every rank's start
)

// Parts returns the campaign's stages, or else the campaign itself.
func (c *Config) Parts() []*Config {
	if c.Stages == nil {
		return []*Config{c}
	}
	return c.Stages
}

// Top returns the top level of a stage, and any other config itself.
func (c *Config) Top() *Config {
	if c.top == nil {
		return c
	}
	return c.top
}

// ComesFrom reports whether a stage reads the results of another, directly or by way of others.
func (c *Config) ComesFrom(other *Config) bool {
	return c.Upstream != nil && (c.Upstream == other || c.Upstream.ComesFrom(other))
}

// FindStage returns the stage that --stage names.
func (c *Config) FindStage(name string) (*Config, error) {
	names := c.StageNames()
	switch i := slices.Index(names, name); {
	case i >= 0:
		return c.Stages[i], nil
	case names == nil:
		return nil, fmt.Errorf("--stage: %s has no `stages`; leave the flag out", c.file)
	case name == "":
		return nil, fmt.Errorf("%s has a table for each stage; choose one with --stage: %s", c.file, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("--stage: %s has no stage %q, only %s%s", c.file, name, strings.Join(names, ", "), event.DidYouMean(name, names))
}

// StageNames returns the names of the campaign's stages, in their order.
func (c *Config) StageNames() (names []string) {
	for _, s := range c.Top().Stages {
		names = append(names, s.Stage)
	}
	return names
}

// Operands returns what names this campaign or stage in a command line that reads it.
func (c *Config) Operands() string {
	if c.Stage == "" {
		return c.Show(c.Path)
	}
	return c.Show(c.Path) + " --stage " + c.Stage
}

func upstream(field func(*Config) *string) form {
	return into(field, textSchema(), func(_ *Config, key string, n *node) (string, error) {
		if n.kind == listNode {
			return "", n.errorf("%s must be one name, since a stage comes from one other; let a stage in between pass on what it needs", key)
		}
		return n.word(key)
	})
}

func readBy(c *Config, key string, n *node) error {
	for _, item := range n.asList() {
		name, err := item.word("a parameter of " + key)
		if err != nil {
			return err
		}
		if slices.Contains(c.By, name) {
			return item.errorf("%s names %q twice; remove one", key, name)
		}
		c.By = append(c.By, name)
	}
	return nil
}

// checkStages looks at the form alone. addStages reads them, once the top level is complete.
func checkStages(_ *Config, key string, n *node) error {
	if n.kind == mapNode && (len(n.keys) == 0 || len(n.keys) > maxStages) {
		return n.errorf("%s must have from 1 to %d entries, not %d", key, maxStages, len(n.keys))
	}
	taken := map[string]string{}
	return n.eachEntry(key, "{simulate: {command: ./sim}}", func(name string, item *node) error {
		switch {
		case !stageName().MatchString(name):
			return item.errorf("the stage's name %s must be a letter, and then up to 39 letters, digits, _ or -", quote(name))
		case item.kind != mapNode && !item.isNull():
			return item.errorf("stage %q must be a map of settings, such as {command: ./sim}, not %v", name, item)
		}
		for _, suffix := range []string{"", "_failures", "_stale"} {
			table := strings.ToLower(name + suffix)
			if other := taken[table]; other != "" {
				return item.errorf("the stages %q and %q would both have the table NAME_%s; rename one", other, name, table)
			}
			taken[table] = name
		}
		return nil
	})
}

func (c *Config) addStages() error {
	for _, key := range linkKeys {
		if n := c.nodes[key]; n != nil {
			return n.errorf("%q is a setting of one stage; put it under that, in \"stages\"", key)
		}
	}
	all := c.nodes["stages"]
	if all == nil {
		return nil
	}
	var written []*Config
	var errs []error
	for i, name := range all.keys {
		s, err := c.newStage(name, all.items[i])
		written, errs = append(written, s), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, s := range written {
		if err := s.link(all.keys, written); err != nil {
			return err
		}
	}
	for _, s := range written {
		if err := c.appendInOrder(s, nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) newStage(name string, own *node) (*Config, error) {
	s := &Config{
		Path: c.Path, Dir: c.Dir, Name: c.Name + "_" + name, Stage: name, Notices: slices.Clone(c.Notices),
		top: c, file: c.file, place: own.where(), nodes: map[string]*node{}, snapshot: c.snapshot,
	}
	for i, key := range own.keys {
		switch top := c.nodes[key]; {
		case slices.Contains(campaignKeys, key):
			return nil, own.items[i].errorf("%q holds for all stages; move it to the top level", key)
		case findSetting(key) == nil && !strings.HasPrefix(key, "x-"):
			return nil, own.items[i].errorf("unknown setting %s in stage %q%s", quote(key), name, unknownHint(key))
		case top != nil && top.line == 0 && own.items[i].line > 0 && key != "params":
			s.Notices = append(s.Notices, fmt.Sprintf("%s does not reach stage %s, which has its own (%s); use --set stages.%[2]s.%[4]s", top.source, name, own.items[i].where(), key))
		}
	}
	err := s.apply(func(setting *setting) (*node, error) {
		n := own.get(setting.key)
		if n == nil && c.passesOn(setting.key, own) {
			n = c.nodes[setting.key]
		}
		return setting.orDefault(n), nil
	})
	if err != nil {
		return nil, err
	}
	s.Store = c.Store
	for i := range s.Sinks {
		if own.get("sinks") == nil {
			s.Sinks[i].Stage = name
		}
	}
	return s, s.complete()
}

// passesOn reports whether a setting of the top level is the default of a stage with these settings of its own.
func (c *Config) passesOn(key string, own *node) bool {
	hasKind := slices.ContainsFunc(kindKeys, func(key string) bool { return own.get(key) != nil })
	runs := func(kind string) bool { return own.get(kind) != nil || !hasKind && c.nodes[kind] != nil }
	switch {
	case key == "name", key == "store", key == "stages", slices.Contains(sweepKeys, key), strings.HasPrefix(key, "table"):
		return false
	case key == "program" && own.get("task") != nil:
		return true
	case slices.Contains(kindKeys, key):
		return !hasKind
	case slices.Contains(commandKeys, key), key == "out" && !runs("python"):
		return runs("command") || runs("commands")
	}
	return true
}

// link finds the stage that a stage comes from.
func (c *Config) link(names []string, stages []*Config) error {
	key, from := "after", c.after
	if c.Gather != "" {
		key, from = "gather", c.Gather
	}
	at := slices.Index(names, from)
	switch {
	case c.after != "" && c.Gather != "":
		return c.nodes["gather"].errorf("\"gather\" cannot be used with \"after\" (%s); keep one of them", c.Place("after"))
	case c.nodes["by"] != nil && c.Gather == "":
		return c.nodes["by"].errorf("\"by\" groups the results of \"gather\", which stage %q does not have; add it, or remove this", c.Stage)
	case c.nodes["repeat"] != nil && c.after != "":
		return c.nodes["repeat"].errorf("a stage with \"after\" has the replicates of %q; to run several tasks for each, add a parameter such as trial: {range: [1, 10]}", from)
	case from != "" && at < 0:
		return c.nodes[key].errorf("%s names %q, and the stages are %s%s", key, from, strings.Join(names, ", "), event.DidYouMean(from, names))
	case from != "":
		c.Upstream = stages[at]
	}
	for _, other := range stages {
		if other != c && other.Out != "" && strings.HasPrefix(c.Out+"/", other.Out+"/") {
			return c.nodes["out"].errorf("the folders of stage %q would be those of %q, or lie inside them; give each its own \"out\", such as %s",
				c.Stage, other.Stage, filepath.Join(other.Out, other.Stage))
		}
	}
	return nil
}

// appendInOrder adds a stage after those that it comes from. waiting are the stages that have led here.
func (c *Config) appendInOrder(s *Config, waiting []string) error {
	if s == nil || slices.Contains(c.Stages, s) {
		return nil
	}
	if i := slices.Index(waiting, s.Stage); i >= 0 {
		return fmt.Errorf("%s: stage %q comes from itself (%s, %[2]s); take \"after\" or \"gather\" from the one that runs first",
			s.PlaceOfLink(), s.Stage, strings.Join(waiting[i:], ", "))
	}
	if err := c.appendInOrder(s.Upstream, append(waiting, s.Stage)); err != nil {
		return err
	}
	c.Stages = append(c.Stages, s)
	return nil
}

// PlaceOfLink says where a stage names the one that it comes from.
func (c *Config) PlaceOfLink() string {
	if c.Gather != "" {
		return c.Place("gather")
	}
	return c.Place("after")
}

// setInStage applies --set stages.STAGE.KEY, where KEY is a setting or names an entry of one.
func setInStage(stages *node, o override) error {
	name, key, _ := strings.Cut(*o.Entry, ".")
	key, entry, dotted := strings.Cut(key, ".")
	stage, s := stages.get(name), findSetting(key)
	switch {
	case stage == nil:
		return fmt.Errorf("%s: there is no stage %q%s", o.Source, name, event.DidYouMean(name, stages.keys))
	case s == nil:
		return fmt.Errorf("%s: name one of the stage's settings, as in stages.%s.timeout or stages.%[2]s.params.T%s", o.Source, name, event.DidYouMean(key, settingNames()))
	}
	item, err := o.parseSetting(s)
	if dotted {
		item, err = o.parse()
		item = stage.get(key).with(entry, item, o.Source)
	}
	stages.put(name, stage.with(key, item, o.Source))
	return err
}

// with returns a map like n but for one entry. It leaves n as it is, which a YAML anchor may have put in other places too.
func (n *node) with(key string, item *node, source string) *node {
	out := &node{kind: mapNode, source: source}
	if n != nil && n.kind == mapNode {
		out = &node{kind: mapNode, source: n.source, line: n.line, keys: slices.Clone(n.keys), items: slices.Clone(n.items)}
	}
	out.put(key, item)
	return out
}

// stagesWithParam returns the names of the stages that have a parameter in their own params.
func stagesWithParam(stages *node, param string) (names []string) {
	for i, name := range stages.keys {
		if params := stages.items[i].get("params"); params != nil && params.get(param) != nil {
			names = append(names, name)
		}
	}
	return names
}

// setInStages sets a parameter in each stage that has it.
func (l *layers) setInStages(stages *node, param string, o override) (err error) {
	for _, stage := range stagesWithParam(stages, param) {
		o.Key, o.Entry = "stages", new(stage+".params."+param)
		err = errors.Join(err, l.set(o))
	}
	return err
}

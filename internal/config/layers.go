package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/farmrun/farmrun/internal/event"
)

const envPrefix = "FARM_"

// layers finds each setting's value. viper chooses between a flag, a variable, the file and
// the default, in that order. It gets a list or a map only as text or as a node, which it
// cannot look into: it would fold the parameter T into t, and lose order and line numbers.
type layers struct {
	viper    *viper.Viper
	flags    *pflag.FlagSet      // a flag for each setting, which --set KEY=VALUE sets
	origins  map[string]override // the last variable or flag for each setting; viper does not say
	snapshot Snapshot            // all that the layers were given
}

// newLayers returns layers that hold the defaults and the file's settings.
func newLayers(path string, snapshot Snapshot) (*layers, error) {
	fromFile, err := parseFile(path, snapshot.Text)
	if err != nil {
		return nil, err
	}
	l := &layers{viper: viper.New(), flags: new(pflag.FlagSet), origins: map[string]override{}, snapshot: snapshot}
	for _, s := range settings() {
		l.viper.SetDefault(s.key, s.defaultNode())
		l.flags.String(s.key, "", s.doc)
	}
	errs := []error{l.viper.MergeConfigMap(fromFile), l.viper.BindPFlags(l.flags)}
	l.snapshot.Overrides = nil
	for _, o := range snapshot.Overrides {
		errs = append(errs, l.set(o))
	}
	return l, errors.Join(errs...)
}

func (l *layers) notef(format string, args ...any) {
	l.snapshot.Notices = append(l.snapshot.Notices, fmt.Sprintf(format, args...))
}

// bind adds the variables and the flags.
func (l *layers) bind(o Overrides) error {
	for _, variable := range o.Env {
		if err := l.bindVariable(variable); err != nil {
			return err
		}
	}
	for _, argument := range o.Set {
		if err := l.parseSet(argument); err != nil {
			return err
		}
	}
	if o.Store == "" {
		return nil
	}
	return l.set(override{Key: "store", Source: "--store", Text: o.Store, Quoted: true})
}

func variableName(key string) string { return envPrefix + strings.ToUpper(key) }

func (l *layers) bindVariable(variable string) error {
	name, text, _ := strings.Cut(variable, "=")
	key, ours := strings.CutPrefix(name, envPrefix)
	if !ours || text == "" || strings.HasPrefix(key, "TASK_") || key == "MPI_LIBRARY" {
		return nil
	}
	if s := findSetting(strings.ToLower(key)); s != nil && name == variableName(s.key) {
		l.origins[s.key] = override{Key: s.key, Source: name, Text: text}
		l.snapshot.Overrides = append(l.snapshot.Overrides, l.origins[s.key])
		return l.viper.BindEnv(s.key, name)
	}
	if meant, ok := event.Closest(key, append(settingNames(), "mpi_library")); ok {
		l.notef("%s is not a setting and has no effect; did you mean %s?", name, variableName(meant))
	}
	return nil
}

// keysBeforeParams are the settings that --set means even where a parameter has their name. No key
// may join them: a call that sets such a parameter must keep its meaning.
const keysBeforeParams = " name program task command commands output max_output params table table_format table_delimiter " +
	"table_decimal table_header encoding types assume samples sampling repeat seed store sinks shared retries timeout " +
	"max_failures walltime slots cpus gpus isolation queue spool fanout metrics "

// parseSet takes the argument of one --set, which names a setting, an entry or a parameter.
func (l *layers) parseSet(argument string) error {
	key, text, ok := strings.Cut(argument, "=")
	key = strings.TrimSpace(key)
	if !ok || key == "" || strings.ContainsAny(key, ":@") {
		return errors.New("--set takes KEY=VALUE, as in --set repeat=10 or --set 'params.T=[1, 2]'")
	}
	source := "--set " + key
	params, err := l.get(findSetting("params"))
	if err != nil {
		return err
	}
	stages, err := l.get(findSetting("stages"))
	if err != nil {
		return err
	}
	isParam := slices.Contains(params.keys, key) || stagesWithParam(stages, key) != nil
	head, name, dotted := strings.Cut(key, ".")
	switch s := findSetting(head); {
	case s != nil && !dotted && (!isParam || strings.Contains(keysBeforeParams, " "+key+" ")):
		if isParam {
			l.notef("%s changes the setting; for the parameter of that name, use --set params.%s", source, key)
		}
		return l.set(override{Key: key, Source: source, Text: text})
	case head == "params" && !slices.Contains(params.keys, name) && stagesWithParam(stages, name) != nil:
		return l.setInStages(stages, name, override{Source: source, Text: text})
	case s != nil && s.schema["type"] == "object":
		if meant, near := event.Closest(name, params.keys); head == "params" && near && meant != name {
			l.notef("%s adds a new parameter; did you mean %q?", source, meant)
		}
		return l.set(override{Key: head, Entry: &name, Source: source, Text: text})
	case slices.Contains(params.keys, key):
		return l.set(override{Key: "params", Entry: &key, Source: source, Text: text})
	case isParam:
		return l.setInStages(stages, key, override{Source: source, Text: text})
	}
	hint := event.DidYouMean(key, slices.Concat(params.keys, settingNames()))
	if hint == "" {
		hint = fmt.Sprintf("; to add a parameter, use --set params.%s=VALUE", key)
	}
	return fmt.Errorf("%s: there is no such setting or parameter%s", source, hint)
}

// set lays an override over all that came before it.
func (l *layers) set(o override) error {
	s := findSetting(o.Key)
	if s == nil { // from the Snapshot of a later release
		return fmt.Errorf("%s: this program has no setting %q; rebuild it against the version of farmrun that starts it", o.Source, o.Key)
	}
	l.snapshot.Overrides = append(l.snapshot.Overrides, o)
	if o.Entry == nil {
		l.origins[o.Key] = o
		l.viper.Set(o.Key, nil) // drops the entries that were set before
		return l.flags.Set(o.Key, o.Text)
	}
	n, err := l.get(s)
	if err != nil {
		return err
	}
	if n.isNull() {
		n = &node{kind: mapNode, source: o.Source}
	}
	if o.Key == "stages" {
		l.viper.Set(o.Key, n)
		return setInStage(n, o)
	}
	item, err := o.parse()
	if err == nil && n.kind == mapNode { // anything else is reported when the setting is read
		n.put(*o.Entry, item)
		l.viper.Set(o.Key, n)
	}
	return err
}

// get returns a setting's value. A null, or the word that unsets it, gives its default.
func (l *layers) get(s *setting) (n *node, err error) {
	n, isNode := l.viper.Get(s.key).(*node)
	if !isNode { // viper chose a variable or a flag
		n, err = l.origins[s.key].parseSetting(s)
		if err != nil {
			return nil, err
		}
	}
	return s.orDefault(n), nil
}

// Overrides are the settings that come from outside the file. They travel as JSON to programs
// of other releases, so fields may only be added.
type Overrides struct {
	Store string   // --store
	Set   []string // --set KEY=VALUE
	Env   []string // the entries of os.Environ that count; Load reads no other variable

	// Snapshot, if there is one, is loaded in place of the file and the fields above.
	Snapshot *Snapshot `json:",omitempty"`
}

// A Snapshot is what one Load read. Loading it gives the same Config in another process,
// whatever has become of the file and the variables.
type Snapshot struct {
	Path      string // absolute
	Text      string // of the file, as UTF-8
	Overrides []override
	Notices   []string // about the variables and the flags
}

// Snapshot returns what c was loaded from.
func (c *Config) Snapshot() *Snapshot { return c.snapshot }

// An override is the text that a flag or a variable gives to a setting.
type override struct {
	Key    string
	Entry  *string `json:",omitempty"` // if it sets only this entry of a map
	Source string  // the flag or variable, for messages
	Text   string
	Quoted bool `json:",omitempty"` // text, even if it reads as null
}

// parseSetting reads the text as the whole value of s.
func (o override) parseSetting(s *setting) (*node, error) {
	if kind := s.schema["type"]; kind == "object" || kind == "array" || slices.Contains([]string{"templates", "inputs", "depends", "by"}, s.key) {
		return o.parse()
	}
	if s.key == "table" && strings.HasPrefix(strings.Join(strings.Fields(o.Text), ""), "[{") {
		return o.parse()
	}
	// A shell line may start with [ too, so only what reads as a list is one.
	if s.schema["minItems"] != nil && !strings.HasPrefix(o.Text, "[ -") {
		if list, err := o.parse(); err == nil && list.kind == listNode {
			return list, nil
		}
	}
	return &node{text: o.Text, quoted: o.Quoted, source: o.Source}, nil
}

// parse reads a list, a map or quoted text as YAML. Anything else is one value, in which
// # and : mean nothing.
func (o override) parse() (*node, error) {
	if strings.IndexAny(strings.TrimSpace(o.Text), `[{"'`) != 0 {
		return &node{text: o.Text, source: o.Source}, nil
	}
	return (&parser{source: o.Source}).parse([]byte(o.Text))
}

package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A campaign can be read with no config file, by what its store has recorded.

// AsStore returns the address of the store that an argument names in place of a config, or "".
func AsStore(arg string) string {
	info, err := os.Stat(arg)
	switch ext := filepath.Ext(arg); {
	case err == nil && info.Mode().IsRegular() && isSQLiteFile(arg):
		return sqlitePrefix + arg
	case err == nil:
		return ""
	case strings.HasPrefix(arg, sqlitePrefix), strings.HasPrefix(arg, "postgres") && strings.Contains(arg, "://"):
		return arg
	case ext == ".db" && !isKeywordString(arg), strings.HasPrefix(ext, ".sqlite"):
		return sqlitePrefix + arg
	case isKeywordString(arg) && slices.ContainsFunc([]string{"host=", "hostaddr=", "dbname=", "service="}, func(key string) bool { return strings.Contains(arg, key) }):
		return arg
	}
	return ""
}

func isSQLiteFile(path string) bool {
	const header = "SQLite format 3\x00"
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, int64(len(header))))
	return string(start) == header
}

func notAConfig(store string) error {
	shown := strings.TrimPrefix(RedactStore(store), sqlitePrefix)
	return fmt.Errorf("%s is a store, and this needs the campaign's config; a store alone is read by list, status, logs, export and report, as in `farmrun list %[1]s`", shown)
}

// ParseStore checks a store's address, as a flag or a variable gives it, and makes a file's path absolute.
func ParseStore(typed, source string) (string, error) {
	var c Config
	if address := AsStore(typed); address != "" {
		typed = address
	}
	err := readStore(&c, "store", &node{text: typed, quoted: true, source: source})
	return c.Store, err
}

// FromRecord returns what a Record tells of a campaign to those who read it: its stages, parameters,
// objective and the names of its files. The config has no Path, and cannot be run. Whatever it cannot read, as of a later release, it leaves out.
func FromRecord(record, name, store string) *Config {
	c := &Config{Name: name, Store: store, file: name, place: name}
	root, err := (&parser{source: name, isFile: true}).parse([]byte(record))
	if err != nil {
		return c
	}
	c.readRecorded(root)
	stages := root.get("stages")
	if stages == nil {
		return c
	}
	var all []*Config
	for i, stage := range stages.keys {
		s := &Config{Name: name + "_" + stage, Stage: stage, Store: store, Objective: c.Objective, top: c, file: name, place: name}
		s.readRecorded(stages.items[i])
		all = append(all, s)
	}
	for _, s := range all {
		if from := slices.Index(stages.keys, s.after+s.Gather); from >= 0 {
			s.Upstream = all[from]
		}
	}
	for _, s := range all {
		_ = c.appendInOrder(s, nil) // a run has accepted them
	}
	return c
}

func (c *Config) readRecorded(settings *node) {
	for _, key := range []string{"params", "zip", "objective", "after", "gather", "table", "commands", "shared", "sinks"} {
		if n := settings.get(key); n != nil && !n.isNull() {
			_ = findSetting(key).read(c, key, n)
		}
	}
}

// Drawn reports whether a parameter is drawn at random.
func (c *Config) Drawn(name string) bool {
	return c.anyLevel(func(c *Config) bool {
		return slices.ContainsFunc(c.Params, func(p Param) bool { return p.Name == name && p.Kind.IsDrawn() })
	})
}

// Follows reports whether a parameter's value follows from others: it is computed, or zipped to an earlier one.
func (c *Config) Follows(name string) bool {
	return c.anyLevel(func(c *Config) bool {
		return slices.ContainsFunc(c.Params, func(p Param) bool { return p.Name == name && p.Kind == Expr }) ||
			slices.ContainsFunc(c.Zips, func(z Zip) bool { return slices.Index(z.Names, name) > 0 })
	})
}

// anyLevel also tests the configs from which a stage has parameters.
func (c *Config) anyLevel(test func(*Config) bool) bool {
	return c != nil && (test(c) || c.Upstream.anyLevel(test) || c.top.anyLevel(test))
}

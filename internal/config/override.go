package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/viper"

	"github.com/farmrun/farmrun/internal/event"
)

const envPrefix = "FARM_"

// override lays the variables and then the flags over the file.
func (c *Config) override(v *viper.Viper, o Overrides) error {
	for _, entry := range o.Env {
		if err := c.setFromEnv(v, entry); err != nil {
			return err
		}
	}
	for _, entry := range o.Set {
		if err := c.setFromFlag(v, entry); err != nil {
			return err
		}
	}
	if o.Store != "" {
		v.Set("store", &node{text: o.Store, quoted: true, source: "--store"})
	}
	return nil
}

func (c *Config) setFromEnv(v *viper.Viper, entry string) error {
	name, text, _ := strings.Cut(entry, "=")
	key, ours := strings.CutPrefix(name, envPrefix)
	if !ours || text == "" || strings.HasPrefix(key, "TASK_") || key == "MPI_LIBRARY" {
		return nil
	}
	s := findSetting(strings.ToLower(key))
	if s == nil || key != strings.ToUpper(key) {
		if meant, ok := event.Closest(key, append(settingNames(), "mpi_library")); ok {
			c.Notices = append(c.Notices, fmt.Sprintf("%s is not a setting and has no effect; did you mean %s?", name, envPrefix+strings.ToUpper(meant)))
		}
		return nil
	}
	return setWhole(v, s, name, text)
}

func (c *Config) setFromFlag(v *viper.Viper, entry string) error {
	key, text, ok := strings.Cut(entry, "=")
	if key = strings.TrimSpace(key); !ok || key == "" || strings.ContainsAny(key, ":@") {
		return errors.New("--set takes KEY=VALUE, as in --set repeat=10 or --set 'params.T=[1, 2]'")
	}
	source := "--set " + key
	var params []string
	if n, ok := v.Get("params").(*node); ok {
		params = n.keys
	}
	head, name, dotted := strings.Cut(key, ".")
	switch s := findSetting(head); {
	case s != nil && !dotted:
		if slices.Contains(params, key) {
			c.Notices = append(c.Notices, fmt.Sprintf("%s changes the setting; for the parameter of that name, use --set params.%s", source, key))
		}
		return setWhole(v, s, source, text)
	case s != nil && s.schema["type"] == "object":
		if meant, near := event.Closest(name, params); head == "params" && near && meant != name {
			c.Notices = append(c.Notices, fmt.Sprintf("%s adds a new parameter; did you mean %q?", source, meant))
		}
		return setEntry(v, head, name, source, text)
	case slices.Contains(params, key):
		return setEntry(v, "params", key, source, text)
	}
	hint := event.DidYouMean(key, slices.Concat(params, settingNames()))
	if hint == "" {
		hint = fmt.Sprintf("; to add a parameter, use --set params.%s=VALUE", key)
	}
	return fmt.Errorf("%s: there is no such setting or parameter%s", source, hint)
}

func setWhole(v *viper.Viper, s *setting, source, text string) error {
	n := &node{text: text, source: source}
	switch s.schema["type"] {
	case "object", "array":
		var err error
		if n, err = parseOverride(source, text); err != nil {
			return err
		}
	default:
		// A shell line may start with [ too, so only what reads as a list is one.
		if list, err := parseOverride(source, text); s.key == "command" && err == nil && list.kind == listNode && !strings.HasPrefix(text, "[ -") {
			n = list
		}
	}
	v.Set(s.key, n)
	return nil
}

func setEntry(v *viper.Viper, key, name, source, text string) error {
	item, err := parseOverride(source, text)
	if err != nil {
		return err
	}
	n, _ := v.Get(key).(*node)
	if n == nil || n.isNull() {
		n = &node{kind: mapNode, source: source}
	}
	if n.kind == mapNode { // anything else is reported when the setting is read
		n.put(name, item)
	}
	v.Set(key, n)
	return nil
}

// parseOverride reads a list, a map or quoted text as YAML. Anything else is one value, in
// which # and : mean nothing.
func parseOverride(source, text string) (*node, error) {
	if strings.IndexAny(strings.TrimSpace(text), `[{"'`) != 0 {
		return &node{text: text, source: source}, nil
	}
	return (&parser{source: source}).parse([]byte(text))
}

package config

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/dustin/go-humanize"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// into makes the form that parses a node and stores it in one field.
func into[T any](field func(*Config) *T, schema object, parse func(c *Config, key string, n *node) (T, error)) form {
	return form{schema: schema, read: func(c *Config, key string, n *node) (err error) {
		*field(c), err = parse(c, key, n)
		return err
	}}
}

func text(field func(*Config) *string) form {
	return into(field, textSchema(), func(_ *Config, key string, n *node) (string, error) { return n.word(key) })
}

func path(field func(*Config) *string) form {
	return into(field, textSchema(), func(c *Config, key string, n *node) (string, error) {
		typed, err := n.word(key)
		return resolve(c.Dir, typed), err
	})
}

func whole[T int | int64](field func(*Config) *T, least, most int64) form {
	schema := object{"type": "integer", "minimum": least, "maximum": most}
	return into(field, schema, func(_ *Config, key string, n *node) (T, error) {
		i, err := n.whole(key, least, most)
		return T(i), err
	})
}

func choice(field func(*Config) *string, choices ...string) form {
	return into(field, object{"enum": choices}, func(_ *Config, key string, n *node) (string, error) { return n.oneOf(key, choices) })
}

func boolean(field func(*Config) *bool) form {
	return into(field, object{"type": "boolean"}, func(_ *Config, key string, n *node) (bool, error) { return n.boolean(key) })
}

func (n *node) boolean(name string) (bool, error) {
	b, ok := literal.Bool([]byte(n.text))
	if !ok {
		return false, n.errorf("%s must be true or false, not %v", name, n)
	}
	return b, nil
}

func (n *node) oneOf(name string, choices []string) (string, error) {
	if word := strings.ToLower(n.text); slices.Contains(choices, word) {
		return word, nil
	}
	return "", n.errorf("%s must be %s, not %v%s", name, joinWithOr(choices), n, event.DidYouMean(n.text, choices))
}

func joinWithOr(choices []string) string {
	last := len(choices) - 1
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// mark reads a character, given as itself or by its name.
func mark(field func(*Config) *byte, marks string, names ...string) form {
	schema := object{"enum": slices.Concat(names, strings.Split(marks, ""))}
	return into(field, schema, func(_ *Config, key string, n *node) (byte, error) {
		if typed := strings.Replace(n.text, `\t`, "\t", 1); len(typed) == 1 && strings.Contains(marks, typed) {
			return typed[0], nil
		}
		name, err := n.oneOf(key, names)
		if err != nil {
			return 0, err
		}
		return marks[slices.Index(names, name)], nil
	})
}

func size(field func(*Config) *int64, least, most uint64) form {
	schema := object{"type": []string{"string", "integer"}, "minimum": least, "maximum": most, "pattern": `^[0-9.]+ ?([kKmMgGtTpP]i?)?[bB]?$`}
	return into(field, schema, func(_ *Config, key string, n *node) (int64, error) {
		bytes, err := humanize.ParseBytes(n.text)
		if err != nil || strings.Contains(n.text, ",") { // the library reads 1,5GB as 15GB
			return 0, n.errorf("%s must be a size such as 64MiB or 1.5GB, not %v", key, n)
		}
		if bytes < least || bytes > most {
			return 0, n.errorf("%s must be from %s to %s, not %s; write a size such as 64MiB", key, humanize.IBytes(least), humanize.IBytes(most), humanize.IBytes(bytes))
		}
		return int64(bytes), nil
	})
}

func duration(field func(*Config) *time.Duration) form {
	return into(field, object{"type": "string", "pattern": `^[0-9.].*[-:a-zA-Z]`}, func(_ *Config, key string, n *node) (time.Duration, error) {
		d, err := parseDuration(n.text)
		if err != nil {
			return 0, n.errorf("%s is %v, which %v", key, n, err)
		}
		if d <= 0 {
			return 0, n.errorf("%s must be more than zero; for no limit, write none", key)
		}
		return d, nil
	})
}

func readName(c *Config, key string, n *node) (err error) {
	c.Name, err = n.word(key)
	if err != nil {
		return err
	}
	if problem := nameProblem(c.Name); problem != "" {
		return n.errorf("the name %v %s; it names a table and files, so choose a simpler one", n, problem)
	}
	return nil
}

func nameProblem(name string) string {
	if strings.ContainsAny(name, `/\`) || name == "." || name == ".." {
		return "reads as a path"
	}
	return textProblem(name)
}

func textProblem(name string) string {
	switch {
	case strings.TrimSpace(name) == "":
		return "is empty"
	case len(name) > 200:
		return "is longer than the limit of 200 bytes"
	case strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name):
		return "has a control character, or is not UTF-8"
	}
	return ""
}

func readStopSignal(c *Config, key string, n *node) error {
	name, err := (&node{text: strings.TrimPrefix(strings.ToLower(n.text), "sig"), source: n.source, line: n.line}).
		oneOf(key, []string{"term", "int", "usr1", "usr2", "hup", "quit", "alrm", "xcpu", "urg"})
	c.StopSignal = unix.SignalNum("SIG" + strings.ToUpper(name))
	return err
}

func readMetrics(c *Config, key string, n *node) error {
	_, port, err := net.SplitHostPort(n.text)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return n.errorf("%s must be an address such as localhost:9090, or :9090 for every interface, not %v", key, n)
	}
	c.Metrics = n.text
	return nil
}

// eachEntry reads the entries of a setting that is a map.
func (n *node) eachEntry(key, example string, read func(name string, item *node) error) error {
	if n.kind != mapNode {
		return n.errorf("%s must be a map such as %s, with a space after each colon and no dashes, not %v", key, example, n)
	}
	for i, name := range n.keys {
		if err := read(name, n.items[i]); err != nil {
			return err
		}
	}
	return nil
}

var typeNames = []string{"text", "int", "float", "bool", "json", "string", "integer", "number", "boolean"}

func readTypes(c *Config, key string, n *node) error {
	types := []value.Type{value.Text, value.Int, value.Float, value.Bool, value.JSON, value.Text, value.Int, value.Float, value.Bool}
	c.Types = map[string]value.Type{}
	return n.eachEntry(key, "{id: text}", func(name string, item *node) error {
		i := slices.Index(typeNames, strings.ToLower(item.text))
		if i < 0 {
			return item.errorf("the type of %s must be %s, not %v%s", quote(name), joinWithOr(typeNames[:5]), item, event.DidYouMean(item.text, typeNames))
		}
		c.Types[name] = types[i]
		return nil
	})
}

func readAssume(c *Config, key string, n *node) error {
	c.Assume = map[string]value.Value{}
	return n.eachEntry(key, "{h: 0}", func(name string, item *node) error {
		if len(item.keys) == 1 && item.keys[0] == string(Constant) {
			item = item.items[0]
		}
		c.Assume[name] = item.value()
		return nil
	})
}

func readShared(c *Config, key string, n *node) error {
	return n.eachEntry(key, "{mesh: mesh.dat}", func(name string, item *node) error {
		if problem := cmp.Or(nameProblem(name), NameProblem(name)); problem != "" {
			return item.errorf("the shared name %s %s; choose another", quote(name), problem)
		}
		file, err := item.word("shared " + quote(name))
		c.Shared = append(c.Shared, Shared{Name: name, Path: resolve(c.Dir, file)})
		return err
	})
}

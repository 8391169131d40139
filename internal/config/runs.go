package config

import (
	"os"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

// This file has the settings that say what a task runs.

// A Command is a shell line, or a program with its arguments.
type Command struct {
	Line string
	Args []string
}

// IsZero reports whether there is no command.
func (c Command) IsZero() bool { return c.Line == "" && len(c.Args) == 0 }

// String returns the line, or the arguments as a JSON list.
func (c Command) String() string {
	if len(c.Args) == 0 {
		return c.Line
	}
	list := value.AppendList(nil, len(c.Args))
	for _, arg := range c.Args {
		list = value.AppendText(list, arg)
	}
	return value.Value(list).String()
}

// RunsCommands reports whether each task is a command.
func (c *Config) RunsCommands() bool { return !c.Command.IsZero() || c.Commands != "" }

// A Function is a function in FILE.py, or in package.module.
type Function struct{ Module, Name string }

func (f Function) String() string { return f.Module + ":" + f.Name }

func command(field func(*Config) *Command) form { return into(field, commandSchema(), readCommand) }

func readCommand(_ *Config, key string, n *node) (c Command, err error) {
	if n.kind != listNode {
		c.Line, err = placeholder(n).word(key)
		if err != nil && n.kind == mapNode {
			return c, n.errorf("%s must be a shell line or a list; put a line that has \": \" or starts with { in single quotes", key)
		}
		return c, err
	}
	if len(n.items) == 0 || n.items[0].kind == scalarNode && n.items[0].text == "" {
		return c, n.errorf("%s must start with a program, as in [python3, run.py, \"{x}\"]", key)
	}
	for _, item := range n.items {
		item = placeholder(item)
		if item.kind != scalarNode || strings.ContainsRune(item.text, 0) {
			return c, item.errorf("an argument of %s must be text without NUL, not %v; put it in quotes", key, item)
		}
		c.Args = append(c.Args, item.text)
	}
	return c, nil
}

// placeholder gives back the {x} that YAML has read as a map, because it had no quotes.
func placeholder(n *node) *node {
	if len(n.keys) == 1 && n.items[0].isNull() && n.items[0].text == "" {
		return &node{text: "{" + n.keys[0] + "}", quoted: true, source: n.source, line: n.line}
	}
	return n
}

func readInterpreter(c *Config, key string, n *node) error {
	read, err := readCommand(c, key, n)
	if err != nil {
		return err
	}
	if read.Line != "" {
		read.Args = []string{read.Line}
	}
	if _, missing := os.Stat(resolve(c.Dir, read.Line)); strings.Contains(read.Line, " ") && missing != nil {
		return n.errorf("%s is one program, or a list of words; write [%s]", key, strings.Join(strings.Fields(read.Line), ", "))
	}
	read.Args[0] = expandHome(read.Args[0])
	c.Interpreter.Args = read.Args
	return nil
}

func readPython(c *Config, key string, n *node) error {
	typed, err := n.word(key)
	if err != nil {
		return err
	}
	colon := strings.LastIndexByte(typed, ':')
	if colon > 0 {
		c.Python = Function{expandHome(strings.TrimSpace(typed[:colon])), strings.TrimSpace(typed[colon+1:])}
	}
	if f := c.Python; f.Name == "" || strings.Contains(f.Module, "/") && !strings.HasSuffix(f.Module, ".py") {
		return n.errorf("%s must name a function, as in model.py:simulate or package.module:simulate, not %v; the Python to run it with is \"interpreter\"", key, n)
	}
	return nil
}

// checkWhatRuns refuses settings that name two things to run.
func (c *Config) checkWhatRuns() error {
	var first string
	for _, key := range kindKeys {
		n := c.nodes[key]
		switch {
		case n == nil:
		case first == "":
			first = key
		case first != "program" || key != "task":
			return n.errorf("%q cannot be used with %q (%s); keep one of them", key, first, c.nodes[first].where())
		}
	}
	return c.checkRanks()
}

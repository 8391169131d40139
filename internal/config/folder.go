package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config/literal"
)

// This file has the settings of a task's folder, and of what its results depend on.

// A File is put into a task's folder under a name.
type File struct{ Name, Path string }

// An Extract makes a column of a pattern's last match in a file of the task's folder, or else in stdout.
type Extract struct{ Column, File, Pattern string }

// Depends is the files, folders and patterns that results depend on, beyond those that farmrun finds.
type Depends struct {
	Paths []string
	Off   bool // they depend on no file at all
}

func (n *node) asList() []*node {
	if n.kind == listNode {
		return n.items
	}
	return []*node{n}
}

func listSchema() object { return object{"type": "array", "items": textSchema()} }

func dependsSchema() object {
	return object{"anyOf": []object{textSchema(), listSchema(), {"type": "boolean"}}}
}

func readDepends(c *Config, key string, n *node) error {
	if on, ok := literal.Bool([]byte(n.text)); ok && !n.quoted {
		c.Depends.Off = !on
		return nil
	}
	for _, item := range n.asList() {
		path, err := item.word(key)
		if err != nil {
			return err
		}
		c.Depends.Paths = append(c.Depends.Paths, resolve(c.Dir, path))
	}
	return nil
}

func files(field func(*Config) *[]File) form {
	schema := object{"anyOf": []object{textSchema(), listSchema(), mapOf(textSchema())}}
	return into(field, schema, func(c *Config, key string, n *node) (files []File, err error) {
		items := n.asList()
		if n.kind == mapNode {
			items = n.items
		}
		for i, item := range items {
			typed, err := item.word("a file of " + key)
			if err != nil {
				return nil, err
			}
			f := File{Path: resolve(c.Dir, typed)}
			f.Name = filepath.Base(f.Path)
			if n.kind == mapNode {
				f.Name = filepath.Clean(n.keys[i])
			}
			if !filepath.IsLocal(f.Name) || f.Name == "." {
				return nil, item.errorf("%s: %s is no name inside the task's folder; write {NAME: FILE}", key, quote(f.Name))
			}
			files = append(files, f)
		}
		return files, nil
	})
}

func extractSchema() object {
	inFile := object{"type": "object", "properties": object{"file": textSchema(), "pattern": textSchema()}, "required": []string{"pattern"}, "additionalProperties": false}
	return mapOf(object{"anyOf": []object{textSchema(), inFile}})
}

func readExtract(c *Config, key string, n *node) error {
	return n.eachEntry(key, `{energy: 'E = (\S+)'}`, func(name string, item *node) (err error) {
		if problem := NameProblem(name); problem != "" {
			return item.errorf("the column %s %s; choose another", quote(name), problem)
		}
		e, pattern := Extract{Column: name}, item
		if item.kind == mapNode {
			pattern = item.get("pattern")
			if pattern == nil || slices.ContainsFunc(item.keys, func(k string) bool { return k != "file" && k != "pattern" }) {
				return item.errorf("extract %s must be a pattern in single quotes, or {file: NAME, pattern: PATTERN}", quote(name))
			}
		}
		if file := item.get("file"); file != nil {
			e.File, err = file.word("file")
			if err != nil || !filepath.IsLocal(e.File) {
				return cmp.Or(err, file.errorf("the file of extract %s must lie in the task's folder; give its name there", quote(name)))
			}
		}
		e.Pattern, err = pattern.word("the pattern of " + quote(name))
		if err != nil {
			return err
		}
		compiled, err := regexp.Compile(e.Pattern)
		if err != nil {
			return pattern.errorf("the pattern of %s is not valid: %v; the syntax is RE2's", quote(name), err)
		}
		if compiled.NumSubexp() == 0 {
			return pattern.errorf(`the pattern of %s has no group; put the value in brackets, as in 'E = (\S+)'`, quote(name))
		}
		c.Extract = append(c.Extract, e)
		return nil
	})
}

func readOut(c *Config, key string, n *node) error {
	typed, err := placeholder(n).word(key)
	if err != nil {
		return err
	}
	c.Out = filepath.Clean(expandHome(typed))
	if _, varying, _ := strings.Cut(typed, "{"); slices.Contains(strings.Split(varying, "/"), "..") {
		return n.errorf("%s must not have .. after a placeholder; remove it", key)
	}
	return nil
}

// OutRoot returns the part of Out that all tasks share, or "" if there is no pattern.
func (c *Config) OutRoot() string {
	if c.Out == "" {
		return ""
	}
	fixed, _, _ := strings.Cut(c.Out, "{")
	return resolve(c.Dir, filepath.Dir(fixed+"x"))
}

// checkFolder refuses settings that would have no effect, and files with one name.
func (c *Config) checkFolder() error {
	used := []bool{c.Workdir != "config", c.Templates != nil, c.Inputs != nil, c.Extract != nil, c.Logs, c.Out != "" && c.Python.Name == ""}
	if i := slices.Index(used, true); i >= 0 && !c.RunsCommands() && c.nodes["stages"] == nil {
		key := []string{"workdir", "templates", "inputs", "extract", "logs", "out"}[i]
		return c.nodes[key].errorf("%q is for a \"command\", and this campaign has none; remove it", key)
	}
	all := slices.Concat(c.Templates, c.Inputs)
	if c.Logs {
		all = append(all, File{Name: "stdout.log"}, File{Name: "stderr.log"})
	}
	for i, f := range all {
		for j, other := range all {
			if i != j && strings.HasPrefix(other.Name+"/", f.Name+"/") {
				return fmt.Errorf("%s: the task's folder would have %s twice; give one another name, as in {NAME: FILE}",
					cmp.Or(c.nodes["inputs"], c.nodes["templates"]).where(), quote(f.Name))
			}
		}
	}
	if i := slices.IndexFunc(c.Extract, func(e Extract) bool { return e.Column == "stdout" }); i >= 0 && c.Output == "text" {
		return c.nodes["extract"].errorf("the column \"stdout\" is the command's output; choose another name")
	}
	return nil
}

// FolderSettings describes, by key, those that results depend on.
func (c *Config) FolderSettings() map[string]string {
	entries := map[string][]string{}
	for key, files := range map[string][]File{"templates": c.Templates, "inputs": c.Inputs} {
		for _, f := range files {
			entries[key] = append(entries[key], f.Name+": "+strings.TrimPrefix(c.typedFile(key, f), "./"))
		}
	}
	for _, e := range c.Extract {
		entries["extract"] = append(entries["extract"], strings.TrimSpace(fmt.Sprintf("%s: '%s' %s", e.Column, e.Pattern, e.File)))
	}
	described := map[string]string{}
	for key, texts := range entries {
		slices.Sort(texts)
		described[key] = strings.Join(texts, ", ")
	}
	return described
}

// typedFile returns a file's path as it was written, which stays the same when folders move.
func (c *Config) typedFile(key string, f File) string {
	n := c.nodes[key]
	for _, item := range append([]*node{n}, n.items...) {
		if item.text != "" && resolve(c.Dir, item.text) == f.Path {
			return item.text
		}
	}
	return f.Path
}

// GlobParams returns the names of the parameters whose values are the paths that a pattern matches.
func (c *Config) GlobParams() (names []string) {
	if inherited := cmp.Or(c.Upstream, c.top); inherited != nil {
		names = slices.DeleteFunc(inherited.GlobParams(), func(name string) bool { return c.Gather != "" && !slices.Contains(c.By, name) })
	}
	for _, p := range c.Params {
		if p.Kind == Glob {
			names = append(names, p.Name)
		}
	}
	return names
}

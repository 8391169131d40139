package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"go.yaml.in/yaml/v3"

	"github.com/farmrun/farmrun/internal/file"
)

// stateFolder holds farmrun's own files.
const stateFolder = ".farm"

// folderOf returns the folder from which the paths of the config at path start. For one that
// WriteOneOff wrote, that is the folder in which it was called.
func folderOf(path string) string {
	dir := filepath.Dir(path)
	if filepath.Base(dir) == stateFolder && regexp.MustCompile(`_[0-9a-f]{8}\.yaml$`).MatchString(path) {
		return filepath.Dir(dir)
	}
	return dir
}

// WriteOneOff writes the config that `farmrun -c LINE NAME=VALUES...` stands for in the working
// directory, and returns its path. The line and the parameters' names choose the file, so a call
// with other values goes on with the same campaign.
func WriteOneOff(line string, arguments []string) (path string, err error) {
	if strings.TrimSpace(line) == "" {
		return "", errors.New("-c takes a command, as in -c 'gzip -k {f}' 'f=*.fa'")
	}
	if !utf8.ValidString(line + strings.Join(arguments, " ")) {
		return "", errors.New("-c: the command or a value is not UTF-8; for files with such names, give a pattern in quotes")
	}
	params, err := parseOneOffParams(arguments)
	if err != nil {
		return "", err
	}
	identity := fmt.Sprintf("%q %q", line, slices.Sorted(slices.Values(params.keys)))
	stem := fmt.Sprintf("%s_%08x", programStem(line), uint32(xxh3.HashString(identity)))
	path = filepath.Join(stateFolder, stem+".yaml")
	name, err := oneOffName(path, stem)
	if err != nil {
		return "", err
	}
	root := &node{kind: mapNode}
	root.put("name", &node{text: name, quoted: true})
	root.put("command", &node{text: line, quoted: true})
	root.put("params", params)
	root.put("store", &node{text: sqlitePrefix + filepath.Join(stateFolder, stem+".db"), quoted: true})
	err = os.MkdirAll(stateFolder, 0o777)
	if err == nil {
		err = createPrivate(path)
	}
	if err == nil {
		err = file.Replace(path, func(w io.Writer) error { return yaml.NewEncoder(w).Encode(root.yaml(0)) })
	}
	if err != nil {
		return "", fmt.Errorf("-c keeps its campaign in the working directory, and cannot write there: %w", err)
	}
	return path, nil
}

// createPrivate makes a file that only its owner reads, since a command may hold a password.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// programStem returns the first letters of the line's program, by which a person can tell the files apart.
func programStem(line string) string {
	stem := regexp.MustCompile(`[a-z][a-z0-9]{0,15}`).FindString(strings.ToLower(filepath.Base(strings.Fields(line)[0])))
	if stem == "" {
		return "command"
	}
	return stem
}

// oneOffName names the campaign after its folder too, since two folders may share a PostgreSQL
// store. A folder that was moved keeps the name that it has.
func oneOffName(path, stem string) (string, error) {
	if earlier, err := readFile(path); err == nil {
		written, _ := parseFile(path, earlier.Text) // a damaged file is replaced
		if name, ok := written["name"].(*node); ok {
			return name.text, nil
		}
	}
	dir, err := os.Getwd()
	return fmt.Sprintf("%s_%08x", stem, uint32(xxh3.HashString(file.Resolve(dir)))), err
}

// parseOneOffParams reads NAME=VALUES arguments. A name that comes again, as the shell makes of
// i={1..5}, adds to its list.
func parseOneOffParams(arguments []string) (*node, error) {
	params := &node{kind: mapNode}
	for _, argument := range arguments {
		name, text, _ := strings.Cut(argument, "=")
		if text == "" {
			return nil, fmt.Errorf("-c: %s is not NAME=VALUES, as in n=1,2, i=1..5 or 'f=*.fa'; put the command in quotes, and flags for the launcher after --", quote(argument))
		}
		item, err := parseOneOffValues("the argument "+quote(argument), text)
		if err != nil {
			return nil, err
		}
		if err := new(Config).readParam(&Param{Name: name}, item); err != nil {
			return nil, item.errorf("the parameter %v", err)
		}
		if earlier := params.get(name); earlier != nil {
			if earlier.kind == mapNode || item.kind == mapNode {
				return nil, item.errorf("%s is given twice; only plain values can be added to a list", quote(name))
			}
			item = &node{kind: listNode, items: slices.Concat(earlier.listItems(), item.listItems())}
		}
		params.put(name, item)
	}
	return params, nil
}

func (n *node) listItems() []*node {
	if n.kind == listNode {
		return n.items
	}
	return []*node{n}
}

func parseOneOffValues(source, text string) (*node, error) {
	list := func(texts []string) *node {
		n := &node{kind: listNode, source: source}
		for _, text := range texts {
			n.items = append(n.items, &node{text: text, source: source})
		}
		return n
	}
	generator := func(kind Kind, argument *node) *node {
		return &node{kind: mapNode, keys: []string{string(kind)}, items: []*node{argument}, source: source}
	}
	const number = `[-+]?\d+(\.\d+)?([eE][-+]?\d+)?`
	isRange := regexp.MustCompile(`^` + number + `(\.\.` + number + `){1,2}$`).MatchString
	items := strings.Split(text, ",")
	switch {
	case strings.IndexAny(text, `[{"'`) == 0:
		return override{Source: source, Text: text}.parse()
	case isRange(text):
		return generator(Range, list(strings.Split(text, ".."))), nil
	case strings.ContainsAny(text, "*?"):
		if len(items) > 1 && !strings.Contains(text, "{") {
			text = "{" + text + "}"
		}
		return generator(Glob, &node{text: text, quoted: true}), nil
	case slices.ContainsFunc(items, isRange) || slices.Contains(items, ""):
		return nil, list(nil).errorf(`a list can hold neither a range nor an empty item; write out each value, or for one text write 'NAME="TEXT"'`)
	case len(items) > 1:
		return list(items), nil
	}
	return &node{text: text, source: source}, nil
}

package command

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"

	"github.com/farmrun/farmrun/internal/value"
)

// flagModifier makes a parameter an option. Unlike other placeholders, {name:flag} stands for
// no, one or two arguments, so it must be a word of its own.
const flagModifier = "flag"

func (ph placeholder) isFlag() bool { return ph.flag != "" }

func (t template) isFlag() bool {
	return len(t.placeholders) == 1 && t.placeholders[0].isFlag() && t.texts[0] == "" && t.texts[1] == ""
}

// flagArguments returns the program's arguments. A shell gets two in any case: each is empty if
// it is absent, and else has a mark in front, so that an empty value stays an argument.
func (a *attempt) flagArguments(ph placeholder, forShell bool) ([]string, error) {
	var words []string
	switch v := a.value(ph); {
	case v.Kind() == value.KindBool && v.Bool():
		words = []string{ph.flag}
	case v.Kind() != value.KindBool && v.Kind() != value.KindNull:
		words = []string{ph.flag, a.fill(ph)}
	}
	marked := make([]string, 2)
	for i, word := range words {
		marked[i] = "+" + word
		if err := errors.Join(ph.checkCode(word), checkArgument(ph.typed, marked[i])); err != nil {
			return nil, err
		}
	}
	if forShell {
		return marked, nil
	}
	return words, nil
}

// variables returns the names under which a script keeps the arguments of its ith placeholder.
func (ph placeholder) variables(i int) []string {
	name := variablePrefix + strconv.Itoa(i)
	if ph.isFlag() {
		return []string{name, name + "_value"}
	}
	return []string{name}
}

func (d *parsedLine) flagExpansion(i int) (string, error) {
	ph := d.line.placeholders[i]
	if !d.places[i].argument {
		return "", misplacedFlag(ph)
	}
	names := ph.variables(i)
	return fmt.Sprintf(`${%[1]s:+"${%[1]s#+}"} ${%[2]s:+"${%[2]s#+}"}`, names[0], names[1]), nil
}

// isArgument reports whether the path ends in all of a word that follows a program's name.
func isArgument(path []syntax.Node) bool {
	word, isWord := path[len(path)-2].(*syntax.Word)
	call, inCall := path[len(path)-3].(*syntax.CallExpr)
	return isWord && inCall && len(word.Parts) == 1 && word != call.Args[0]
}

func (d *parsedLine) hasMisplacedFlag() bool {
	for i, ph := range d.line.placeholders {
		if ph.isFlag() && !d.places[i].argument {
			return true
		}
	}
	return false
}

func checkFlagsInList(args []template) error {
	for i, t := range args {
		at := slices.IndexFunc(t.placeholders, placeholder.isFlag)
		if at >= 0 && (i == 0 || !t.isFlag()) {
			return misplacedFlag(t.placeholders[at])
		}
	}
	return nil
}

func misplacedFlag(ph placeholder) error {
	return fmt.Errorf("%s stands for up to two arguments, so it must follow a program as a word of its own, outside a line's quotes: ./sim %[1]s", ph.typed)
}

package command

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// A source is where a placeholder's text comes from.
type source uint8

const (
	fromParam source = iota
	fromShared
	fromID
	fromReplicate
	fromSeed
	fromOut
	fromScratch
	fromCheckpoint
	fromConfig
	fromResult // of the stage that this one comes after
	fromRows   // of the one that it gathers
)

var modifiers = []string{"name", "stem", "dir"}

// codeModifier may follow one of the others.
const codeModifier = "code"

// A placeholder is one use of a name in a command.
type placeholder struct {
	typed    string // with its braces
	source   source
	param    int
	field    string // of a result; "" for all of it
	shared   string // the path of a shared file, or of the config's folder
	from     string // the folder that a parameter's path starts from, if the command runs in another
	modifier string
	flag     string // the option that {name:flag} stands for
	integer  bool   // the shell will do arithmetic with it
	inCode   bool   // a second interpreter will parse it
	asCode   bool   // the user asks for that, with :code
}

// A template is text with a placeholder after each piece but the last.
type template struct {
	texts        []string
	placeholders []placeholder
}

func literal(text string) template { return template{texts: []string{text}} }

// A scanner finds placeholders, and warns of braces that look like a misspelled one.
type scanner struct {
	known    map[string]placeholder
	upstream Upstream
	names    []string
	longest  int
	warnings []string
	template string // the name of the one that is scanned, or "" for the command
}

func newScanner(spec Spec) (*scanner, error) {
	params, shared := spec.Params, spec.Shared
	s := &scanner{known: map[string]placeholder{
		"_id": {source: fromID}, "_replicate": {source: fromReplicate}, "_seed": {source: fromSeed},
		folder.Column: {source: fromOut}, "_scratch": {source: fromScratch}, "_checkpoint": {source: fromCheckpoint},
		"_config": {source: fromConfig, shared: spec.Dir},
	}}
	for name, path := range shared {
		s.known[name] = placeholder{source: fromShared, shared: path}
	}
	for i, name := range params {
		if _, ok := shared[name]; ok {
			return nil, fmt.Errorf("%q is both a parameter and a shared file; rename one", name)
		}
		ph := placeholder{source: fromParam, param: i}
		if spec.moves() && slices.Contains(spec.PathParams, name) {
			ph.from = spec.Dir
		}
		s.known[name] = ph
	}
	s.addUpstream(spec)
	s.names = slices.Sorted(maps.Keys(s.known))
	for _, name := range s.names {
		s.longest = max(s.longest, len(name))
	}
	return s, nil
}

func (s *scanner) scan(text string) template {
	var t template
	start, open := 0, -1
	for i := range len(text) {
		switch {
		case text[i] == '{':
			open = i
		case text[i] == '}' && open >= 0:
			typed := text[open : i+1]
			p, ok := s.lookUp(typed)
			switch dollar := open > 0 && text[open-1] == '$'; {
			case ok && dollar:
				s.warnOfVariable(text, typed)
			case ok:
				if open > 0 && text[open-1] == '/' { // as in {_config}/{f}
					p.from = ""
				}
				t.texts = append(t.texts, text[start:open])
				t.placeholders = append(t.placeholders, p)
				start = i + 1
			case !dollar:
				s.warnOfMisspelling(typed)
			}
			open = -1
		}
	}
	t.texts = append(t.texts, text[start:])
	return t
}

func (s *scanner) lookUp(typed string) (placeholder, bool) {
	inner := typed[1 : len(typed)-1]
	asCode := false
	if _, isName := s.known[inner]; !isName {
		inner, asCode = strings.CutSuffix(inner, ":"+codeModifier)
	}
	p, ok := s.find(inner)
	if name, modifier := cutModifier(inner); !ok && slices.Contains(modifiers, modifier) {
		p, ok = s.find(name)
		p.modifier = modifier
	} else if !ok && modifier == flagModifier {
		p, ok = s.find(name)
		ok = ok && (p.source == fromParam || p.field != "")
		p.flag = "--" + cmp.Or(p.field, name)
	}
	p.typed = typed
	p.asCode = asCode
	return p, ok
}

func cutModifier(inner string) (name, modifier string) {
	if i := strings.LastIndexByte(inner, ':'); i >= 0 {
		return inner[:i], inner[i+1:]
	}
	return inner, ""
}

const maxWarnings = 20

func (s *scanner) warn(format string, args ...any) {
	if s.template != "" {
		format = strings.Replace(format, "in the command", "in "+strings.ReplaceAll(s.template, "%", "%%"), 1)
	}
	if w := fmt.Sprintf(format, args...); len(s.warnings) < maxWarnings && !slices.Contains(s.warnings, w) {
		s.warnings = append(s.warnings, w)
	}
}

func (s *scanner) warnOfVariable(text, typed string) {
	if name := typed[1 : len(typed)-1]; s.template == "" && !strings.Contains(text, name+"=") && !strings.Contains(text, "for "+name+" ") {
		s.warn("$%s in the command is a shell variable; for the placeholder, write %s with no $", typed, typed)
	}
}

func (s *scanner) warnOfMisspelling(typed string) {
	inner := strings.TrimSpace(typed[1 : len(typed)-1])
	if inner == "" || len(inner) > s.longest+16 || len(s.warnings) >= maxWarnings || strings.ContainsAny(inner, `$"';,`) {
		return
	}
	name, modifier := cutModifier(inner)
	near, ok := event.Closest(name, s.names)
	switch {
	case !ok:
	case modifier == "":
		s.warn("%s in the command is no placeholder and stays as it is; did you mean {%s}?", typed, near)
	case slices.Contains(modifiers, modifier) || modifier == codeModifier || modifier == flagModifier && near != name:
		s.warn("%s in the command is no placeholder and stays as it is; did you mean {%s:%s}?", typed, near, modifier)
	default:
		s.warn("%s in the command is no placeholder and stays as it is; after the colon may come name, stem, dir or flag, and code", typed)
	}
}

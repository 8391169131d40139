package config

import (
	"encoding/json"
	"regexp"
	"strings"
)

// JSON is read as YAML. This file holds the two places where that would go wrong.

// joinSurrogates spells out each character that JSON escapes as a pair, as Python's json.dump
// does to an emoji. YAML refuses such pairs.
func joinSurrogates(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	escapes := regexp.MustCompile(`\\\\|(?i)\\ud[89ab]..\\ud[c-f]..`)
	return escapes.ReplaceAllFunc(text, func(escape []byte) []byte {
		var character string
		err := json.Unmarshal([]byte(`"`+string(escape)+`"`), &character)
		if err != nil || character == `\` {
			return escape
		}
		return []byte(character)
	})
}

// checkJSONComments refuses // and /* in a file of JSON, which YAML would take for part of a
// key or a value.
func (p *parser) checkJSONComments(text string) error {
	if !regexp.MustCompile(`^\s*(\{\s*)?/[/*]|^\s*\{\s*"`).MatchString(text) {
		return nil
	}
	tokens := regexp.MustCompile(`"(\\(?s:.)|[^"\\])*"|'[^']*'|#.*|(^|[\s,\[\]{}])/[/*]`)
	for _, at := range tokens.FindAllStringIndex(text, -1) {
		if !strings.Contains(`"'#`, text[at[0]:at[0]+1]) {
			line := 1 + strings.Count(text[:at[1]], "\n")
			return p.at(line).errorf("JSON has no comments; remove this one or start it with #, or if it is a value put it in quotes")
		}
	}
	return nil
}

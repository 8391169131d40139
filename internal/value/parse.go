package value

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
)

// A SyntaxError says where text stops being JSON.
type SyntaxError struct {
	Offset int // in bytes from the start
	Want   string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("not JSON at byte %d: expected %s", e.Offset+1, e.Want)
}

// ParseJSON appends the JSON value that starts text, and returns the text after it, less
// white space. It also reads NaN, Infinity and -Infinity, which Python writes and
// encoding/json refuses. Keys keep their order. With spelled, numbers keep their spelling.
func ParseJSON(dst, text []byte, spelled bool) (out, rest []byte, err error) {
	p := parser{text: text, out: dst, spelled: spelled}
	return p.parse()
}

// ParseResult is ParseJSON for what a task printed. A whole number beyond 64 bits becomes text
// if a float would not give its digits back.
func ParseResult(dst, text []byte) (out, rest []byte, err error) {
	p := parser{text: text, out: dst, keepDigits: true}
	return p.parse()
}

func (p *parser) parse() (out, rest []byte, err error) {
	before := p.out
	if err := p.value(0); err != nil {
		return before, nil, err
	}
	p.space()
	return p.out, p.text[p.at:], nil
}

type parser struct {
	text       []byte
	at         int
	out        []byte
	spelled    bool
	keepDigits bool
}

var words = []struct {
	text  string
	value Value
}{
	{"null", AppendNull(nil)}, {"true", AppendBool(nil, true)}, {"false", AppendBool(nil, false)},
	{"NaN", AppendFloat(nil, math.NaN())},
	{"Infinity", AppendFloat(nil, math.Inf(1))}, {"-Infinity", AppendFloat(nil, math.Inf(-1))},
}

func (p *parser) space() {
	p.at = len(p.text) - len(bytes.TrimLeft(p.text[p.at:], " \t\r\n"))
}

func (p *parser) take(word string) bool {
	end := p.at + len(word)
	if end > len(p.text) || string(p.text[p.at:end]) != word {
		return false
	}
	p.at = end
	return true
}

func (p *parser) expected(what string) error { return &SyntaxError{Offset: p.at, Want: what} }

func (p *parser) value(depth int) error {
	p.space()
	switch {
	case p.take("{"):
		return p.container(depth, 0xdf, "}")
	case p.take("["):
		return p.container(depth, 0xdd, "]")
	case p.take(`"`):
		return p.quoted()
	}
	for _, w := range words {
		if p.take(w.text) {
			p.out = append(p.out, w.value...)
			return nil
		}
	}
	return p.number()
}

// container writes a 32-bit header first and fills in its length at the end.
func (p *parser) container(depth int, prefix byte, closing string) error {
	if depth >= MaxDepth {
		return ErrTooDeep
	}
	start := len(p.out)
	p.out = append(p.out, prefix, 0, 0, 0, 0)
	for n := uint32(0); ; n++ {
		p.space()
		if p.take(closing) {
			binary.BigEndian.PutUint32(p.out[start+1:], n)
			return nil
		}
		if n > 0 && !p.take(",") {
			return p.expected("a comma or " + closing)
		}
		if closing == "}" {
			if err := p.key(); err != nil {
				return err
			}
		}
		if err := p.value(depth + 1); err != nil {
			return err
		}
	}
}

func (p *parser) key() error {
	p.space()
	if !p.take(`"`) {
		return p.expected("a key in double quotes")
	}
	if err := p.quoted(); err != nil {
		return err
	}
	p.space()
	if !p.take(":") {
		return p.expected("a colon")
	}
	return nil
}

func (p *parser) quoted() error {
	start, plain := p.at, true
	for ; p.at < len(p.text) && p.text[p.at] != '"' && p.text[p.at] >= ' '; p.at++ {
		if p.text[p.at] == '\\' && p.at+1 < len(p.text) {
			plain = false
			p.at++
		}
	}
	if !p.take(`"`) {
		return p.expected("a closing quote")
	}
	if plain {
		p.out = AppendTextBytes(p.out, p.text[start:p.at-1])
		return nil
	}
	var s string
	if json.Unmarshal(p.text[start-1:p.at], &s) != nil {
		return &SyntaxError{Offset: start - 1, Want: "valid escapes in this string"}
	}
	p.out = AppendText(p.out, s)
	return nil
}

func (p *parser) number() error {
	rest := p.text[p.at:]
	typed := rest[:len(rest)-len(bytes.TrimLeft(rest, "+-.0123456789eE"))]
	if !json.Valid(typed) {
		return p.expected("a value")
	}
	p.at += len(typed)
	var room [9]byte
	var number Value
	if n, err := strconv.ParseInt(string(typed), 10, 64); err == nil {
		number = AppendInt(room[:0], n)
	} else if n, err := strconv.ParseUint(string(typed), 10, 64); err == nil {
		number = AppendUint(room[:0], n)
	} else {
		f, _ := strconv.ParseFloat(string(typed), 64) // too large a number is an infinity
		number = AppendFloat(room[:0], f)
		if p.keepDigits && !bytes.ContainsAny(typed, ".eE") && strconv.FormatFloat(f, 'f', -1, 64) != string(typed) {
			number = AppendTextBytes(nil, typed)
		}
	}
	if p.spelled {
		p.out = AppendSpelled(p.out, number, string(typed))
	} else {
		p.out = append(p.out, number...)
	}
	return nil
}

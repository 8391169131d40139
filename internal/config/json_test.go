package config

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestJSONCommentIsRefusedByItsLine(t *testing.T) {
	for text, line := range map[string]int{
		"// mine\n{\"repeat\": 2}":                            1,
		"{\n\t/* mine */\n\t\"repeat\": 2}":                   2,
		"{\"params\": {\"T\": [\n1,\n2 // hot\n]}}":           3,
		"{\"name\": \"a\\\"\",// it's mine\n\"repeat\": 2\n}": 1,
	} {
		_, err := load(t, text, Overrides{})
		if want := fmt.Sprintf("c.yaml:%d: JSON has no comments", line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	c := mustLoad(t, "{\"params\": {\"a\": \"x // y\", # so // is this\n \"b\": ' /*'}}", Overrides{})
	expect(t, params(c), []string{"a value [x // y]", "b value [ /*]"})
}

func TestJSONEscapesGiveTheirCharacters(t *testing.T) {
	c := mustLoad(t, `{"params": {"a": "\u00fc\ud83d\uDE00", "b": "\\ud83d\\ude00"}}`, Overrides{})
	expect(t, params(c), []string{"a value [ü😀]", `b value [\ud83d\ude00]`})
	c = mustLoad(t, `params: {a: '\ud83d\ude00'}`, Overrides{})
	expect(t, params(c), []string{`a value [\ud83d\ude00]`})
}

// FuzzJSONText writes a config as Python's json.dump does, with all but ASCII escaped.
func FuzzJSONText(f *testing.F) {
	f.Add(`é😀 // \ud83d\😀 "/*`)
	path := filepath.Join(f.TempDir(), "c.json")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		quoted, err := json.Marshal(text)
		expect(t, err, nil)
		var escaped []byte
		for _, unit := range utf16.Encode([]rune(string(quoted))) {
			if unit < 0x7f {
				escaped = append(escaped, byte(unit))
			} else {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		}
		c, err := loadAt(t, path, `{"params": {"a": `+string(escaped)+`}}`, Overrides{})
		if err != nil {
			t.Fatal(err)
		}
		expect(t, string(c.Params[0].Values[0].Data()), text)
	})
}

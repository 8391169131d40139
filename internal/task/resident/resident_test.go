package resident

import (
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/value"
)

var answers = []struct{ line, result, failure, refusal string }{
	{line: `{"result": {"x": 1}, "later": 2}` + "\r\n", result: `{"x":1}`},
	{line: `{"result": 1.5, "error": null}`, result: "1.5"},
	{line: `{"result": 2, "error": {}}`, result: "2"},
	{line: `{"error": "why", "result": 1}`, failure: "why"},
	{line: `{"result": 1} {"result": 2}`, refusal: "goes on"},
	{line: `{"id": "another", "result": 1}`, refusal: "another task"},
	{line: `{"x": 1}`, refusal: `"result" or "error"`},
	{line: `[1] 0.5`, refusal: "goes on"},
	{line: `{"result": `, refusal: "answer is"},
}

func TestParseAnswer(t *testing.T) {
	for _, c := range answers {
		a, err := parseAnswer([]byte(c.line), value.ID{})
		switch {
		case c.refusal != "":
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v, want a refusal with %q", c.line, err, c.refusal)
			}
		case c.failure != "":
			if err != nil || a.err == nil || a.err.Error() != c.failure {
				t.Errorf("%s: got %v and %v, want the failure %q", c.line, a.err, err, c.failure)
			}
		case err != nil || a.err != nil || a.result.String() != c.result:
			t.Errorf("%s: got %s, %v and %v, want %s", c.line, a.result, a.err, err, c.result)
		}
	}
}

func FuzzParseAnswer(f *testing.F) {
	for _, c := range answers {
		f.Add([]byte(c.line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		a, err := parseAnswer(line, value.ID{})
		if err != nil || a.err != nil {
			return
		}
		if _, rest, err := value.Next(a.result); err != nil || len(rest) > 0 {
			t.Errorf("%q gives the result %x, which is not one value", line, []byte(a.result))
		}
	})
}

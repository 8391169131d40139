package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/value"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		`T > 3`:                       `[T > int 3]`,
		` T<=-2.5 `:                   `[T <= float -2.5]`,
		`a == 1 AND b <> x`:           `[a = int 1][b != text x]`,
		`a>=.5, b<1e3 && c = true`:    `[a >= float 0.5][b < float 1000][c = bool true]`,
		`id = 007`:                    `[id = text 007]`,
		`id = '7'`:                    `[id = text 7]`,
		`file = data/a-1.fa`:          `[file = text data/a-1.fa]`,
		`"wind speed" = 'it''s a, b'`: `[wind speed = text it's a, b]`,
		`x = "1; DROP TABLE t"`:       `[x = text 1; DROP TABLE t]`,
		`größe = ""`:                  `[größe = text ]`,
	} {
		conditions, err := ParseWhere(text)
		var got strings.Builder
		for _, c := range conditions {
			shown := string(c.Value.AppendJSON(nil))
			if c.Value.Kind() == value.KindText {
				shown = string(c.Value.Data())
			}
			fmt.Fprintf(&got, "[%s %s %s %s]", c.Column, c.Op, c.Value.Type(), shown)
		}
		if err != nil || got.String() != want {
			t.Errorf("%s gave %s and %v, want %s", text, &got, err, want)
		}
	}
}

// A text that is read in part, or as no condition, would forget too much.
func TestParseRefusesAllButWholeComparisons(t *testing.T) {
	for _, text := range []string{
		"", " ", "T", "T >", "> 3", "T => 3", "1 < T < 3", "T > 3 or T < 1", "T > 3 and", "T > 3,", "T > 1,5",
		"T > 3; DROP TABLE t", "a = two words", `a = "open`, "T in (1, 2)",
	} {
		if conditions, err := ParseWhere("ok = 1", text); err == nil || conditions != nil {
			t.Errorf("%q gave %v and %v", text, conditions, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("T > 3 and x = 'a''b'")
	f.Add(`"a b"<>.5e3,c==null`)
	f.Fuzz(func(t *testing.T, text string) {
		conditions, err := ParseWhere(text)
		if (err == nil) == (len(conditions) == 0) {
			t.Fatalf("got %v and %v", conditions, err)
		}
		for _, c := range conditions {
			if _, rest, err := value.Next(c.Value); err != nil || len(rest) > 0 || !strings.Contains(" = != < <= > >= ", " "+c.Op+" ") {
				t.Fatalf("malformed condition %+v", c)
			}
		}
		quoted := `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		conditions, err = ParseWhere(quoted + "=" + quoted)
		if err != nil || len(conditions) != 1 || conditions[0].Column != text || string(conditions[0].Value.Data()) != text {
			t.Fatalf("in quotes it gave %v and %v", conditions, err)
		}
	})
}

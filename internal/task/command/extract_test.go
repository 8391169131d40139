package command

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/value"
)

func TestExtractedNumbers(t *testing.T) {
	for text, want := range map[string]float64{"1.5D+02": 150, "-.5": -0.5, "2.": 2, "1e3": 1000, "0.25-102": 0.25e-102, "-Infinity": math.Inf(-1), "+007": 7} {
		if got := extracted(text); !got.Kind().IsNumber() || got.Float() != want {
			t.Errorf("%s gives %s, want %g", text, got, want)
		}
	}
	for _, text := range []string{"", "1.2.3", "2024-101", "0x10", "1_000", "****", "1e999", "12345678901234567890"} {
		if got := extracted(text); got.Kind() != value.KindText || got.String() != text {
			t.Errorf("%q gives %s, want the text", text, got)
		}
	}
}

func TestSearchFindsAMatchAnywhereInBoundedMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		filler := []string{"some log line\n", "one long line "}[i%2]
		before := strings.Repeat(filler, 2*searchBytes/len(filler))[:searchBytes-20+random.IntN(40)]
		text := "Step\n 1\n" + before + "Step\r\n 123456\r\n" + strings.Repeat(filler, random.IntN(searchBytes/4))
		s := &search{patterns: []*regexp.Regexp{regexp.MustCompile(`Step\n (\d+)`)}, last: make([][]byte, 1)}
		for rest := text; rest != ""; rest = rest[min(len(rest), readBytes):] {
			_, _ = s.Write([]byte(rest[:min(len(rest), readBytes)]))
			if len(s.window) > searchBytes {
				t.Fatalf("the search holds %d bytes", len(s.window))
			}
		}
		s.find(s.window)
		if string(s.last[0]) != "123456" {
			t.Fatalf("after %d bytes the last match is %q", len(before), s.last[0])
		}
	}
}

func TestLineStartIsInEveryMatch(t *testing.T) {
	for pattern, want := range map[string]string{`^E = (\S+)`: "E = ", `^ab?(c)`: "a", `^a|(b)`: "", `^(?i)e(.)`: "", `^\s*E(.)`: "", `E(.)`: ""} {
		if got := string(lineStart(regexp.MustCompile("(?m)" + pattern))); got != want {
			t.Errorf("%s gives %q, want %q", pattern, got, want)
		}
	}
}

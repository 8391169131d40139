package launch

import (
	"fmt"
	"strings"
	"testing"
)

func TestHostFileReadsAsItWasSaved(t *testing.T) {
	const clean = "[{a 4 0} {b 2 0}] <nil>"
	for text, want := range map[string]string{
		"\ufeffa slots=4\r\n# spare\r\nb:2":                  clean,
		"a slots=4\r# spare\rb:2\r":                          clean,
		"\xff\xfea\x00:\x004\x00\r\x00\n\x00b\x00:\x002\x00": clean,
		"```\na:4\n```\n":                                    "Markdown fence",
		"a\x00:\x004\x00":                                    "hosts:1: a NUL byte",
	} {
		if got := fmt.Sprint(readHosts(write(t, t.TempDir(), "hosts", text))); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

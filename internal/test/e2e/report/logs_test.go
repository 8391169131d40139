package report

import (
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestLogsShowWhatWasKeptOfATaskThatSucceeded(t *testing.T) {
	const (
		noisy     = `command: printf 'out {i}\n'; printf '\033[31mred\033[0m\033]0;title\007\r' >&2; seq 2000 >&2` + "\n"
		notKept   = "is kept only if its task fails"
		functions = "def quiet(i):\n    print('lost')\n\ndef captured(i):\n    return {'stdout': f'out {i}'}\n"
	)
	for name, test := range map[string]struct {
		config, notice string
		want, without  []string
	}{
		"the end of stderr": {config: noisy, want: []string{"[stdout]\nout 2\n[the end of stderr]\n", "\n2000\n"}, without: []string{"title"}},
		"whole streams":     {config: noisy + "logs: true\n", want: []string{"[stdout]\nout 2\n[stderr]\nred�]0;title�\n1\n", "\n2000\n"}},
		"a function":        {config: "python: m.py:quiet\n", notice: notKept, without: []string{"lost"}},
		// Its table is like that of a command in format 1.
		"a result named stdout": {config: "python: m.py:captured\n", want: []string{"[stdout]\nout 2\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			if strings.HasPrefix(test.config, "python") {
				test.config += "interpreter: " + testbed.Python(t) + "\n"
			}
			c := e2e.New(t, "", test.config+"params: {i: [1, 2]}")
			c.Write("m.py", functions)
			c.Run("-np", "2").Expect(0)
			logs := c.Do("logs", "--where", "i = 2").Expect(0)
			for _, want := range append(test.want, "== i=2: done in ") {
				if !strings.Contains(logs.Stdout(), want) {
					t.Errorf("there is no %q", want)
				}
			}
			for _, unwanted := range append(test.without, "i=1", "\x1b") {
				if strings.Contains(logs.Stdout(), unwanted) {
					t.Errorf("there is %q", unwanted)
				}
			}
			if got := logs.Stderr(); !strings.Contains(got, test.notice) || (got == "") != (test.notice == "") {
				t.Errorf("the notice is %q, want %q", got, test.notice)
			}
		})
	}
}

package command

import (
	"context"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/value"
)

func TestFlagIsNoOneOrTwoArguments(t *testing.T) {
	for _, spec := range []Spec{
		{Args: []string{"printf", "<%s>", "a", "{x:flag}", "{_replicate}"}},
		{Line: `printf '<%s>' a {x:flag} {_replicate}`},
		{Line: `env printf '<%s>' a {x:flag} {_replicate} 2>/dev/null`},
		{Line: `IFS=-; set -u; printf '<%s>' a {x:flag} {_replicate} | cat # {x:flag}`, Pipefail: true},
		{Line: `printf %s "$(printf '<%s>' a {x:flag} {_replicate})"`},
		{Line: "v=`env printf '<%s>' a {x:flag} {_replicate}`; env printf %s \"$v\""},
	} {
		c := open(t, spec)
		for json, want := range map[string]string{
			"true": "<--x>", "false": "", "null": "", "0": "<--x><0>", "1.10": "<--x><1.10>", `""`: "<--x><>",
			`"+a  * $(b) '"`: "<--x><+a  * $(b) '>", "[1,2]": "<--x><[1,2]>",
		} {
			params, _, err := value.ParseJSON(nil, []byte("["+json+"]"), true)
			must(t, err)
			result, err := c.Run(newTask(context.Background(), nil), params, nil)
			must(t, err)
			if got := value.Value(result).String(); got != `["<a>`+want+`<3>"]` {
				t.Errorf("%s%v with %s gave %s", spec.Line, spec.Args, json, got)
			}
		}
	}
}

func TestFlagMustBeAWordOfItsOwn(t *testing.T) {
	for _, spec := range []Spec{
		{Line: `echo "{x:flag}"`}, {Line: `echo '{x:flag}'`}, {Line: `echo a{x:flag}`}, {Line: `{x:flag}`}, {Line: `v={x:flag} env`},
		{Line: `echo > {x:flag}`}, {Args: []string{"echo", "a {x:flag}"}}, {Args: []string{"{x:flag}"}},
	} {
		spec.Params = []string{"x"}
		if _, err := New(spec); err == nil || !strings.Contains(err.Error(), "a word of its own") {
			t.Errorf("%s%v: %v", spec.Line, spec.Args, err)
		}
	}
	if _, failure := run(open(t, Spec{Line: "eval echo {x:flag}"}), "a; b"); failure == nil {
		t.Error("a second interpreter was given a value that is no plain word")
	}
}

package command

import (
	"os"
	"testing"
)

func TestLauncherIsSeveralWordsWhereverItStands(t *testing.T) {
	launcher := &Launcher{Words: []string{"printf", "[%s]", "-n"}, Ranks: 2}
	for _, c := range []struct {
		spec Spec
		want string
	}{
		{Spec{Line: "{_mpirun} {x}"}, "[-n][a b]"},
		{Spec{Line: `sh -c '{_mpirun} "$1"' sh {x} | cat`}, "[-n][a b]"},
		{Spec{Line: `{_mpirun} \{_mpirun} "${_mpirun}"`}, "[-n][{_mpirun}][]"},
		{Spec{Args: []string{"{_mpirun}", "{x}"}}, "[-n][a b]"},
		{Spec{Args: []string{"sh", "-c", "{_mpirun} y"}}, "[-n][y]"},
	} {
		c.spec.Launcher = launcher
		if got, failure := run(open(t, c.spec), "a b"); got != c.want {
			t.Errorf("%s%q: got %q, %v", c.spec.Line, c.spec.Args, got, failure)
		}
	}
}

func TestOnlyLinesThatNameTheLauncherGetItsVariables(t *testing.T) {
	c := open(t, Spec{FromParam: true, Params: []string{lineParam}, Env: []string{"PATH=" + os.Getenv("PATH"), "BIND=core", "MAP_BY=node"},
		Launcher: &Launcher{Words: []string{"env"}, Ranks: 2, Env: []string{"BIND=none"}, Withheld: []string{"MAP_"}}})
	for line, want := range map[string]string{"{_mpirun} echo $BIND $MAP_BY": "none", "echo $BIND $MAP_BY": "core node"} {
		if got, failure := run(c, line); got != want {
			t.Errorf("%s: got %q, %v", line, got, failure)
		}
	}
}

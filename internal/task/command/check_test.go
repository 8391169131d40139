package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// verdict returns what Check refuses or warns of, where the parameter T varies and n does not.
func verdict(t *testing.T, s Spec) string {
	t.Helper()
	s.Params = []string{"T", "n"}
	s.Env = append(s.Env, "PATH=/usr/bin:/bin")
	c := open(t, s)
	c.warnings = nil
	if err := c.Check(func(param int) bool { return param == 0 }); err != nil {
		return "refused: " + err.Error()
	}
	return strings.Join(c.Warnings(), "\n")
}

func expectVerdict(t *testing.T, s Spec, want string) {
	t.Helper()
	if got := verdict(t, s); !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%s%q: %q, want %q", s.Line, s.Args, got, want)
	}
}

func TestStrayBraceIsRefusedWhileAParameterIsUnused(t *testing.T) {
	for line, brace := range map[string]string{
		`echo --temperature {t}`: "{t}", `echo {n} {genome}`: "{genome}", `echo {}`: "{}", `echo {1} {2}`: "{1}", `echo {/.}`: "{/.}",
		`echo > out_{t}.dat`: "{t}", `echo {T:.2f}`: "{T:.2f}", `v={t}; echo "$v"`: "{t}", `echo "$(cat {})"`: "{}",
		`cat {} | xargs -I{} echo {}`: "{}", `find {dir} -exec cat {} +`: "{dir}",
	} {
		expectVerdict(t, Spec{Line: line}, "refused: "+brace+` names no parameter, while the parameter "T" varies but is not used; `+
			"did you mean {T}? To keep the braces, write '"+brace+"'")
	}
	for _, line := range []string{
		`echo {T} {t}`, `echo '{t}' "{t}" \{}`, `find . -exec cat {} \;`, `ls | xargs -I{} echo {}`, `ls | xargs -I {f} echo {f}`,
		`parallel echo {.} ::: a`, `echo ${t} {a,b} {1..3}; { echo; }`, `git show HEAD@{1}`, "cat <<EOF\n{t}\nEOF", `echo a # {t}`,
		`[[ a =~ a{2} ]]`, `echo {} "$FARM_TASK_PARAMS"`,
	} {
		expectVerdict(t, Spec{Line: line}, "")
	}
	expectVerdict(t, Spec{Args: []string{"echo", "--temperature={t}"}}, "refused: {t} names no parameter")
	for _, args := range [][]string{{"awk", "{print}"}, {"python3", "-c", "d={}"}, {"find", "-exec", "cat", "{}", ";"}, {"echo", `{"a":1}`}} {
		expectVerdict(t, Spec{Args: args}, "")
	}
}

func TestAnotherLaunchersVariableIsRefusedWhereUnset(t *testing.T) {
	for _, v := range jobVariables {
		expectVerdict(t, Spec{Line: `echo "out_$` + v.name + `.dat"`}, "refused: $"+v.name+" tells")
	}
	for _, line := range []string{
		`echo ${SGE_TASK_ID}`, `echo $((SGE_TASK_ID + 1))`, `sh -c 'echo $SGE_TASK_ID'`, "cat <<EOF\n$SGE_TASK_ID\nEOF",
		`python3 -c 'import os; print(os.environ["SGE_TASK_ID"])'`,
	} {
		expectVerdict(t, Spec{Line: line}, "it is unset; write {i}, with params: {i: {range: [1, N]}}")
		expectVerdict(t, Spec{Line: line, Env: []string{"SGE_TASK_ID="}}, "all tasks see one value")
	}
	expectVerdict(t, Spec{Args: []string{"sh", "-c", "echo $LAUNCHER_JID"}}, "run with LAUNCHER_JID= in the environment")
	expectVerdict(t, Spec{Line: "echo $SLURM_PROCID", Env: []string{"SLURM_PROCID=0"}}, "write ${SLURM_PROCID-}")
	for _, line := range []string{
		`echo ${SGE_TASK_ID:-1} ${SLURM_PROCID-}`, `export SGE_TASK_ID={T}; echo $SGE_TASK_ID`, `echo '$SGE_TASK_ID' # $SGE_TASK_ID`,
		`echo $SGE_TASK_IDS $SLURM_JOB_ID`, `srun sh -c 'echo $SLURM_PROCID'`, `for SGE_TASK_ID in 1; do echo $SGE_TASK_ID; done`,
	} {
		expectVerdict(t, Spec{Line: line}, "")
	}
}

func TestValueDoesNotRunInASecondInterpreter(t *testing.T) {
	const value = "x; touch ran"
	dir := t.TempDir()
	specs := []Spec{{Args: []string{"sh", "-c", "echo {x}"}}, {Args: []string{"python3", "-c", "print('{x}')"}}}
	for _, line := range []string{
		`bash -c 'echo {x}'`, `/bin/sh -ec "echo {x}" > f`, `bash -o errexit -c -- {x}`, `$SHELL -c 'echo {x}'`, `timeout 5 env A=1 dash -c 'echo {x}'`,
		`eval echo {x}`, `echo "$(eval echo {x})"`, `trap 'echo {x}' EXIT`, `flock f -c 'echo {x}'`, `./ssh -p 22 host echo {x}`,
		`python3.12 -u -c 'print("{x}")'`, `perl -le 'print "{x}"'`, `Rscript -e 'cat("{x}")'`,
		"sh <<EOF\necho {x}\nEOF", "python3 - <<'EOF'\nprint('{x}')\nEOF", `bash <<< 'echo {x}'`, `echo echo {x} | sh`,
	} {
		specs = append(specs, Spec{Line: line})
	}
	for _, s := range specs {
		s.Dir = dir
		if _, failure := run(open(t, s), value); failure == nil || !strings.Contains(failure.Error, "write {x:code}") {
			t.Errorf("%s%q: %v", s.Line, s.Args, failure)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("a value was run")
	}
	for _, c := range []struct{ line, x, want string }{
		{`bash -c 'echo {x}'`, "Ångström/a-1.5e+3,b=c", "Ångström/a-1.5e+3,b=c"},
		{`bash -c 'echo {x:name}'`, "a b/c", "c"},
		{`bash -c 'echo {x:code}'`, "a; echo b", "a\nb"},
		{`eval echo {x:name:code}`, "dir/$((1 + 1))", "2"},
		{`sh -c 'echo "$1"' sh {x}`, value, value},
		{"sh -s {x} <<'EOF'\necho \"$1\"\nEOF", value, value},
		{`echo {x} | sh -c cat`, value, value},
		{`echo eval ssh a {x}`, value, "eval ssh a " + value},
		{`echo 'echo "$2"' > s.sh; sh s.sh -c {x}`, value, value},
	} {
		if got, failure := run(open(t, Spec{Line: c.line, Pipefail: true}), c.x); got != c.want {
			t.Errorf("%s gave %q, %v; want %q", c.line, got, failure, c.want)
		}
	}
}

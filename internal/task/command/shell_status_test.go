package command

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// outcome runs a line, and returns its stdout or the start of its failure.
func outcome(t *testing.T, s Spec, x string) string {
	t.Helper()
	got, failure := run(open(t, s), x)
	if failure != nil {
		return failure.Error[:strings.IndexAny(failure.Error+";", ";,")]
	}
	return got
}

func exited(status int) string { return fmt.Sprint("exit status ", status) }

// expectOutcomes runs each line as a command, and as a line of a commands file.
func expectOutcomes(t *testing.T, lines map[string]string) {
	t.Helper()
	for line, want := range lines {
		if got := outcome(t, Spec{Line: line, Pipefail: true}, "v"); got != want {
			t.Errorf("%s\ngave %q, want %q", line, got, want)
		}
		line = strings.ReplaceAll(line, "{x}", "v")
		if got := outcome(t, Spec{FromParam: true, Params: []string{lineParam}, Pipefail: true}, line); got != want {
			t.Errorf("%s\nfrom a file gave %q, want %q", line, got, want)
		}
	}
}

var pipelines = map[string]string{
	`sh -c 'echo step 1; exit 3' | tail -1`:         exited(3),
	`echo {x} | (cat; exit 4) | cat`:                exited(4),
	`(exit 3) | (exit 5)`:                           exited(5),
	`sh -c 'kill -SEGV $$' |& cat`:                  exited(139),
	`(exit 3) | cat > f && echo went on`:            exited(3),
	`v=$( (exit 3) | cat) && echo went on`:          exited(3),
	"v=`false | cat` && echo went on":               exited(1),
	`f() { (exit 3) | cat; }; f`:                    exited(3),
	`time (exit 3) | cat # why`:                     exited(3),
	"(cat; exit 3) <<EOF | cat\n{x}\nEOF":           exited(3),
	`(yes; exit 3) | head -1`:                       exited(3),
	`yes {x} | head -1`:                             "v",
	`yes | cat | head -1 && echo {x}`:               "y\nv",
	`echo "$(yes {x} | head -1)"`:                   "v",
	`false | cat || echo caught`:                    "caught",
	`! false | cat && echo negated`:                 "negated",
	`if yes | grep -q y; then echo found; fi`:       "found",
	`{ grep a /dev/null || true; } | wc -l | xargs`: "0",
	`false | true; echo ${PIPESTATUS[0]}`:           "1",
	`set +o pipefail; false | echo {x}`:             "v",
	`set -u; >f echo {x}|cat;cat f`:                 "v",
	`case {x} in a|v) echo a|tr a b;; esac`:         "b",
}

func TestFailureInAPipelineFailsTheTask(t *testing.T) {
	expectOutcomes(t, pipelines)
	const line = `sh -c 'echo step 1; exit 3' | tail -1`
	if _, failure := run(open(t, Spec{Line: line, Pipefail: true}), ""); failure == nil || !strings.Contains(failure.Error, "pipefail") {
		t.Errorf("the failure does not name the setting: %v", failure)
	}
	if got := outcome(t, Spec{Line: line}, ""); got != "step 1" {
		t.Errorf("without pipefail: %q", got)
	}
}

var severalLines = map[string]string{
	"cd -P runs\necho finished {x}\n":                      exited(1),
	"cd -P runs && echo {x}\necho finished\n":              exited(1),
	"env false\nenv true":                                  exited(1),
	"(exit 3) && env true\nenv true":                       exited(3),
	"(exit 3) | cat\necho finished":                        exited(3),
	"for i in 1 2; do\n  (exit 3)\n  echo $i\ndone":        exited(3),
	"v=$(exit 3)\necho finished":                           exited(3),
	"cat <<EOF && (exit 3) && true\n{x}\nEOF\necho end":    exited(3),
	"set +e\ncd absent && true\nfalse | cat\necho {x}":     "v",
	"[ -e f ] && rm f\ngrep -q a /dev/null && :\necho {x}": "v",
	"false || echo caught\n! true\necho {x}":               "caught\nv",
	"yes | head -1\necho {x}":                              "y\nv",
	"v=$(false; echo {x})\necho $v":                        "v",
	"false; echo \\\n{x}\n":                                "v",
	"# why\necho {x} # because\n":                          "v",
}

func TestCommandStopsAtTheFirstLineThatFails(t *testing.T) {
	expectOutcomes(t, severalLines)
	if _, failure := run(open(t, Spec{Line: "false\ntrue"}), ""); failure == nil || !strings.Contains(failure.Error, "set +e") {
		t.Errorf("the failure does not name the setting: %v", failure)
	}
}

// Each job that prints outlasts linger.
var backgroundJobs = map[string]string{
	`(sleep 0.3; echo one) &`:                                "one",
	`sleep 0.3 && echo {x} | cat & # why`:                    "v",
	`for i in 1 1; do (sleep 0.3; echo $i) & done`:           "1\n1",
	`cd . && ( (sleep 0.3; echo {x}) & )`:                    "v",
	`echo a | while read v; do (sleep 0.3; echo $v) & done`:  "a",
	"(sleep 0.3; cat) <<EOF &\n{x}\nEOF":                     "v",
	"( (cat; exit 3) <<EOF &)\n{x}\nEOF":                     exited(3),
	`if true; then (exit 3) & fi; # why`:                     exited(3),
	`(exit 3) &`:                                             exited(3),
	`(exit 3) & env true &`:                                  exited(3),
	"(exit 3) | cat &\nenv true &\n":                         exited(3),
	`(exit 3) & wait; echo {x} &`:                            "v",
	`sleep 600 & kill $!; echo {x} &`:                        "v",
	`sleep 600 > /dev/null 2>&1 & echo no wait for a server`: "no wait for a server",
}

func TestLineThatEndsInAmpersandIsWaitedFor(t *testing.T) { expectOutcomes(t, backgroundJobs) }

// A line that is left to /bin/sh must mean the same whichever shell that is.
func TestRewrittenLinesMeanTheSameInDashAndBash(t *testing.T) {
	tried := 0
	for _, lines := range []map[string]string{severalLines, backgroundJobs} {
		for line, want := range lines {
			if open(t, Spec{Line: line, Pipefail: true, Env: []string{"PATH=/usr/bin:/bin"}}).plan.args[0].texts[0] != posixShell {
				continue
			}
			tried++
			for _, name := range []string{"dash", "bash"} {
				shell, err := exec.LookPath(name)
				must(t, err)
				c := open(t, Spec{Line: line, Pipefail: true, Env: []string{"PATH=/usr/bin:/bin"}})
				c.plan.args[0] = literal(shell)
				got, failure := run(c, "v")
				if isFailure := strings.HasPrefix(want, "exit status"); isFailure != (failure != nil) || !isFailure && got != want {
					t.Errorf("%s\nin %s gave %q, %v; want %q", line, name, got, failure, want)
				}
			}
		}
	}
	if tried == 0 {
		t.Error("no line is left to sh")
	}
}

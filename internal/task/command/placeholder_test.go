package command

import (
	"flag"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/farmrun/farmrun/internal/value"
)

// Each line prints <, the parameter, and >.
var quotingForms = []string{
	`printf '<%s>' {x}`,
	`printf %s "<{x}>"`,
	`printf %s '<{x}>'`,
	`echo '<'{x}'>' | cat`,
	`/usr/bin/printf '<%s>' {x} | cat`,
	`env printf %s "<{x}>" | cat`,
	`env printf %s '<{x}>' | cat`,
	`env printf %s $'\x3c{x}\x3e'`,
	`env printf %s "$(env printf '<%s>' {x})"`,
	`env printf %s "$(env printf %s "<{x}>")"`,
	`env printf %s "$(env printf %s '<{x}>')"`,
	"env printf %s \"`env printf '<%s>' {x}`\"",
	"env printf %s \"`env printf %s '<{x}>'`\"",
	"env printf %s \"`env printf %s \\\"<{x}>\\\"`\"",
	"v=`env printf %s \"<{x}>\"`; env printf %s \"$v\"",
	"cat <<EOF\n<{x}>\nEOF",
	"cat <<'EOF'\n<{x}>\nEOF\n",
	"cat <<-\\EOF | cat\n\t<{x}>\n\tEOF",
	"env printf %s \"$(cat <<\"EOF\"\n<{x}>\nEOF\n)\"",
	"cat <<EOF\n<${unset_:-{x}}>\nEOF",
	"cat <<EOF\n$(env printf '<%s>' {x})\nEOF",
	`cat <<< '<'{x}'>'`,
	`cat <(printf '<%s>' {x})`,
	`env printf '<%s>' "${unset_:-{x}}"`,
	`v=a{x}; env printf '<%s%s>' "${v#a{x}}" {x}`,
	`v=a; printf '<%s>' "${v/a/{x}}"`,
	`f() { env printf '<%s>' {x}; }; set -- other; IFS=a; f b # {x}`,
	`case {x} in {x}) env printf '<%s>' $unset_{x};; esac`,
}

func TestParameterSurvivesEveryQuotingForm(t *testing.T) {
	for name, text := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		must(t, flag.Set(name, text))
	}
	dir := t.TempDir()
	var commands []*Command
	for _, line := range quotingForms {
		commands = append(commands, open(t, Spec{Line: line, Dir: dir, Pipefail: true}))
	}
	check := func(t interface{ Fatalf(string, ...any) }, text string) {
		for i, c := range commands {
			if got, failure := run(c, text); failure != nil || got != "<"+text+">" {
				t.Fatalf("%s\nwith %q gave %q, %v", quotingForms[i], text, got, failure)
			}
		}
	}
	pieces := []string{"'", `"`, `\`, `\n`, "\n", "\r", "\t", " ", "$(touch made)", "`touch made`", "$HOME", "${_farm_0}", "$1", "*", "?",
		"[a]", "~", "&", ";", "|", "#", "!", "{x}", "{a,b}", "\nEOF\n", "-n", "%s", "é", "\xff", "\x81", "\x88", "\x01", "\x7f"}
	check(t, "")
	check(t, strings.Join(pieces, ""))
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(pieces), rapid.StringN(0, 4, -1)), 0, 8).Draw(t, "parts")
		check(t, strings.ReplaceAll(strings.Join(parts, ""), "\x00", ""))
	})
	if made, _ := filepath.Glob(filepath.Join(dir, "*")); made != nil {
		t.Errorf("a value was run, and made %v", made)
	}
}

func TestLinesMeanWhatTheySay(t *testing.T) {
	seed := strconv.Itoa(int(newTask(t.Context(), nil).Rand().Int32()))
	for _, c := range []struct{ line, x, want string }{
		{`echo {x:name} {x:stem} {x:dir}`, "a b/c.tar.gz", "c.tar.gz c.tar a b"},
		{`echo {x:name} {x:stem} {x:dir}`, "a/.b/", ".b .b a"},
		{`echo {_replicate} {_seed} {ref:stem} {_id}`, "", "3 " + seed + " genome ab000000-0000-0000-0000-000000000000"},
		{`echo "$FARM_TASK_PARAMS" $FARM_TASK_SEED $FARM_TASK_ATTEMPT $FARM_TASK_RANK $FARM_TASK_SLOT ${FARM_TASK_ID%%-*}`, `"`, `{"x":"\""} ` + seed + ` 2 5 1 ab000000`},
		{`x=mine; echo ${x} {x} | awk '{print $1, $2}'`, "v", "mine v"},
		{`echo \{x} '{''x}' '\{x}' "\{x}" "\\{x}" {{x}}`, "v", `{x} {x} \v \v \v {v}`},
		{"cat <<'EOF'\n$HOME `a` \\{x} \\\n${b}\nEOF", "v", "$HOME `a` \\v \\\n${b}"},
		{"cat <<A; cat <<'B'\n\\{x}\nA\n$1{x}\nB", "v", "\\v\n$1v"},
		{`echo $((10 - {x})) $(( $(echo {x:name}a | wc -c) ))`, "-3", "13 4"},
		{`echo {a,b}{x} {1..2}; [[ {x} -gt 1 ]] && echo $#`, "2", "a2 b2 1 2\n0"},
		{`set -o pipefail; false | true; echo $?`, "", "1"},
		{`cat; printf 'a\n\n'`, "", "a\n"},
		{"echo {x}\necho {x}{x}{x}{x}{x}{x}{x}{x}{x}{x} &>/dev/stdout", "v", "v\nvvvvvvvvvv"},
	} {
		got, failure := run(open(t, Spec{Line: c.line, Shared: map[string]string{"ref": "/data/genome.fa"}}), c.x)
		if failure != nil || got != c.want {
			t.Errorf("%s\ngave %q, %v; want %q", c.line, got, failure, c.want)
		}
	}
}

func TestNumberArrivesAsTyped(t *testing.T) {
	params := value.AppendSpelled(value.AppendList(nil, 1), value.AppendFloat(nil, 1.1), "1.10")
	result, failure := open(t, Spec{Args: []string{"echo", "--v={x}", "$HOME"}}).Run(newTask(t.Context(), nil), params, nil)
	if got := value.Value(result).String(); failure != nil || got != `["--v=1.10 $HOME"]` {
		t.Fatal(got, failure)
	}
}

func TestUnsafeValuesAreRefused(t *testing.T) {
	const trap = "a[$(touch made)]"
	for _, c := range []struct{ line, x, want string }{
		{`echo {x}`, "a\x00b", "NUL"},
		{`echo {x}`, strings.Repeat("a", maxArgument+1), "too long"},
		{`echo $(({x}))`, "010", "arithmetic"},
		{`(( "{x}" ))`, trap, "arithmetic"},
		{`let n={x}`, trap, "arithmetic"},
		{`echo ${HOME:{x}}`, trap, "arithmetic"},
		{`echo ${a[{x}]}`, trap, "arithmetic"},
		{`a[{x}]=1`, trap, "arithmetic"},
		{`[[ 1 -eq '{x}' ]]`, trap, "arithmetic"},
		{`declare -i n={x}`, trap, "arithmetic"},
	} {
		if _, failure := run(open(t, Spec{Line: c.line}), c.x); failure == nil || !strings.Contains(failure.Error, c.want) {
			t.Errorf("%s: %v", c.line, failure)
		}
	}
	longest := strings.Repeat("a", maxArgument)
	if got, failure := run(open(t, Spec{Line: "echo {x}"}), longest); got != longest {
		t.Errorf("the longest argument: %v", failure)
	}
}

func TestMistakesShowBeforeAnythingRuns(t *testing.T) {
	for line, want := range map[string]string{
		`echo "{size}`:               "not a valid shell line",
		`echo "a`:                    "not a valid shell line",
		`echo {1..{size}}`:           "seq",
		"cat <<'A B'\n{size}\nA B":   "plain end marker",
		`echo {szie}`:                "did you mean {size}?",
		`echo {seed}`:                "did you mean {_seed}?",
		`echo {size:base}`:           "name, stem, dir or flag",
		`echo ${size}`:               "with no $",
		`./absent {size}`:            "missing or not executable",
		`awk '{print}' ${HOME} {} a`: "",
	} {
		var got string
		if c, err := New(Spec{Line: line, Params: []string{"size"}}); err != nil {
			got = err.Error()
		} else {
			got = strings.Join(c.Warnings(), "\n")
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
}

func TestCheapestShellIsChosen(t *testing.T) {
	for line, want := range map[string]string{
		`env "a b" --n={x} '{x}'`: "env", `cd a && env {x} > log 2>&1`: posixShell, `exit 3`: posixShell,
		`source env.sh; env`: "bash", `env $RANDOM`: "bash", `echo {x} > f`: "bash",
	} {
		if got := open(t, Spec{Line: line, Env: []string{"PATH=/usr/bin:/bin"}}).plan.args[0].texts[0]; got != want {
			t.Errorf("%s runs through %s, want %s", line, got, want)
		}
	}
	module := open(t, Spec{Line: "module load {x}", Env: []string{"BASH_FUNC_module%%=() { echo loaded $2; }"}})
	if got, failure := run(module, "gcc"); got != "loaded gcc" {
		t.Errorf("an exported function gave %q, %v", got, failure)
	}
}

func FuzzPlaceholders(f *testing.F) {
	for _, line := range quotingForms {
		f.Add(line)
	}
	for _, lines := range []map[string]string{pipelines, severalLines, backgroundJobs} {
		for line := range lines {
			f.Add(line)
		}
	}
	system := newSystem("/", nil)
	f.Fuzz(func(t *testing.T, line string) {
		scan, _ := newScanner(Spec{Params: []string{"x", "a b"}})
		parsed := scan.scan(line)
		whole := parsed.texts[0]
		for i, ph := range parsed.placeholders {
			whole += ph.typed + parsed.texts[i+1]
		}
		if whole != line {
			t.Fatalf("the pieces make %q", whole)
		}
		p, _, _ := system.planLine(parsed, true)
		if slices.ContainsFunc(p.args, func(t template) bool { return len(t.texts) != len(t.placeholders)+1 }) {
			t.Fatalf("a lopsided plan: %v", p)
		}
		if d, err := parseLine(parsed); err == nil { // neither may panic
			d.strayBrace()
			d.variables()
		}
	})
}

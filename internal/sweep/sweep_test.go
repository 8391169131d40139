package sweep

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/value"
)

// try makes a sweep in a folder with these files, given as a name and then its content.
func try(t testing.TB, text string, files ...string) (*Sweep, error) {
	t.Helper()
	dir := t.TempDir()
	files = append(files, "c.yaml", text)
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.Load(filepath.Join(dir, "c.yaml"), config.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	s, err := New(cfg)
	if err == nil {
		t.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

func open(t testing.TB, text string, files ...string) *Sweep {
	t.Helper()
	s, err := try(t, text, files...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// task shows the task at a position, and checks that Locate finds it there.
func task(t testing.TB, s *Sweep, c *Cursor, position int64) string {
	t.Helper()
	values, replicate, err := c.At(position)
	if err != nil {
		t.Fatal(err)
	}
	if found, ok := s.Locate(values, replicate); !ok || found != position {
		t.Fatalf("Locate(%v, %d) = %d, %v; want %d", values, replicate, found, ok, position)
	}
	text := fmt.Sprint(values)
	text = text[1 : len(text)-1]
	if replicate > 0 {
		text += fmt.Sprint("#", replicate)
	}
	return text
}

func tasks(t testing.TB, s *Sweep) string {
	t.Helper()
	var out []string
	for c, i := s.Cursor(), int64(0); i < s.Len(); i++ {
		out = append(out, task(t, s, c, i))
	}
	return strings.Join(out, ", ")
}

func expect(t testing.TB, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestProductVariesTheLastFastestAndNumbersEqualPoints(t *testing.T) {
	expect(t, tasks(t, open(t, "params: {a: [1, 2, 1], c: 1.10, b: [x, y]}")), "1 1.10 x, 1 1.10 y, 2 1.10 x, 2 1.10 y, 1 1.10 x#1, 1 1.10 y#1")
	expect(t, tasks(t, open(t, "params: {a: [1, 2, 1]}\nrepeat: 2")), "1, 1#1, 2, 2#1, 1#2, 1#3")
	expect(t, open(t, "").Len(), 1)
	empty := open(t, "params: {a: {range: [1, 1e18]}, b: {range: [1, 1e18]}, c: []}")
	expect(t, []any{empty.Len(), len(empty.Notices())}, []any{0, 1})
}

func TestTypesAreGuessedOverAllValues(t *testing.T) {
	s := open(t, `params: {a: [1, 2.5], b: [007, 100], c: [1, [2]], d: [1, null], e: {range: [1, 1e3]}, f: [1.1, 1.10], g: 1, h: [1, x]}
types: {f: text, h: json}
assume: {b: 100, g: 0.5}`)
	expect(t, s.Columns(), "[{a float} {b text} {c json} {d int} {e int} {f text} {g float} {h json}]")
	expect(t, s.Assume()["b"].Kind(), value.KindText)
}

func TestCursorAndLocateAgreeWithCounting(t *testing.T) {
	expect(t, flag.Set("rapid.seed", "1"), nil)
	rapid.Check(t, func(r *rapid.T) {
		text := fmt.Sprintf("repeat: %d\nsamples: %d\ntable: t.csv\nparams:\n  d: {randint: [1, 2]}\n", rapid.IntRange(1, 3).Draw(r, "repeat"), rapid.IntRange(1, 3).Draw(r, "samples"))
		few := rapid.SliceOfN(rapid.SampledFrom([]string{"1", "2", "3"}), 1, 4)
		for i := range rapid.IntRange(0, 2).Draw(r, "lists") {
			text += fmt.Sprintf("  p%d: [%s]\n", i, strings.Join(few.Draw(r, "list"), ", "))
		}
		s := open(t, text, "t.csv", "t\n"+strings.Join(few.Draw(r, "rows"), "\n"))
		all, counts := strings.Split(tasks(t, s), ", "), map[string]int64{}
		for c, i := s.Cursor(), int64(0); i < s.Len(); i++ {
			values, replicate, _ := c.At(i)
			if want := counts[fmt.Sprint(values)]; replicate != want {
				r.Fatalf("position %d has replicate %d, not %d", i, replicate, want)
			}
			counts[fmt.Sprint(values)]++
		}
		c := s.Cursor()
		for _, i := range rapid.SliceOfN(rapid.Int64Range(0, s.Len()-1), 5, 5).Draw(r, "positions") {
			values, _, _ := c.At(i)
			if _, ok := s.Locate(values, counts[fmt.Sprint(values)]); ok || task(t, s, c, i) != all[i] {
				r.Fatalf("position %d differs after a jump, or has a replicate too many", i)
			}
		}
	})
}

func TestHugeSweepsAreNeverWalked(t *testing.T) {
	s := open(t, "params: {i: {range: [1, 1e6]}, x: {range: [100, 0, -0.0001]}, y: {logspace: [1, 1e10, 100001]}}")
	expect(t, task(t, s, s.Cursor(), s.Len()-10001), "1000000 0 1000000000")
	expect(t, task(t, s, s.Cursor(), 3*100001+10000), "1 99.9997 10")
	values, _, _ := s.Cursor().At(5)
	values[1] = value.AppendFloat(nil, 0.00005)
	_, ok := s.Locate(values, 0)
	expect(t, ok, false)
}

func TestFilesGiveTasks(t *testing.T) {
	expect(t, tasks(t, open(t, "params: {id: {lines: ids}}", "ids", "\ufeff007\r\n\r\n 1.10 \r\n007")), "007, 1.10, 007#1")
	expect(t, tasks(t, open(t, "commands: run", "run", "#!/bin/sh\r\necho a # b\r\n\r\necho \\\r\n  c\r\n")), "echo a # b, echo   c")
	files := []string{"d/b.fa", "", "d/a/z.fa", "", "d/._b.fa", "", "d/x.fa/keep", "", "d/a.fa", ""}
	expect(t, tasks(t, open(t, `params: {f: {glob: "./d/**/*.fa"}}`, files...)), "d/a.fa, d/a/z.fa, d/b.fa")
	expect(t, tasks(t, open(t, `params: {f: {glob: "d/*/"}}`, files...)), "d/a, d/x.fa")
	expect(t, tasks(t, open(t, "table: t\nparams: {k: [1, 2]}", "t", "a;b\n1,50;x\n")), "1.50 x 1, 1.50 x 2")
}

func TestAnotherFarmsDirectiveIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		"#DISBATCH PREFIX cd a ;":     "before each line",
		"#DISBATCH suffix &> log":     "after each line",
		"#DISBATCH BARRIER":           "second campaign",
		"#DISBATCH REPEAT 9 ./sim":    "range",
		"#DISBATCH PERENGINE START a": "job script",
		"#SWARM -t 4":                 "cpus",
	} {
		_, err := try(t, "commands: run", "run", "echo a\r\n"+line+"\r\necho b\r\n")
		for _, part := range []string{"run:2: ", want, "a space after the #"} {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%s: %v, want %q", line, err, part)
			}
		}
	}
	comments := "#SBATCH -n 4\n#PBS -l a\n# DISBATCH BARRIER\n#swarm -f run\n#DISBATCH\n#\necho a\n"
	expect(t, tasks(t, open(t, "commands: run", "run", comments)), "echo a")
}

func bigTable(rows int) string {
	var text strings.Builder
	text.WriteString("id,x,name\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,%d.50,case-%[1]d\n", i%(rows-1), i%1000)
	}
	return text.String()
}

func TestEditingATableDuringARunChangesNoTask(t *testing.T) {
	s := open(t, "table: t.csv", "t.csv", bigTable(30_001))
	expect(t, os.WriteFile(s.cfg.Table.Path, []byte("id\n1\n"), 0o600), nil)
	all, c := strings.Split(tasks(t, s), ", "), s.Cursor()
	expect(t, all[29_999:], "[29999 999.50 case-29999 0 0.50 case-0#1]")
	for _, i := range []int64{20_017, 3, 20_016, 20_020, 30_000, 0} {
		expect(t, task(t, s, c, i), all[i])
	}
}

func TestImpossibleSweepsNameTheirPlace(t *testing.T) {
	files := []string{"t.csv", "a,b\n1.1,x\n2,y\n1.10,z\n", "blank", "\n \n", "d/x", ""}
	for text, want := range map[string]string{
		"params:\n  v:\n    - 1.1\n    - 1.10":                  `c.yaml:4: parameter "v" has one number spelled in two ways, 1.1 and 1.10`,
		"table: t.csv":                                          `t.csv:4: parameter "a" has one number spelled in two ways, 1.1 (line 2) and 1.10`,
		"table: t.csv\ntypes: {a: text}\nparams: {b: 1}":        `c.yaml:3: parameter "b" is also given by`,
		"table: t.cvs":                                          `did you mean "t.csv"?`,
		"params: {a: {range: [1, 1e10]}, b: {range: [1, 1e9]}}": "limit of 2^62",
		"params: {a: {linspace: [1, 1.000000000001, 1e6]}}":     "too close together",
		"params: {a: {glob: '*.fa'}}":                           `nothing matches "*.fa"`,
		"params: {a: {glob: 'd*'}}":                             "matches only folders",
		"params: {a: {lines: blank}}":                           "has no line that gives a task",
		"params: {a: {range: [0, 1, 0.5]}}\ntypes: {a: int}":    `"0.5" is not a whole number`,
		"params: {size: 1}\nassume: {sise: 1}":                  `c.yaml:2: assume names "sise", which is not a parameter; did you mean "size"?`,
	} {
		if _, err := try(t, text, files...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestCheckFindsTheValueThatAFieldCannotHold(t *testing.T) {
	small := func(_ int, v value.Value) error {
		if n, ok := v.Int(); !ok || n > 1e6 {
			return errors.New("does not fit")
		}
		return nil
	}
	for text, want := range map[string]string{
		"params:\n  a:\n    - 1\n    - x":                   "c.yaml:3",
		"table: t.csv":                                      "t.csv:4",
		"params: {a: {range: [0, 1e5, 0.5]}}":               "c.yaml:1",
		"params: {a: {range: [0, 1e7]}}":                    "c.yaml:1",
		"samples: 1\nparams: {a: {uniform: [0, 9]}}":        "c.yaml:2",
		"samples: 1\nparams: {a: {choice: [1, 2, 3, 0.5]}}": "c.yaml:2",
	} {
		err := open(t, text, "t.csv", "a\n1\n2\n2.5\n").Check(small)
		expect(t, filepath.Base(fmt.Sprint(err)), want+": does not fit")
	}
	expect(t, open(t, "params: {a: {linspace: [0, 1e6, 100001]}}").Check(small), nil)
}

func TestFingerprintFollowsTheTasks(t *testing.T) {
	const drawn = "samples: 2\nparams: {a: {uniform: [0, 1]}}\n"
	seen := map[string]string{}
	for _, text := range []string{
		"params: {a: [1, 2]}", "params: {a: [2, 1]}", "params: {b: [1, 2]}", "params: {a: [1, 2]}\nrepeat: 2", "params: {a: {lines: x}}", "params: {a: {lines: y}}",
		"params: {a: {range: [1, 1e6]}}", "params: {a: {range: [0, 999999]}}", drawn, drawn + "seed: 1", drawn + "sampling: lhs",
	} {
		fingerprint := open(t, text, "x", "1", "y", "2").Fingerprint()
		expect(t, seen[fingerprint], "")
		seen[fingerprint] = text
	}
	expect(t, seen[open(t, "seed: 5\nparams: {a: {range: [1, 2]}}").Fingerprint()], "params: {a: [1, 2]}")
}

func TestDriverTakesOnlyConstants(t *testing.T) {
	v, err := open(t, "params: {n: 3, box: {value: [1, 2]}}").Constants()
	expect(t, []any{v, err}, `[{"box":[1,2],"n":3} <nil>]`)
	_, err = open(t, "params:\n  n: [1, 2]").Constants()
	if err == nil || !strings.Contains(err.Error(), `c.yaml:2: parameter "n" is not a constant`) {
		t.Errorf("got %v", err)
	}
}

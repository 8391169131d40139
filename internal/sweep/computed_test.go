package sweep

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/farmrun/farmrun/internal/value"
)

func TestInlineZippedComputedAndFilteredSweeps(t *testing.T) {
	for text, want := range map[string]string{
		"table: [{m: a, lr: 0.10}, {m: b, depth: 3}]":                                             "a 0.10 , b  3",
		"params: {a: [1, 2], k: [x, y], b: {range: [3, 4]}}\nzip: [[b, a]]":                       "1 x 3, 1 y 3, 2 x 4, 2 y 4",
		"params: {a: [1, 1, 1], b: [x, y, x]}\nzip: [a, b]":                                       "1 x, 1 y, 1 x#1",
		"table: [{a: 1, b: 2}, {a: 3, b: 4}]\nparams: {c: [5, 6]}\nzip: [[c, b]]":                 "1 2 5, 3 4 6",
		"params: {c: {expr: b * 2}, b: {expr: 1 / T}, T: [1, 4]}":                                 "2 1 1, 0.5 0.25 4",
		"params: {T: [0, 2], b: {expr: 1 / T}}\nwhere: T != 0 and b < 1":                          "2 0.5",
		"params: {n: [1, 2], s: {expr: \"n > 1 ? 'many' : n\"}}":                                  "1 1, 2 many",
		"params: {n: [1.0, 2.50], s: {expr: \"'n' + string(n)\"}}":                                "1.0 n1, 2.50 n2.5",
		"params: {a: [1, 2, 3], b: [1, 2, 3]}\nwhere: a < b\nrepeat: 2":                           "1 2, 1 2#1, 1 3, 1 3#1, 2 3, 2 3#1",
		"params: {a: [], b: {expr: 1 / a}}\nwhere: b > 0":                                         "",
		"params: {a: [1, 2], b: {expr: a / 1}, c: {expr: 'b % 2'}}\ntypes: {b: int}\nwhere: true": "1 1 1, 2 2 0",
	} {
		expect(t, tasks(t, open(t, text)), want)
	}
	s := open(t, "params: {n: [1, 2], i: {expr: n * 2}, f: {expr: n / 1}, s: {expr: \"n > 1 ? 'a' : n\"}, b: {expr: n > 1}}")
	expect(t, s.Columns(), "[{n int} {i int} {f float} {s text} {b bool}]")
	v, err := open(t, "params: {n: 3, m: {expr: n + 1}}").Constants()
	expect(t, []any{v, err}, `[{"m":4,"n":3} <nil>]`)
}

// A task that where keeps has the replicate number, and so the identity, that it has without where.
func TestWhereKeepsTasksAsTheyWere(t *testing.T) {
	expect(t, flag.Set("rapid.seed", "1"), nil)
	rapid.Check(t, func(r *rapid.T) {
		text := fmt.Sprintf("repeat: %d\nparams:\n", rapid.IntRange(1, 2).Draw(r, "repeat"))
		read := rapid.SliceOfN(rapid.Bool(), 4, 4).Draw(r, "read")
		sum := "0"
		for i := range read {
			text += fmt.Sprintf("  p%d: [%s]\n", i, strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"0", "1", "2", "4"}), 1, 5).Draw(r, "list"), ", "))
			if read[i] {
				sum += fmt.Sprintf(" + p%d", i)
			}
		}
		all := open(t, text)
		kept, err := try(t, text+"where: ("+sum+") % 3 != 1")
		var want []string
		for c, position := all.Cursor(), int64(0); position < all.Len(); position++ {
			values, replicate, _ := c.At(position)
			total := 0
			for i, v := range values {
				if read[i] {
					total += int(v.Float())
				}
			}
			if total%3 != 1 {
				want = append(want, task(t, all, c, position))
			} else if err == nil {
				_, found := kept.Locate(values, replicate)
				expect(t, found, false)
			}
		}
		if err != nil {
			expect(t, []any{want, strings.Contains(err.Error(), "holds for no point")}, "[[] true]")
			return
		}
		expect(t, tasks(t, kept), strings.Join(want, ", "))
	})
}

func TestExpressionsGoThroughOnlyWhatTheyRead(t *testing.T) {
	s := open(t, "params: {a: [1, 2, 3], i: {range: [1, 1e12]}, b: [1, 2, 3], c: {expr: a * b}}\nwhere: a < b")
	expect(t, s.Len(), int64(3e12))
	expect(t, task(t, s, s.Cursor(), 2e12-1), "1 1000000000000 3 3")
	expect(t, task(t, s, s.Cursor(), 2e12), "2 1 3 6")
}

func TestMistakesInSweepsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"params:\n  T: [1, 0]\n  b: {expr: 1 / T}\n  c: {expr: b}\nwhere: c > 0": `c.yaml:3: parameter "b", with T = 0: 1 / 0 has no finite value`,
		"params:\n  a: {expr: b}\n  b: {expr: a}":                                `c.yaml:2: parameter "a" is computed from itself`,
		"params: {size: 1}\nwhere: sise > 0":                                     `c.yaml:2: where: "sise" is not a parameter; did you mean "size"?`,
		"params: {n: 1}\nwhere: n":                                               "c.yaml:2: where, with n = 1: this gives",
		"params: {n: 1}\nwhere: n > 1":                                           "c.yaml:2: where holds for no point",
		"params: {n: {range: [0, 1e7]}}\nwhere: n > 1":                           "c.yaml:2: where must go through 10,000,001 combinations",
		"params: {n: {range: [0, 1e7]}, m: {expr: n}}":                           "more than the limit of 10,000,000",
		"params: {n: 1, m: {expr: n / 2}}\ntypes: {m: int}":                      `with n = 1: "0.5" is not a whole number`,
		"params: {a: [1, 2], b: [1]}\nzip: [[a, b]]":                             `c.yaml:2: zip pairs "a", which has 2 values, with "b", which has 1 value`,
		"params: {mesh: 1, b: 1}\nzip: [[mseh, b]]":                              `did you mean "mesh"?`,
		"params: {a: 1, b: {expr: a}}\nzip: [[a, b]]":                            "take it out of zip",
		"table:\n- {a: 1}\n- {_b: 2}":                                            `c.yaml:3: the column name "_b"`,
		"table:\n- {a: 1}\n- {a: x}\ntypes: {a: int}":                            `c.yaml:3: column "a"`,
	} {
		if _, err := try(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestCheckSeesTheValuesThatTasksGet(t *testing.T) {
	small := func(_ int, v value.Value) error {
		if v.Float() > 10 {
			return errors.New("does not fit")
		}
		return nil
	}
	for text, want := range map[string]string{
		"params: {a: [1, 20], b: [1, 2], c: {expr: a}}\nwhere: a * b < 9": "<nil>",
		"table:\n- {a: 30}\n- {a: 20}\nwhere: a < 25":                     "c.yaml:3: does not fit",
		"params:\n  a: [1, 4]\n  b: {expr: a * a}":                        "c.yaml:3: does not fit",
		"params:\n  a: [1, 2]\n  b: [1, 20]\nzip: [a, b]":                 "c.yaml:3: does not fit",
	} {
		expect(t, filepath.Base(fmt.Sprint(open(t, text).Check(small))), want)
	}
}

func TestFingerprintFollowsZipsAndExpressions(t *testing.T) {
	seen := map[string]string{}
	for _, rest := range []string{"}", "}\nzip: [a, b]", "}\nwhere: a > 1", "}\nwhere: b > 1", "}\nwhere: a < 2", ", c: {expr: a}}", ", c: {expr: b}}"} {
		fingerprint := open(t, "params: {a: [1, 2], b: [1, 2]"+rest).Fingerprint()
		expect(t, seen[fingerprint], "")
		seen[fingerprint] = rest
	}
}

// A resumed campaign whose fingerprint has changed must look for each of its rows anew.
func TestFingerprintOfAPlainSweepNeverChanges(t *testing.T) {
	s := open(t, allDraws+"samples: 3\nrepeat: 2\ntable: t.csv\nassume: {a: 1}", "t.csv", "a,b\n1,x\n2,y\n")
	expect(t, s.Fingerprint(), "1:8d220f7fc3f0e9095bc484a383f2a0ae")
	s = open(t, "params: {i: {range: [1, 1e6]}, x: {logspace: [1, 10, 3]}, m: [a, b], id: {lines: ids}}", "ids", "a\nb\n")
	expect(t, s.Fingerprint(), "1:a1036a2b67501715a5bbea611617e1de")
}

func BenchmarkWhere(b *testing.B) {
	for b.Loop() {
		open(b, "params: {n: {range: [1, 1000]}, dt: {linspace: [0.001, 1, 1000]}}\nwhere: dt * n < 10 and n != 5")
	}
}

package expression

import (
	"fmt"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/value"
)

const params = `{"n": 7, "T": 2.5, "model": "b-12", "on": true, "none": null, "box": [1, 2.5], "opt": {"lr": 0.1},
	"cell type": "x", "max-depth": 3, "len": 4, "bad": NaN, "big": 9223372036854775807}`

func evaluate(source string) (string, error) {
	row, _, err := value.ParseJSON(nil, []byte(params), true)
	if err != nil {
		panic(err)
	}
	var columns []value.Column
	var values []value.Value
	for name, v := range value.Value(row).Entries() {
		columns, values = append(columns, value.Column{Name: string(name), Type: v.Type()}), append(values, v)
	}
	e, err := Compile(source, columns)
	if err != nil {
		return "", err
	}
	v, err := e.Evaluator(func(column int) (value.Value, error) { return values[column], nil }).Evaluate()
	if err != nil {
		return "", err
	}
	if _, rest, err := value.Next(v); err != nil || len(rest) > 0 {
		panic(fmt.Sprintf("%q gives a malformed value: %v", source, err))
	}
	return string(v.AppendTaskJSON(nil, v.Type())), nil
}

// Tasks' identities depend on these values, so none may ever change.
var results = map[string]string{
	"1 / T": "0.4", "n / 2": "3.5", "n * 2 - 1": "13", "n * T": "17.5", "-n % 3": "2", "T % 1": "0.5", "-2 ** 2": "-4",
	"2 ** n": "128", "2 ^ -2": "0.25", "10 ** -3": "0.001", "T ** 1.5": "3.952847075210474", "(-1) ** big": "-1", "-0.0 * T": "0.0",
	"0.1 * 3": "0.30000000000000004", "round(0.1 * 3, 9)": "0.3", "0.1 * 10 - 1": "0.0", "big - 1 + 1": "9223372036854775807",
	"[floor(-T), ceil(T), round(T), int(-T), abs(-n), min(n, T), max(n, T, 3)]": "[-3,3,2,-2,7,2.5,7]",
	"[sqrt(2), exp(1), log(10), log2(8), log10(1000)]":                          "[1.4142135623730951,2.718281828459045,2.302585092994046,3.0,3.0]",
	"[sin(pi), cos(pi), tan(1)]":                                                "[1.2246467991473532e-16,-1.0,1.5574077246549023]",
	"model + '_' + string(T)":                                                   `"b-12_2.5"`,
	"int(split(model, '-')[-1]) + float('1e1')":                                 "22.0",
	"upper(trimSuffix(model, '-12')) + model[1:3] + 'a//b'":                     `"B-1a//b"`,
	"n * T < 20 and model != 'b'":                                               "true",
	"1 < n <= 7 and not on or n not in [7.0]":                                   "false",
	"model matches '^b' && model contains '-' && model endsWith '2'":            "true",
	"none != null and none > 1":                                                 "false",
	"[bad < 1, bad >= 1, bad == bad, bad * 2 > 0]":                              "[false,false,false,false]",
	"(none ?? 2) + (opt.depth ?? 1) + box[1] + opt['lr']":                       "5.6",
	"on ? {a: n} : null":                                                        `{"a":7}`,
	"if n > 9 { 1 / 0 } else { len(box) + len }":                                "6",
	`$env["cell type"] + string($env["max-depth"])`:                             `"x3"`,
}

func TestResultsNeverChange(t *testing.T) {
	for source, want := range results {
		if got, err := evaluate(source); err != nil || got != want {
			t.Errorf("%s = %s, %v; want %s", source, got, err, want)
		}
	}
}

var mistakes = map[string]string{
	"1 +": "at character", "n = 1": "==", "1 if on else 2": "CONDITION ? A : B", "n // 2": "floor(a / b)", "on AND on": "small letters",
	"n in (1, 2)": "square brackets", "{n} + 1": "without braces", "model == ‘b’": "plain quotes",
	"modelz": `did you mean "model"`, "model == quadratic": "in quotes", "max-depth": `$env["max-depth"]`, "None": "write null",
	"model == 1": "never equals", "n in ['7']": "never equals", "sqrt()": "at least 1", "len(1, 2)": "at most 1", "math.sqrt(2)": "plain name",
	"1 / (n - 7)": "1 / 0 has no finite value", "n % 0": "no finite value", "log(0)": "no finite value", "(-8) ** 0.5": "no finite value",
	"exp(710)": "no finite value", "10.0 ** 1e308": "no finite value", "sin(1e10)": "no finite value", "int(bad)": "outside",
	"big + 1": "64 bits", "-big - 2": "64 bits", "big * 2": "64 bits", "2 ** 63": "64 bits", "abs(-big - 1)": "64 bits",
	"none > 1": "??", "model + n": "is text", "not n < 3": "( )", "n and on": "not true or false", "box[2]": "no item 2",
	"box[0.5]": "no item", "model[0]": "no list or map", "float(model)": "does not spell", "model matches '('": "missing closing",

	// What could run long, differ between runs, or reach beyond the parameters.
	"now()": "no function", "map(box, # * 2)": "no function", "repeat('a', big)": "no function", "1..big": "no ranges",
	"let a = 1; a": "one formula", "$env": "not a parameter", "$env.Evaluate": "not a parameter", "$env[model]": "not a parameter",
	"model matches model":                                           "written out",
	strings.Repeat("1+", 600) + "1":                                 "limit of 1,000",
	strings.Repeat("(0 < ", 60) + "n" + strings.Repeat(" < 9)", 60): "limit of 1,000",
	"'" + strings.Repeat("a", 1<<20) + "' + 'a'":                    "limit of 1 MiB",
}

func TestMistakesSayWhatToDo(t *testing.T) {
	for source, want := range mistakes {
		if got, err := evaluate(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s = %.80s, %v; want %s", source, got, err, want)
		}
	}
}

func FuzzEvaluate(f *testing.F) {
	for _, cases := range []map[string]string{results, mistakes} {
		for source := range cases {
			f.Add(source[:min(len(source), 200)])
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		first, _ := evaluate(source)
		if second, _ := evaluate(source); second != first {
			t.Errorf("%s gives %s, and then %s", source, first, second)
		}
	})
}

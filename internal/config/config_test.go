package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

func load(t *testing.T, text string, o Overrides) (*Config, error) {
	t.Helper()
	return loadAt(t, filepath.Join(t.TempDir(), "c.yaml"), text, o)
}

func loadAt(t *testing.T, path, text string, o Overrides) (*Config, error) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, o)
}

func mustLoad(t *testing.T, text string, o Overrides) *Config {
	t.Helper()
	c, err := load(t, text, o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func params(c *Config) (out []string) {
	for _, p := range c.Params {
		out = append(out, fmt.Sprint(p.Name, " ", p.Kind, " ", p.Values))
	}
	return out
}

func TestDefaults(t *testing.T) {
	c := mustLoad(t, "# nothing\n", Overrides{})
	expect(t, []any{c.Name, c.Store, c.Output, c.Sampling, c.Isolation, c.Retries, c.Slots, c.CPUs, c.Repeat, c.Queue, c.Spool, c.MaxOutput},
		[]any{"c", "sqlite:" + c.Dir + "/c.db", "text", "random", "process", 2, 1, 1, int64(1), int64(0), int64(1 << 30), int64(16 << 20)})
	named := filepath.Join(c.Dir, "config.yaml")
	expect(t, os.Rename(c.Path, named), nil)
	c, err := Load(named, Overrides{})
	expect(t, []any{c.Name, err}, []any{filepath.Base(c.Dir), nil})
}

func TestParametersKeepCaseOrderAndSpelling(t *testing.T) {
	c := mustLoad(t, `
x-base: &base {h: 0, T: 1}
params:
  t: 1.10
  <<: *base
  T: [010, 1e-5, 1_000, 2024_01, no, 2024-01-02]
  box: {value: {b: 1, A: 2}}
`, Overrides{})
	expect(t, params(c), []string{"t value [1.10]", "h value [0]", "T list [010 1e-5 1_000 2024_01 no 2024-01-02]", `box value [{"A":2,"b":1}]`})
	var types []string
	for _, v := range c.Params[2].Values {
		types = append(types, string(v.Type()))
	}
	expect(t, types, []string{"text", "float", "int", "text", "text", "text"})
	expect(t, c.Place("params.T"), c.Path+":6")
}

func TestPastedAndUnquotedFormsRead(t *testing.T) {
	c := mustLoad(t, "\ufeffcommand: [cat, {file}, {file:stem}, 1.10]\r\nparams:\r\n\u00a0\u00a0file:\u00a0a.txt\r\n", Overrides{})
	expect(t, c.Command.Args, []string{"cat", "{file}", "{file:stem}", "1.10"})
	expect(t, params(c), []string{"file value [a.txt]"})
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "01:30:00": 90 * time.Minute, "48:00:00": 48 * time.Hour, "1.5d": 36 * time.Hour,
		"1-00:00:00": 24 * time.Hour, "2-12": 60 * time.Hour, "10 min": 10 * time.Minute, "250ms": 250 * time.Millisecond,
	} {
		expect(t, mustLoad(t, "walltime: "+text, Overrides{}).Walltime, want)
	}
}

var mistakes = map[string]string{
	"\nrepaet: 2":                           `:2: unknown setting "repaet"; did you mean "repeat"?`,
	"timout:":                               `did you mean "timeout"?`,
	"timeout: 30":                           "write 30s, 30m or 30h",
	"timeout: 10:00":                        "write 10:00:00 or 00:10:00",
	"slots: 2.9":                            "slots must be a whole number",
	"repeat: 0":                             "repeat must be at least 1",
	"output: jsno":                          `did you mean "json"?`,
	"max_output: 1GiB":                      "250 MiB",
	"queue: 1,5GB":                          "must be a size",
	"name: a/b":                             "reads as a path",
	"store: results.db":                     `did you mean "sqlite:results.db"?`,
	"program: .\ncommand: ls":               `:2: "command" cannot be used with "program"`,
	"seed: 1\nseed: 2":                      `:2: "seed" is given twice, first on line 1`,
	"params:\n\ta: 1":                       ":2: not valid YAML: found character that cannot start any token; indent with spaces",
	"seed: 1\nslots: 1\ncommand: {x} y":     ":3: not valid YAML: did not find expected key; put the whole value in single quotes",
	"seed: 1\n---\nseed: 2":                 ":3: a second YAML document",
	"params:\n  - a: 1":                     "params must be a map",
	"params:\n  _a: 1":                      ":2: parameter \"_a\" has a name that starts with _",
	"params:\n  a:\n    linspce: [1, 2, 3]": `:2: parameter "a" has the unknown key "linspce"; did you mean "linspace"?`,
	"params: {a: {range: [9, 1]}}":          "give a negative step",
	"params: {a: {range: [0, 1, 0]}}":       "step cannot be 0",
	"params: {a: {linspace: [0, 1, 0.1]}}":  "for a step, use range",
	"params: {a: {logspace: [-5, 1, 3]}}":   "not exponents",
	"params: {a: {uniform: [0, 1]}}":        "samples: 100",
	"samples: 5":                            `use "repeat"`,
	"types: {a: txt}":                       `did you mean "text"?`,
	"sinks: [{path: a.csv}]":                `with a "type"`,
	"table: []":                             "a list with a map for each row",
	"table: [a.csv, b.csv]":                 "must be a map",
	"table:\n- {a:1}":                       ":2: the key \"a:1\" has no value",
	"table: [{a: 1}]\ntable_format: csv":    `:2: "table_format" is set but there is no "table" file`,
	"zip: [[a], [b]]":                       "two or more parameters",
	"zip:\n- [a, b]\n- [c, a]":              `:3: zip has "a" twice`,
	"params:\n  a: {expr: max(1, b)}":       "an expression with a comma needs the quotes",
	"table_header: 2":                       `there is no "table"`,
	"x-a: &a [*a]":                          "an alias contains itself",
	"x-a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40): "nest deeper",
}

func TestMistakesNameTheirPlaceAndRemedy(t *testing.T) {
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	large := map[string]string{bomb: "aliases expand past the limit", strings.Repeat("#", maxFileSize+1): "limit of 1 MiB"}
	for _, cases := range []map[string]string{mistakes, large} {
		for text, want := range cases {
			if _, err := load(t, text, Overrides{}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "c.yaml:") {
				t.Errorf("%.50q: got %v, want %s", text, err, want)
			}
		}
	}
}

func TestNoPasswordIsEverShown(t *testing.T) {
	for store, want := range map[string]string{
		"postgres://me:hunter2@db:5432/x":              "postgres://me@db:5432/x",
		"postgres://me:a@/?#hunter2@db/x":              "postgres://me@db/x",
		"postgres://db/x?password=hunter2&sslmode=off": "postgres://db/x?sslmode=off",
		"postgres://db/x?sslpassword=hunter2@x&y":      "postgres://db/x",
		"postgres://db:5432/x?user=me@site":            "postgres://db:5432/x?user=me@site",
		`host=db password = 'a\' hunter2' user=me`:     "host=db user=me",
		"password=hunter2://x host=db":                 "host=db",
	} {
		expect(t, RedactStore(store), want)
	}
	const url = "postgres://me:hunter2@db/x"
	c := mustLoad(t, "store: "+url+"\ncommand: PGPASSWORD=hunter2 psql\nsinks: [{type: x, url: "+url+", password: hunter2, args: [--token, hunter2]}]", Overrides{})
	shown := []any{c.Record(), c.Sinks[0].Canonical()}
	for _, text := range []string{"store: x" + url, "store:" + url, url + ": 1", "slots: " + url, "store: [" + url, "store: *hunter2"} {
		_, err := load(t, text, Overrides{})
		shown = append(shown, err.Error())
	}
	for _, set := range []string{url, url + "?a=b", "stor=" + url, "timeout=" + url} {
		_, err := load(t, "", Overrides{Set: []string{set}})
		shown = append(shown, err.Error())
	}
	if all := fmt.Sprint(shown); strings.Contains(all, "hunter2") {
		t.Error(all)
	}
}

func TestMissingFilesAreLeftToCheckFiles(t *testing.T) {
	c := mustLoad(t, "program: .\nshared:\n  mesh: c.yml\n", Overrides{})
	if got := fmt.Sprint(c.CheckFiles()); !strings.Contains(got, `:3: shared "mesh"`) || !strings.Contains(got, `did you mean "c.yaml"?`) {
		t.Error(got)
	}
}

func TestSchemaAgreesWithLoad(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	compiler := jsonschema.NewCompiler()
	expect(t, []error{err, compiler.AddResource("schema.json", document)}, []error{nil, nil})
	schema := compiler.MustCompile("schema.json")
	texts := []string{"naem: x", "x-any: 1", "sinks: [{type: csv, path: x}]", "sinks: [{path: x}]", "types: {a: text}", "types: {a: txt}",
		"params: {a: [1], b: {range: [1, 2]}, c: {value: {x: 1}}, d: {glob: x}}", "params: {a: {range: [1]}}", "params: {a: {rang: [1, 2]}}",
		"timeout: 30", "timeout: 1-00:00:00", "queue: 1.5GB", "queue: much", "command: [a, b]", "command: []", "output: xml", "slots: 2.5", "slots: 0",
		"table: [{a: 1}]", "table: []", "table: [a]", "zip: [[a, b]]", "zip: [a, b]", "zip: [[a]]", "zip: []", "where: a > 1", "params: {a: {expr: b}}"}
	for _, s := range settings() {
		for _, typed := range []string{s.byDefault, s.unsetWord, "[[]]"} {
			if typed != "" && s.key != "command" {
				texts = append(texts, s.key+": "+typed)
			}
		}
	}
	for _, text := range texts {
		var instance any
		expect(t, yaml.Unmarshal([]byte(text), &instance), nil)
		_, refused := load(t, text, Overrides{})
		if invalid := schema.Validate(instance); (invalid == nil) != (refused == nil) {
			t.Errorf("%s: Load says %v, the schema %v", text, refused, invalid)
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/config.md")
	expect(t, err, nil)
	for _, key := range settingNames() {
		if !bytes.Contains(page, []byte("| `"+key+"` |")) {
			t.Errorf("docs/config.md has no row for %s", key)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for text := range mistakes {
		f.Add(text, "repeat=2")
	}
	f.Add("params: {T: [1.10, x], b: {choice: [{a: 1}]}}\nsamples: 1\nsinks: [{type: csv}]\nassume: {T: 1}", "T={range: [1, 2]}")
	path := filepath.Join(f.TempDir(), "c.yaml")
	f.Fuzz(func(t *testing.T, text, set string) {
		c, err := loadAt(t, path, text, Overrides{Set: []string{set}})
		if err != nil {
			if !strings.Contains(err.Error(), "c.yaml") && !strings.Contains(err.Error(), "--set") {
				t.Errorf("the error has no place: %v", err)
			}
			return
		}
		if record := c.Record(); !strings.HasPrefix(record, "name: ") {
			t.Errorf("the record is %q", record)
		}
	})
}

package table

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/value"
)

// show reads a table as "name:type ..." and then each row, with text in quotes.
func show(t *testing.T, content string, o Options) (string, error) {
	t.Helper()
	o.Name = "t.csv"
	if o.Path == "" {
		o.Path = filepath.Join(t.TempDir(), o.Name)
	}
	if err := os.WriteFile(o.Path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	table, err := Open(o)
	if err != nil {
		return "", err
	}
	defer func() { _ = table.Close() }()
	var out []string
	for _, c := range table.Columns {
		out = append(out, fmt.Sprintf("%s:%s", c.Name, c.Type))
	}
	var rows int64
	err = table.Each(func(_ int, cells []value.Value) error {
		rows, out = rows+1, append(out, "|")
		for i, v := range cells {
			if _, rest, err := value.Next(v); err != nil || len(rest) > 0 {
				t.Errorf("cell %x is not one value", []byte(v))
			}
			if c := table.Columns[i]; value.Widen(c.Type, v.Type()) != c.Type && o.Types == nil {
				t.Errorf("column %v holds %v", c, v.Kind())
			}
			if v.Kind().IsNumber() {
				out = append(out, v.String())
			} else {
				out = append(out, string(v.AppendJSON(nil)))
			}
		}
		return nil
	})
	if err == nil && rows != table.Len {
		t.Errorf("%d rows, but Len is %d", rows, table.Len)
	}
	return strings.Join(out, " "), err
}

const clean = `id:text T:float city:text | "007" 1.50 "Zürich" | "100" -2.25 "a b"`

var savedForms = map[string]string{
	"clean":            "id,T,city\n007,1.50,Zürich\n100,-2.25,a b\n",
	"windows":          "\ufeffid,T,city\r\n007,1.50,Zürich\r\n100,-2.25,a b",
	"decimal commas":   "id;T;city\n007;1,50;Zürich\n100;−2,25;a b\n",
	"semicolons":       "id;T;city\n007;1.50;Zürich\n100;-2.25;a b\n",
	"tabs":             "id\tT\tcity\n007\t1,50\tZürich\n100\t-2,25\ta b\n",
	"sep line":         "sep=|\nid|T|city\n007|1.50|Zürich\n100|-2.25|a b\n",
	"spaces":           " id , T , city \n 007 , 1.50\u00a0, \"Zürich\" \n100,  -2.25, a b\n",
	"all quoted":       "\"id\",\"T\",\"city\"\n\"007\",\"1.50\",\"Zürich\"\n\"100\",\"-2.25\",\"a b\"\n",
	"empty rows":       "\n,,\nid,T,city\n\n007,1.50,Zürich\n , ,\n100,-2.25,a b\n,,\n\n",
	"empty columns":    ",id,T,city,,\n,007,1.50,Zürich,,\n,100,-2.25,a b\n",
	"title":            "My cases\nid,T,city\n007,1.50,Zürich\n100,-2.25,a b\n",
	"padded titles":    "Cases,,\nExported,today,\n,,\nid,T,city\n007,1.50,Zürich\n100,-2.25,a b\n",
	"title with comma": "Cases, March\nid;T;city\n007;1,50;Zürich\n100;-2,25;a b\n",
	"comments":         "# by hand, for now, really\nid,T,city\n007,1.50,Zürich\n# the cold one\n100,-2.25,a b\n",
	"commented header": "# id,T,city\n007,1.50,Zürich\n100,-2.25,a b\n",
	"joined files":     "id,T,city\n007,1.50,Zürich\n\ufeffid,T,city\n100,-2.25,a b\n",
	"row numbers":      ",id,T,city\n0,007,1.50,Zürich\n1,100,-2.25,a b\n",
	"kept zeros":       "id,T,city\n=\"007\",１．５０,Zürich\n100,-2.25,a b\n",
	"yaml":             "# cases\n---\n- id: 007\n  T: 1.50\n  city: Zürich\n- {city: a b, T: -2.25, id: 100}\n",
	"windows yaml":     "\ufeff-\r\n  id: '007'\r\n  T: 1.50 # warm\r\n  city: Zürich\r\n\r\n- {id: 100, T: -2.25, city: a b}",
	"flow yaml":        "[{id: 007, T: 1.50, city: Zürich}, {id: 100, T: -2.25, city: a b}]",
	"write.table":      `"id" "T" "city"` + "\n" + `"1" "007" 1.50 "Zürich"` + "\n" + `"2" "100" -2.25 "a b"`,
	"json":             `[{"id": "007", "T": 1.50, "city": "Z\u00fcrich"},` + "\n" + `{"T": -2.25, "id": 100, "city": "a b"}]`,
	"json lines":       `{"id": "007", "T": 1.50, "city": "Zürich"}` + "\r\n\r\n" + `{"id": "100", "T": -2.25, "city": "a b"}`,
}

func TestEverySavedFormGivesTheCleanRows(t *testing.T) {
	for name, content := range savedForms {
		if got, err := show(t, content, Options{}); got != clean {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestCellsGetTheirColumnsType(t *testing.T) {
	for content, want := range map[string]string{
		"a,b\n1,TRUE\n,false\n":                  `a:int b:bool | 1 true | null false`,
		"a,b\n1.5,Nan\nNaN,inf\nNA,NA\n":         `a:float b:text | 1.5 "Nan" | NaN "inf" | null "NA"`,
		"a,b\n18446744073709551615,1\n1,12e4567": `a:uint b:text | 18446744073709551615 "1" | 1 "12e4567"`,
		"a\n1\n123456789012345678901234\n":       `a:text | "1" | "123456789012345678901234"`,
		`{"a":123456789012345678901234}`:         `a:text | "123456789012345678901234"`,
		"a;b\n1.234,5;1,234\n2,5;3\n":            `a:float b:float | 1234.5 1.234 | 2.5 3`,
		"a,b\n\"1,234.5\",1.234.567\n":           `a:float b:text | 1234.5 "1.234.567"`,
		"a,b\n\" x\n\"\"y\"\" \",5\" nail\n":     `a:text b:text | " x\n\"y\" " "5\" nail"`,
		"a\tb\n\"x\" y\t1\n":                     `a:text b:int | "\"x\" y" 1`,
		"# a b\n1  2.5\n 3\t4\n":                 `a:int b:float | 1 2.5 | 3 4`,
		"colour,n\n#ff0000,1\n#00ff00,2\n":       `colour:text n:int | "#ff0000" 1 | "#00ff00" 2`,
		"colour,n\n\"#ff0000\",1\nred,2\n":       `colour:text n:int | "#ff0000" 1 | "red" 2`,
		"#T,n\n1,2\n":                            `#T:int n:int | 1 2`,
		"# a,b,n\nx,y,1\nz,w,2\n":                `a:text b:text n:int | "x" "y" 1 | "z" "w" 2`,
		"a,b\n#N/A,x\n2,y\n":                     `a:int b:text | null "x" | 2 "y"`,
		"a,b,c\n1e5,1.0E+05,1E5\n2,2,0.5\n":      `a:float b:float c:float | 1e5 1.0E+05 1E5 | 2 2 0.5`,
		"n,2020\n1,5\n":                          `n:int 2020:int | 1 5`,
		"'=a,_out\n'-v,'-O2 -g'\n'@x,'y\n":       `=a:text out:text | "-v" "'-O2 -g'" | "@x" "'y"`,
		`a,b` + "\n" + `"C:\x\",1`:               `a:text b:int | "C:\\x\\" 1`,
		`{"a":"NaN","b":"NaN"} {"a":1,"b":"x"}`:  `a:float b:text | NaN "NaN" | 1 "x"`,
		"a,b,c\nx,,\ny,z,w\nu,v,t\n":             `a:text b:text c:text | "x" null null | "y" "z" "w" | "u" "v" "t"`,
		"name\nSan Jose\nOslo\n":                 `name:text | "San Jose" | "Oslo"`,
		"op,n\nmin,1\nmax,1\nsum,1\n":            `op:text n:int | "min" 1 | "max" 1 | "sum" 1`,
		`[{"a":[1,"}"]},{"b":2}]`:                `a:json b:int | [1,"}"] null | null 2`,
	} {
		if got, err := show(t, content, Options{}); got != want {
			t.Errorf("%q:\n got %s, %v\nwant %s", content, got, err, want)
		}
	}
}

func TestAmbiguityNamesTheSettingThatSettlesIt(t *testing.T) {
	set := func(t config.Table) Options { return Options{Table: t} }
	typed := func(t value.Type) Options { return Options{Types: map[string]value.Type{"a": t}} }
	named := func(names ...string) Options { return set(config.Table{Columns: names}) }
	skipped, read := set(config.Table{Comments: config.CommentsSkipped}), set(config.Table{Comments: config.CommentsRead})
	for _, c := range []struct {
		content, setting string
		options          Options
		want             string
	}{
		{"a;b\n1,234;x\n", "table_decimal", set(config.Table{Decimal: ','}), `a:float b:text | 1.234 "x"`},
		{"a;b\n1,234;x\n", "table_decimal", set(config.Table{Decimal: '.'}), `a:int b:text | 1234 "x"`},
		{"a;b\n1.200;2,5\n", "table_decimal", set(config.Table{Decimal: ','}), `a:int b:float | 1200 2.5`},
		{"id,T,city\n007,1.50,Z\xfcrich\n100,-2.25,a b\n", "encoding", Options{Encoding: "windows-1252"}, clean},
		{"a\n1,5\n2,5\n", "table_decimal", set(config.Table{Decimal: ','}), `a:float | 1.5 | 2.5`},
		{"a,b\n\"0,1\",2\n", "types: {a: text}", Options{Types: map[string]value.Type{"a": value.Text}}, `a:text b:int | "0,1" 2`},
		{"a,b;c\nx,y;z\n", "table_delimiter", set(config.Table{Delimiter: ';'}), `a,b:text c:text | "x,y" "z"`},
		{"name T\nx 1\ny 2\n", "table_delimiter", set(config.Table{Delimiter: ' '}), `name:text T:int | "x" 1 | "y" 2`},
		{"Cases\n\nid\nx\ny\n", "table_header", set(config.Table{Header: 3}), `id:text | "x" | "y"`},
		{"# a,b\nx,y\nz,w\nu,v\n", "table_header", set(config.Table{Header: 1}), `a:text b:text | "x" "y" | "z" "w" | "u" "v"`},
		{"colour,n\n#ff0000,1\nred,2\n", "table_comments", read, `colour:text n:int | "#ff0000" 1 | "red" 2`},
		{"a\tb\nx\t1\n#y\t2\n", "table_comments", skipped, `a:text b:int | "x" 1`},
		{"a\n# not yet\nx\n", "table_comments", skipped, `a:text | "x"`},
		{"#a,b\nx,1\n#y,2\n", "table_comments", skipped, `#a:text b:int | "x" 1`},
		{"a,b\nx,1\n# one, two, three\n# and, \"more\ny,2\n", "table_comments", skipped, `a:text b:int | "x" 1 | "y" 2`},
		{"x,1\ny,2\n", "table_columns", named("a", "b"), `a:text b:int | "x" 1 | "y" 2`},
		{"x,1\n", "table_columns", named("a", "b"), `a:text b:int | "x" 1`},
		{"1\n2\n", "table_columns", named("a"), `a:int | 1 | 2`},
		{"# typed in by hand\n1 2.5\n3 4\n", "table_columns", named("a", "b"), `a:int b:float | 1 2.5 | 3 4`},
		{"# by hand\n1,2.5\n3,4\n", "table_columns", named("a", "b"), `a:int b:float | 1 2.5 | 3 4`},
		{"s1\tx\ns2\ty\n", "table_columns", named("a", "b"), `a:text b:text | "s1" "x" | "s2" "y"`},
		{"x.fq\ny.fq\n", "table_columns", named("a"), `a:text | "x.fq" | "y.fq"`},
		{"x,on\ny,off\nz,on\n", "table_columns", named("a", "b"), `a:text b:text | "x" "on" | "y" "off" | "z" "on"`},
		{"1,5;2,5\n3,5;4,5\n", "table_delimiter", named("a", "b"), `a:float b:float | 1.5 2.5 | 3.5 4.5`},
		{"\"x y\" 1\n\"z\" 2\n", "table_columns", named("a", "b"), `a:text b:int | "x y" 1 | "z" 2`},
		{"a,2020\nx,5\n", "table_header", set(config.Table{Header: 1}), `a:text 2020:int | "x" 5`},
		{"a,a\nx,5\n", "rename", set(config.Table{Header: 1, Columns: []string{"a", "b"}}), `a:text b:int | "x" 5`},
		{"a\n12\n1E5\n", `:3: "1E5" in column "a" may be an identifier`, typed(value.Text), `a:text | "12" | "1E5"`},
		{"a\n12\n1E5\n", "{a: float}", typed(value.Float), `a:float | 12 | 1E5`},
		{"a\n1234e56\n", "types: {a: text}", typed(value.Text), `a:text | "1234e56"`},
		{"a\n1\n#DIV/0!\n", `:3: "#DIV/0!" in column "a" is a spreadsheet's error`, typed(value.Text), `a:text | "1" | "#DIV/0!"`},
		{"a\nx\n#N/A\n", "types: {a: text}", typed(value.Text), `a:text | "x" | "#N/A"`},
		{"a\n#N/A\n1\nErr:502\n", `:4: "Err:502"`, typed(value.Text), `a:text | "#N/A" | "1" | "Err:502"`},
		{`{"a":1} {"a":"#WERT!"}`, "types: {a: text}", typed(value.Text), `a:text | "1" | "#WERT!"`},
		{"a\n1.5\n(2.25)\n3-\n", `:3: "(2.25)" in column "a" may be a negative`, typed(value.Text), `a:text | "1.5" | "(2.25)" | "3-"`},
		{"1,2\n3,4\n", "table_header", set(config.Table{Header: 1}), `1:int 2:int | 3 4`},
		{"name\nSmith, Jo\nDoe, Al\nRoe, Bo\n", "table_header", set(config.Table{Header: 1, Delimiter: '\t'}), `name:text | "Smith, Jo" | "Doe, Al" | "Roe, Bo"`},
	} {
		if got, err := show(t, c.content, Options{}); err == nil || !strings.Contains(err.Error(), c.setting) {
			t.Errorf("%q: got %s, %v; want an error naming %s", c.content, got, err, c.setting)
		}
		if got, err := show(t, c.content, c.options); got != c.want {
			t.Errorf("%q: got %s, %v; want %s", c.content, got, err, c.want)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	long := strings.Repeat("some,text\n", 120_000)
	for content, want := range map[string]string{
		"a,b\n1,2\n\n3\n":              ":4: this row has 1 of the 2 cells",
		"a,b\n\"x\ny\",2\n3,4,5\n":     ":4: this row has 3 cells",
		"a,b\n1,2,3\n4,5,6\n":          ":2: this row has 3 cells",
		"a,b\nx,y,z\nu,v,w\nr,s,t\n":   ":2: this row has 3 cells",
		"a,b,a\n1,2,3\n":               `:1: columns 1 and 3 are both named "a"`,
		"a,_b\n1,2\n":                  "reserved",
		"a,,c\n1,2,3\n":                ":2: column 2 has a value but no name",
		"a,b\n1,\"x\n2,y\n":            ":2: a quote opens here",
		"a,b\n1,\"x\n" + long:          ":2: the row that starts here is longer",
		"a;b\n1,5;x\n2.5;y\n":          "use one decimal mark",
		"a,b\nm,s\n1,2\n3,4\n":         ":2: this row looks like units",
		"a,b\nx,1\ny,2\nTotal,3\n":     ":4: this row holds the total",
		"out,_out\nx,y\n":              `columns 1 and 2 are both named "out"`,
		`{"out":1,"_out":2}`:           `the keys "out" and "_out"`,
		"- a: 1\n- 2\n":                `:2: this row is "2", but must be a map`,
		"- a: 1\n  a: 2\n":             `:2: "a" is given twice`,
		"{\"a\":1}\n// b\n":            ":2: JSON has no comments",
		"[{\"a\":1,\n// b\n}]":         ":2: JSON has no comments",
		"{\"a\":1}\n{\"a\":2,}":        ":2: JSON allows no comma before }",
		"a,b\n":                        "has no rows",
		"":                             "has no rows",
		strings.Repeat("c,", 1002):     "more columns than the limit",
		"{\"a\":1}\n{\"a\":1,\"a\":2}": `:2: this row has the key "a" twice`,
		"[{\"a\":1},\n{\"a\":\n'x'}]":  ":2: not valid JSON",
		"[{\"a\":1},\n{\"a\":2}":       ":2: the list is never closed",
		"[{\"a\":1},\n3]":              ":2: each row must be a JSON object",
	} {
		if got, err := show(t, content, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.80s, %v; want %s", content, got, err, want)
		}
	}
}

func TestDeclaredTypesOverruleGuesses(t *testing.T) {
	o := Options{Types: map[string]value.Type{"a": value.Int, "b": value.Text, "c": value.Bool, "d": value.JSON}}
	if got, err := show(t, "a,b,c,d\n007,1.10,yes,\"[1, 2]\"\n1e3,2,0,x\n", o); got != `a:int b:text c:bool d:json | 007 "1.10" true [1,2] | 1000 "2" false "x"` {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := show(t, "a,b\n1,x\n2.5,y\n", o); err == nil || !strings.Contains(err.Error(), `:3: column "a": "2.5" is not a whole number`) {
		t.Errorf("got %v", err)
	}
}

func FuzzTable(f *testing.F) {
	for _, content := range savedForms {
		f.Add(content, byte(0))
		f.Add(content, byte(0x30))
	}
	path := filepath.Join(f.TempDir(), "t.csv")
	f.Fuzz(func(t *testing.T, content string, setting byte) {
		o := Options{Table: config.Table{Path: path, Delimiter: "\x00,; "[setting&3], Decimal: "\x00\x00.,"[setting>>2&3], Header: int(setting >> 6)}}
		if setting&0x10 != 0 {
			o.Columns = []string{"a", "b", "c"}
		}
		if setting&0x20 != 0 {
			o.Comments = config.CommentsSkipped
		}
		if _, err := show(t, content, o); err != nil && !strings.HasPrefix(err.Error(), "t.csv") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

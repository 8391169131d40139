package compat

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

var record = flag.Bool("record", false, "add what is new to testdata")

func TestMain(m *testing.M) { testbed.Main(m) }

func TestPublicAPIIsTheRecordedOne(t *testing.T) {
	const path = "testdata/api.txt"
	var have []string
	for _, pkg := range []string{"farm", "sink", "sink/sinktest", "sink/postgres", "sink/sqlite"} {
		have = append(have, exported(t, pkg)...)
	}
	text, err := os.ReadFile(path)
	if err != nil && !*record {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	if *record {
		promised = slices.Compact(slices.Sorted(slices.Values(append(promised, have...))))
		if err := os.WriteFile(path, []byte(strings.Join(promised, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range promised {
		if !slices.Contains(have, line) {
			t.Errorf("promised, and now gone or changed: %s", line)
		}
	}
	for _, line := range have {
		if !slices.Contains(promised, line) {
			t.Errorf("exported, so hide it or promise it for ever with -record: %s", line)
		}
	}
}

// exported lists a package's API, one line for each thing that a program may depend on.
func exported(t *testing.T, pkg string) (lines []string) {
	paths, _ := filepath.Glob(filepath.Join(testbed.Root(t), pkg, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		for _, decl := range file.Decls {
			for _, line := range describe(decl) {
				lines = append(lines, pkg+": "+line)
			}
		}
	}
	return lines
}

func describe(decl ast.Decl) (lines []string) {
	if f, ok := decl.(*ast.FuncDecl); ok {
		name := f.Name.Name
		if f.Recv != nil {
			receiver := types.ExprString(f.Recv.List[0].Type)
			if !ast.IsExported(strings.TrimPrefix(receiver, "*")) {
				return nil
			}
			name = "(" + receiver + ")." + name
		}
		return []string{"func " + name + fields("[", f.Type.TypeParams, "]") + fields("(", f.Type.Params, ")") + fields(" (", f.Type.Results, ")")}
	}
	for _, spec := range decl.(*ast.GenDecl).Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				lines = append(lines, "value "+name.Name)
			}
		case *ast.TypeSpec:
			head := "type " + spec.Name.Name + fields("[", spec.TypeParams, "]")
			s, ok := spec.Type.(*ast.StructType)
			if !ok { // an interface is one line, since a new method would break its implementers
				lines = append(lines, head+" "+types.ExprString(spec.Type))
				continue
			}
			lines = append(lines, head+" struct")
			for _, field := range s.Fields.List {
				for _, name := range field.Names {
					lines = append(lines, "field "+spec.Name.Name+"."+name.Name+" "+types.ExprString(field.Type))
				}
			}
		}
	}
	return lines
}

// fields leaves out the names, on which no caller depends.
func fields(open string, list *ast.FieldList, end string) string {
	if list == nil {
		return ""
	}
	var parts []string
	for _, field := range list.List {
		parts = append(parts, slices.Repeat([]string{types.ExprString(field.Type)}, max(1, len(field.Names)))...)
	}
	return open + strings.Join(parts, ", ") + end
}

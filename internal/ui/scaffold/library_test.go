package scaffold

import (
	"archive/zip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var tinyLibrary = map[string]string{"go.mod": "module " + modulePath + "\n\ngo 1.26.0\n", "go.sum": "", "farm/farm.go": "package farm\n"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeAll(t *testing.T, dir string, files map[string]string) string {
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	return dir
}

// publish gives the go command a module proxy in a folder, which has only v1.2.3.
func publish(t *testing.T) {
	var archive strings.Builder
	w := zip.NewWriter(&archive)
	for name, text := range tinyLibrary {
		f, err := w.Create(modulePath + "@v1.2.3/" + name)
		must(t, err)
		_, err = f.Write([]byte(text))
		must(t, err)
	}
	must(t, w.Close())
	at := modulePath + "/@v/v1.2.3"
	proxy := writeAll(t, t.TempDir(), map[string]string{at + ".info": `{"Version":"v1.2.3"}`, at + ".mod": tinyLibrary["go.mod"], at + ".zip": archive.String()})
	for name, value := range map[string]string{"GOENV": "off", "GOPROXY": "file://" + proxy, "GOPRIVATE": "", "GONOPROXY": "", "GOSUMDB": "off",
		"GOMODCACHE": t.TempDir(), "GOFLAGS": "-modcacherw"} {
		t.Setenv(name, value)
	}
}

func TestModuleBuildsHoweverFarmrunWasInstalled(t *testing.T) {
	publish(t)
	source := writeAll(t, filepath.Join(t.TempDir(), "my source@v1"), tinyLibrary)
	stranger := writeAll(t, t.TempDir(), map[string]string{"go.mod": "module other\n", "go.sum": ""})
	published, replaced := "require "+modulePath+" v1.2.3\n", `my source@v1"`
	for name, test := range map[string]struct {
		flag  string
		build build
		want  string
	}{
		"go install":            {"", build{"v1.2.3", true, []string{source}}, published},
		"go install, withdrawn": {"", build{"v1.2.4", true, []string{source}}, replaced},
		"package":               {"", build{"1.2.3", false, []string{source}}, replaced},
		"bare binary":           {"", build{"1.2.3", false, []string{stranger}}, published},
		"checkout":              {"", build{"devel", false, []string{stranger, source}}, replaced},
		"--source":              {source, build{"v1.2.3", true, nil}, replaced},
	} {
		t.Run(name, func(t *testing.T) {
			lib, err := findLibrary(t.Context(), test.flag, test.build)
			must(t, err)
			files, err := lib.moduleFiles()
			must(t, err)
			if !strings.Contains(files[0].text, test.want) {
				t.Errorf("go.mod is\n%s", files[0].text)
			}
			list := exec.Command("go", "list", "-mod=readonly", "-deps", ".")
			list.Dir = t.TempDir()
			must(t, create(list.Dir, append(files, newFile{"main.go", "package main\nimport _ \"" + modulePath + "/farm\"\n"})))
			if out, err := list.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	for _, flag := range []string{"", stranger} {
		if _, err := findLibrary(t.Context(), flag, build{"v1.2.4", false, []string{stranger}}); err == nil || !strings.Contains(err.Error(), "--source") {
			t.Errorf("with no source the error is %v", err)
		}
	}
}

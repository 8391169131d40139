package sweep

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/farmrun/farmrun/internal/config"
)

func TestCopiesGiveTheSameSweepWhenTheFilesAreGone(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	files := map[string]string{
		"rows.tsv": "a\tb\n1\tx, y\n2\tz\n", "commands.txt": "true\nfalse\n", "a/n.txt": "1\n2\n", "b/n.txt": "3\n4\n5\n",
		"one.dat": "", "two\nlines.dat": "",
		"sweep.yaml": `{table: rows.tsv, commands: commands.txt, params: {m: {lines: a/n.txt}, n: {lines: b/n.txt}, f: {glob: "*.dat"}}}`,
	}
	for name, content := range files {
		check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cfg, err := config.Load(filepath.Join(dir, "sweep.yaml"), config.Overrides{})
	check(err)
	before, err := New(cfg)
	check(err)
	defer before.Close()
	cfg.SweepCopies = t.TempDir()
	check(Copy(cfg, cfg.SweepCopies))
	for name := range files {
		check(os.Remove(filepath.Join(dir, name)))
	}
	after, err := New(cfg)
	check(err)
	defer after.Close()
	if after.Len() != 2*2*2*3*2 || after.Fingerprint() != before.Fingerprint() {
		t.Errorf("%d tasks of %s, after %d of %s", after.Len(), after.Fingerprint(), before.Len(), before.Fingerprint())
	}
}

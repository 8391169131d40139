package file

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestFileKeepsLinksPermissionsAndTheOldContentAfterAnError(t *testing.T) {
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	write := func(text string, result error) error {
		return Replace(link, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, result)
		})
	}
	if err := errors.Join(os.Symlink("target", link), write("one", nil), os.Chmod(target, 0o640), write("two", nil)); err != nil {
		t.Fatal(err)
	}
	if err := write("three", io.ErrShortWrite); !errors.Is(err, io.ErrShortWrite) {
		t.Fatalf("got %v", err)
	}
	text, _ := os.ReadFile(target)
	info, _ := os.Stat(target)
	files, _ := os.ReadDir(dir)
	if string(text) != "two" || info.Mode().Perm() != 0o640 || len(files) != 2 {
		t.Errorf("the target holds %q with mode %v, beside %v", text, info.Mode(), files)
	}
}

func TestResolveEndsOnLinksThatLoop(t *testing.T) {
	dir := Resolve(t.TempDir())
	a := filepath.Join(dir, "a")
	if err := errors.Join(os.Symlink("missing/../b", a), os.Symlink("missing/../a", filepath.Join(dir, "b"))); err != nil {
		t.Fatal(err)
	}
	if got := Resolve(a); filepath.Dir(got) != dir {
		t.Errorf("got %s", got)
	}
}

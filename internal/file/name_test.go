package file

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryNameGetsAFileOfItsOwn(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("é", 300)
	for _, name := range []string{"a/b", "a_b", "a\x00b", "../b", "..", long, long + "x"} {
		if err := os.Mkdir(filepath.Join(dir, SafeName(name)+".spool"), 0o700); err != nil {
			t.Error(err)
		}
	}
	if got := SafeName("ising 2-D"); got != "ising 2-D" {
		t.Errorf("an ordinary name became %q", got)
	}
}

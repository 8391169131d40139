package launch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
)

// LastingExecutable returns a path at which a later job finds this program. That of `go run` is
// temporary, or in a cache that Go trims, so it is copied into dir.
func LastingExecutable(dir string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find farmrun's own file: %w", err)
	}
	fromGoRun := regexp.MustCompile(`/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`)
	if !fromGoRun.MatchString(self) {
		return self, nil
	}
	lasting := filepath.Join(dir, fmt.Sprintf("farmrun-%.16s", event.ProgramDigest()))
	_, err = os.Stat(lasting)
	if err != nil { // one that exists may be running on another host
		err = copyProgram(self, lasting)
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep the program of `go run` for the jobs: %w; `go install` farmrun in a folder that every host sees", err)
	}
	return lasting, nil
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	err = os.MkdirAll(filepath.Dir(to), 0o777)
	if err != nil {
		return err
	}
	err = file.Replace(to, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
	if err != nil {
		return err
	}
	return os.Chmod(to, 0o755)
}

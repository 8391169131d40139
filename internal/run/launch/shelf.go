package launch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// shelfLife is how long a binary stays after the last run that started with it. It exceeds
// the time limits of batch jobs, since nothing tells whether another host is running one.
const shelfLife = 30 * 24 * time.Hour

// shelf is the folder of a package's binaries, each named by its content. Nothing on it is
// rewritten, so builds need no lock.
type shelf struct {
	dir, name string
	draft     string // where this build writes, in a folder of its own
	latest    string // the binary used last, if any
}

// openShelf prefers the package's own folder, which all hosts must see anyway.
func openShelf(pkg string) (*shelf, error) {
	s := &shelf{dir: filepath.Join(pkg, ".farm", "bin"), name: filepath.Base(pkg)}
	if err := s.makeDraft(); err != nil {
		cache, cacheErr := os.UserCacheDir()
		if cacheErr == nil {
			s.dir = filepath.Join(cache, "farmrun", "bin", fmt.Sprintf("%.8x", sha256.Sum256([]byte(pkg))))
			cacheErr = s.makeDraft()
		}
		if cacheErr != nil {
			return nil, fmt.Errorf("there is no place to build %s; set XDG_CACHE_HOME to a folder that all hosts see:\n%w",
				pkg, errors.Join(err, cacheErr))
		}
	}
	s.survey()
	if s.latest != "" {
		// go build leaves an output that is up to date alone, and unlinks any other before
		// it writes. Without the link the build is only slower.
		_ = os.Link(s.latest, s.draft)
	}
	return s, nil
}

func (s *shelf) makeDraft() error {
	if err := os.MkdirAll(s.dir, 0o777); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.dir, "draft-")
	s.draft = filepath.Join(dir, s.name)
	return err
}

// survey finds the latest binary, and removes old ones and the drafts of killed builds.
func (s *shelf) survey() {
	entries, _ := os.ReadDir(s.dir) // without the list the build is only slower
	var newest time.Time
	for _, entry := range entries {
		path := filepath.Join(s.dir, entry.Name())
		switch info, err := entry.Info(); {
		case err != nil || entry.Name() == ".gitignore":
		case time.Since(info.ModTime()) > shelfLife:
			_ = os.RemoveAll(path) // the next build tries again
		case !entry.IsDir() && info.ModTime().After(newest):
			s.latest, newest = path, info.ModTime()
		}
	}
}

// publish gives the draft its lasting name.
func (s *shelf) publish() (string, error) {
	f, err := os.Open(s.draft)
	if err != nil {
		return "", err
	}
	defer f.Close()
	draft, err := f.Stat()
	if err != nil {
		return "", err
	}
	if latest, err := os.Stat(s.latest); err == nil && os.SameFile(draft, latest) {
		return s.latest, nil // go build has renewed its time
	}
	digest := sha256.New()
	if _, err := io.Copy(digest, f); err != nil {
		return "", err
	}
	path := filepath.Join(s.dir, fmt.Sprintf("%s-%.8x", s.name, digest.Sum(nil)))
	// Unlike a rename, a link never replaces a file that is running on another host.
	if err := os.Link(s.draft, path); err != nil {
		if _, err := os.Stat(path); err != nil { // this file system has no links
			return path, os.Rename(s.draft, path)
		}
	}
	// Neither is worth failing a run for: the binary may be a colleague's.
	_ = os.Chtimes(path, time.Time{}, time.Now())
	_ = os.WriteFile(filepath.Join(s.dir, ".gitignore"), []byte("*\n"), 0o666)
	return path, nil
}

// close removes the draft. One that stays is removed by a later survey.
func (s *shelf) close() { _ = os.RemoveAll(filepath.Dir(s.draft)) }

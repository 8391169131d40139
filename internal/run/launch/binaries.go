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

// binaryLifetime is how long a binary stays after the last run that started with it. It exceeds
// the time limits of batch jobs, since nothing tells whether another host is running one.
const binaryLifetime = 30 * 24 * time.Hour

// A binaryCache is the folder of a package's binaries, each named by its content. Nothing in it is
// rewritten, so builds need no lock.
type binaryCache struct {
	dir, name string
	draft     string // where this build writes, in a folder of its own
	latest    string // the binary used last, if any
}

// openBinaryCache prefers the package's own folder, which all hosts must see anyway.
func openBinaryCache(pkg string) (*binaryCache, error) {
	c := &binaryCache{dir: filepath.Join(pkg, ".farm", "bin"), name: filepath.Base(pkg)}
	if err := c.makeDraft(); err != nil {
		userCache, cacheErr := os.UserCacheDir()
		if cacheErr == nil {
			c.dir = filepath.Join(userCache, "farmrun", "bin", fmt.Sprintf("%.8x", sha256.Sum256([]byte(pkg))))
			cacheErr = c.makeDraft()
		}
		if cacheErr != nil {
			return nil, fmt.Errorf("there is no place to build %s; set XDG_CACHE_HOME to a folder that all hosts see:\n%w",
				pkg, errors.Join(err, cacheErr))
		}
	}
	c.scan()
	if c.latest != "" {
		// go build leaves an output that is up to date alone, and unlinks any other before
		// it writes. Without the link the build is only slower.
		_ = os.Link(c.latest, c.draft)
	}
	return c, nil
}

func (c *binaryCache) makeDraft() error {
	if err := os.MkdirAll(c.dir, 0o777); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(c.dir, "draft-")
	c.draft = filepath.Join(dir, c.name)
	return err
}

// scan finds the latest binary, and removes old ones and the drafts of killed builds.
func (c *binaryCache) scan() {
	entries, _ := os.ReadDir(c.dir) // without the list the build is only slower
	var newest time.Time
	for _, entry := range entries {
		path := filepath.Join(c.dir, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil || entry.Name() == ".gitignore":
		case time.Since(info.ModTime()) > binaryLifetime:
			_ = os.RemoveAll(path) // the next build tries again
		case !entry.IsDir() && info.ModTime().After(newest):
			c.latest, newest = path, info.ModTime()
		}
	}
}

// publish gives the draft its lasting name.
func (c *binaryCache) publish() (string, error) {
	f, err := os.Open(c.draft)
	if err != nil {
		return "", err
	}
	defer f.Close()
	draft, err := f.Stat()
	if err != nil {
		return "", err
	}
	if latest, err := os.Stat(c.latest); err == nil && os.SameFile(draft, latest) {
		return c.latest, nil // go build has renewed its time
	}
	digest := sha256.New()
	if _, err := io.Copy(digest, f); err != nil {
		return "", err
	}
	path := filepath.Join(c.dir, fmt.Sprintf("%s-%.8x", c.name, digest.Sum(nil)))
	// Unlike a rename, a link never replaces a file that is running on another host.
	if err := os.Link(c.draft, path); err != nil {
		if _, err := os.Stat(path); err != nil { // this file system has no links
			return path, os.Rename(c.draft, path)
		}
	}
	// Neither is worth failing a run for: the binary may be a colleague's.
	_ = os.Chtimes(path, time.Time{}, time.Now())
	_ = os.WriteFile(filepath.Join(c.dir, ".gitignore"), []byte("*\n"), 0o666)
	return path, nil
}

// close removes the draft. One that stays is removed by a later build.
func (c *binaryCache) close() { _ = os.RemoveAll(filepath.Dir(c.draft)) }

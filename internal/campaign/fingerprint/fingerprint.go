// Package fingerprint hashes the files that results depend on.
//
// A name starts from one folder, so that moving it changes nothing. A file's digest stands for its
// content. That of a folder or a pattern stands for the names of its files.
package fingerprint

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/farmrun/farmrun/internal/file"
)

const (
	// MaxFiles is the most that a fingerprint covers. It is stored as one value, and checked often.
	MaxFiles = 10_000
	// large files have their digests kept between runs.
	large = 1 << 20
	// TimeGrain is how coarse a file system's times may be.
	TimeGrain = 2 * time.Second
)

// A Reader hashes a file again only when its size, times or inode have changed. It serves one goroutine.
type Reader struct {
	dir, cache string
	skip       func(path string) bool
	known      map[string]digest
	unsaved    bool
}

type digest struct {
	Stamp
	Hash string
}

// A Stamp changes with a file's content, and for other reasons too. Its times are in nanoseconds.
type Stamp struct {
	Size, Modified, Changed int64
	Inode                   uint64
	Regular                 bool `json:"-"`
}

// NewReader returns a reader that keeps digests in the file cache, if that is not "". Folders and
// patterns do not hold what skip reports.
func NewReader(dir, cache string, skip func(path string) bool) *Reader {
	r := &Reader{dir: dir, cache: cache, skip: skip, known: map[string]digest{}}
	data, _ := os.ReadFile(cache)
	_ = json.Unmarshal(data, &r.known) // without them, files are read again
	return r
}

// Save keeps the digests of large files, where it can.
func (r *Reader) Save() {
	if !r.unsaved || r.cache == "" {
		return
	}
	kept := maps.Clone(r.known)
	maps.DeleteFunc(kept, func(_ string, d digest) bool { return d.Size < large })
	data, _ := json.Marshal(kept) // of text and numbers
	_ = os.MkdirAll(filepath.Dir(r.cache), 0o777)
	r.unsaved = file.State(r.cache, data) != nil
}

// Name returns the name of a path, which is absolute only if the two share nothing but the root.
func (r *Reader) Name(path string) string {
	top := func(path string) string { first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/"); return first }
	if name, err := filepath.Rel(r.dir, path); err == nil && top(path) == top(r.dir) {
		return name
	}
	return path
}

// Path is the inverse of Name.
func (r *Reader) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(r.dir, name)
}

// Stat returns a file's stamp.
func (r *Reader) Stat(name string) (Stamp, error) {
	var st unix.Stat_t
	err := unix.Stat(r.Path(name), &st)
	return Stamp{st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino, st.Mode&unix.S_IFMT == unix.S_IFREG}, err
}

// Add adds the digests of a file, or of a folder or a pattern and all its files.
func (r *Reader) Add(digests map[string]string, name string) error {
	names := []string{name}
	if stamp, _ := r.Stat(name); !stamp.Regular {
		members, err := r.list(name)
		if err != nil {
			return err
		}
		names = append(names, members...)
	}
	if len(digests)+len(names) > MaxFiles {
		return errTooMany(name)
	}
	for _, name := range names {
		hash, err := r.Digest(name)
		if err != nil {
			return err
		}
		digests[name] = hash
	}
	return nil
}

func errTooMany(name string) error {
	return fmt.Errorf("with %s, results depend on more than %d files; pack them into one, or set `depends: false`", name, MaxFiles)
}

// Digest returns the digest of a file, a folder or a pattern.
func (r *Reader) Digest(name string) (string, error) {
	stamp, _ := r.Stat(name)
	if !stamp.Regular {
		names, err := r.list(name)
		above, _ := doublestar.SplitPattern(name)
		for i := range names { // the way there changes when the config's folder moves
			names[i] = strings.TrimPrefix(names[i], above+"/")
		}
		return Of([]byte(strings.Join(names, "\x00"))), err
	}
	known := r.known[name]
	known.Regular = true
	if known.Stamp == stamp {
		return known.Hash, nil
	}
	settled := time.Since(time.Unix(0, stamp.Changed)) > TimeGrain // else another edit might leave the stamp as it is
	f, err := os.Open(r.Path(name))
	if err != nil {
		return "", file.Explain(r.Path(name), name, err)
	}
	defer f.Close()
	hash := xxh3.New128()
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	known = digest{stamp, fmt.Sprintf("%x", hash.Sum(nil))}
	if settled {
		r.known[name] = known
		r.unsaved = r.unsaved || stamp.Size >= large
	}
	return known.Hash, nil
}

// list returns the names of the files in a folder, or of those that match a pattern.
func (r *Reader) list(name string) (names []string, err error) {
	base, pattern := name, "**"
	if _, err := r.Stat(name); err != nil {
		base, pattern = doublestar.SplitPattern(name)
	}
	err = doublestar.GlobWalk(os.DirFS(r.Path(base)), pattern, func(path string, _ fs.DirEntry) error {
		member := filepath.Join(base, path)
		stamp, _ := r.Stat(member)
		if stamp.Regular && !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "__pycache__/") && !r.skip(r.Path(member)) {
			names = append(names, member)
		}
		if len(names) > MaxFiles {
			return errTooMany(name)
		}
		return nil
	}, doublestar.WithNoHidden(), doublestar.WithNoFollow())
	if _, missing := r.Stat(name); err == nil && len(names) == 0 && missing != nil {
		err = file.Explain(r.Path(name), name, missing)
	}
	slices.Sort(names)
	return names, err
}

// Sources returns the file beside a built program that has the digests of its sources, by their
// names in the package's folder.
func Sources(binary string) string { return binary + ".sources" }

// Of returns the digest of a file with this content.
func Of(content []byte) string { return fmt.Sprintf("%x", xxh3.Hash128(content).Bytes()) }

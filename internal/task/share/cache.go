package share

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"
)

var errClosed = errors.New("the run's folder for shared data is closed")

// A Cache owns a host's folder of pieces. It is safe for concurrent use.
type Cache struct {
	dir string

	mu   sync.Mutex // keeps Close from racing with whoever adds to the folder
	lock *os.File   // nil once closed
}

// Create makes the folder that Dir named, and removes those that this user's killed runs left
// on this host.
func Create(dir string) (*Cache, error) {
	removeLeftovers(dir)
	lock, err := createLocked(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot make a folder for shared data on %s: %w; set TMPDIR to a folder that you can write to", hostname(), err)
	}
	return &Cache{dir: dir, lock: lock}, nil
}

// Close removes the folder. What readers have mapped stays valid.
func (c *Cache) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lock == nil {
		return nil
	}
	// NFS keeps a folder while a file in it is open, so the second try follows the lock's end.
	_ = os.RemoveAll(c.dir)
	err := errors.Join(c.lock.Close(), os.RemoveAll(c.dir))
	c.lock = nil
	return err
}

// Put copies r into a new piece.
func (c *Cache) Put(number int, name, file string, r io.Reader) (Piece, error) {
	d, err := c.draft(Piece{Number: number, Name: name, File: file})
	if err != nil {
		return Piece{}, err
	}
	defer d.close()
	if _, err := io.Copy(d, r); err != nil {
		if d.err != nil {
			return Piece{}, d.err
		}
		return Piece{}, fmt.Errorf("cannot read shared data %q: %w", name, err)
	}
	if err := d.publish(); err != nil {
		return Piece{}, err
	}
	return Piece{Number: number, Name: name, File: file, Size: d.written, Digest: digest(&d.hasher)}, nil
}

// Remove deletes a piece that no task will ask for again. What readers have mapped stays valid,
// and what cannot be deleted now goes with Close.
func (c *Cache) Remove(p Piece) {
	gone := c.folder(p) + ".gone"
	if err := os.Rename(c.folder(p), gone); err == nil {
		_ = os.RemoveAll(gone)
	}
}

func (c *Cache) folder(p Piece) string { return filepath.Join(c.dir, strconv.Itoa(p.Number)) }

// writeError describes a failure to keep a piece of at least need bytes.
func (c *Cache) writeError(p Piece, need int64, err error) error {
	if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) && !errors.Is(err, syscall.EFBIG) {
		return fmt.Errorf("cannot keep shared data %q on %s: %w", p.Name, hostname(), err)
	}
	free, _ := freeBytes(c.dir)
	return fmt.Errorf("no room for shared data %q on %s: it needs at least %s, and %s has %s free (%w); set TMPDIR to a folder with more room",
		p.Name, hostname(), humanize.IBytes(uint64(need)), filepath.Dir(c.dir), humanize.IBytes(free), err)
}

// freeBytes returns the bytes that a user may still write in dir, where the file system tells.
func freeBytes(dir string) (free uint64, known bool) {
	var fs syscall.Statfs_t
	if syscall.Statfs(dir, &fs) != nil || fs.Blocks == 0 {
		return 0, false
	}
	return fs.Bavail * uint64(fs.Bsize), true
}

func hostname() string {
	if name, err := os.Hostname(); err == nil {
		return "host " + name
	}
	return "this host"
}

// A draft is a piece that is being written, and that readers cannot see yet.
type draft struct {
	cache   *Cache
	piece   Piece
	folder  string // until it is published
	file    *os.File
	hasher  xxh3.Hasher
	written int64
	err     error // of a Write
}

// draft starts a piece, if there is room for p.Size bytes.
func (c *Cache) draft(p Piece) (*draft, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if free, known := freeBytes(c.dir); known && free < uint64(p.Size) {
		return nil, c.writeError(p, p.Size, syscall.ENOSPC)
	}
	d := &draft{cache: c, piece: p}
	if err := d.create(); err != nil {
		d.close()
		return nil, c.writeError(p, p.Size, err)
	}
	return d, nil
}

func (d *draft) create() (err error) {
	d.cache.mu.Lock()
	defer d.cache.mu.Unlock()
	if d.cache.lock == nil {
		return errClosed
	}
	d.folder, err = os.MkdirTemp(d.cache.dir, "draft-")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(d.folder, labelFile), []byte(d.piece.file()+"/"+d.piece.Name), 0o400); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(d.folder, dataDir), 0o700); err != nil {
		return err
	}
	// A command gets this file's path, and may run it but not change it.
	d.file, err = os.OpenFile(filepath.Join(d.folder, dataDir, d.piece.file()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	return err
}

func (d *draft) Write(b []byte) (int, error) {
	n, err := d.file.Write(b)
	if err != nil {
		d.err = d.cache.writeError(d.piece, max(d.piece.Size, d.written+int64(len(b))), err)
		return n, d.err
	}
	d.written += int64(n)
	return d.hasher.Write(b)
}

// publish shows the piece to readers.
func (d *draft) publish() error {
	err := d.file.Close() // a network file system may tell of a full disk only now
	if err == nil {
		d.cache.mu.Lock()
		err = os.Rename(d.folder, d.cache.folder(d.piece))
		d.cache.mu.Unlock()
	}
	if err != nil {
		return d.cache.writeError(d.piece, d.written, err)
	}
	return nil
}

// close discards the draft, unless it was published.
func (d *draft) close() {
	_ = d.file.Close()         // publish may have done so
	_ = os.RemoveAll(d.folder) // else it goes with the cache
}

const (
	lockFile = "lock"
	// unlockedAge is how old a folder with no lock file must be to count as left behind, and
	// not as being made.
	unlockedAge = time.Hour
)

// createLocked makes dir and locks it until the file is closed or the process ends.
func createLocked(dir string) (*os.File, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	// The file gets its name only once it is locked, or another run could remove it in between.
	path := filepath.Join(dir, lockFile)
	lock, err := os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	// Where the file system has no locks, no other run gets one either, and the folder is safe.
	_ = tryLock(lock)
	if err := os.Rename(path+".new", path); err != nil {
		return nil, errors.Join(err, lock.Close(), os.RemoveAll(dir))
	}
	return lock, nil
}

func tryLock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

// removeLeftovers removes the folders beside dir, and dir itself, whose runs are dead. It leaves
// those of other hosts alone, as a shared file system may not show their locks. A failure costs
// only disk space.
func removeLeftovers(dir string) {
	parent, base := filepath.Split(filepath.Clean(dir))
	if !strings.HasPrefix(base, dirPrefix) {
		return
	}
	thisHost := base[:strings.LastIndexByte(base, '-')+1]
	entries, _ := os.ReadDir(filepath.Clean(parent))
	for _, e := range entries {
		if !e.IsDir() || !strings.HasPrefix(e.Name(), thisHost) {
			continue
		}
		info, err := e.Info()
		if err != nil {
			continue
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) == os.Geteuid() {
			removeIfDead(filepath.Join(parent, e.Name()), e.Name() == base || time.Since(info.ModTime()) > unlockedAge)
		}
	}
}

func removeIfDead(dir string, evenWithoutLock bool) {
	lock, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR, 0)
	dead := evenWithoutLock && errors.Is(err, os.ErrNotExist)
	if err == nil {
		dead = tryLock(lock) == nil
		lock.Close()
	}
	if dead {
		_ = os.RemoveAll(dir)
	}
}

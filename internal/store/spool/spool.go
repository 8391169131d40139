// Package spool keeps batches on disk, bounded and checksummed, while the store is away.
package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/store"
)

// ErrFull says that the spool has reached its limit, or that its disk is full.
var ErrFull = errors.New("the spool is full")

// A Header says which campaign a spool's batches belong to, and in what state it was.
type Header struct {
	UUID    string `json:"uuid"`
	Sweep   string `json:"sweep"`
	Forgets int64  `json:"forgets"`
	// Token stands for a joined run, whose results' folders may not have been published.
	Token string `json:"token,omitempty"`
}

// segmentsPerLimit bounds the space that dropped batches hold on to, since only a whole
// segment can be given back.
const segmentsPerLimit = 8

// A Spool is one run's queue of batches. It is not safe for concurrent use.
type Spool struct {
	folder  folder
	header  Header
	limit   int64
	tail    *segment // takes the next batch; nil if that needs a new one
	entries []entry
	size    int64 // of all segments
	used    bool
}

type segment struct {
	file *os.File
	size int64
}

type entry struct {
	segment *segment
	at, end int64
}

// New returns an empty spool of at most limit bytes. It touches no file until the first Append.
func New(dir, campaign string, h Header, limit int64) *Spool {
	return &Spool{folder: folderOf(dir, campaign, h.UUID), header: h, limit: limit}
}

// Path returns the folder that holds the spool's files.
func (s *Spool) Path() string { return s.folder.path }

// Len returns the number of batches.
func (s *Spool) Len() int { return len(s.entries) }

// Append adds a batch, which is durable when it returns. An empty spool admits a batch of
// any size. After an error, which may wrap ErrFull, the spool is as it was.
func (s *Spool) Append(b *store.Batch) error {
	err := s.append(b)
	switch {
	case err == nil || errors.Is(err, ErrFull):
		return err
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return fmt.Errorf("cannot write to the spool %s: %w", s.Path(), err)
}

func (s *Spool) append(b *store.Batch) error {
	if s.Len() > 0 && s.size+int64(len(b.Records)) > s.limit {
		return ErrFull // a caller that keeps trying pays for no encoding
	}
	if err := checkRecords(b); err != nil {
		return err
	}
	frame, err := encodeBatch(b)
	if err != nil {
		return err
	}
	var header []byte
	if s.tail == nil {
		header, err = encodeHeader(s.header)
		if err != nil {
			return err
		}
	}
	size := int64(len(header) + len(frame))
	if s.Len() > 0 && s.size+size > s.limit {
		return ErrFull
	}
	if s.tail == nil {
		err = s.begin(header, frame)
	} else {
		err = s.tail.write(frame)
	}
	if err != nil {
		s.tail = nil // the file may be at fault, by its size or a failed sync
		return err
	}
	s.entries = append(s.entries, entry{s.tail, s.tail.size - int64(len(frame)), s.tail.size})
	s.size += size
	if s.tail.size >= s.limit/segmentsPerLimit {
		s.tail = nil
	}
	return nil
}

func (s *Spool) begin(header, frame []byte) error {
	s.used = true
	file, err := s.folder.create()
	if err != nil {
		return err
	}
	s.tail = &segment{file: file}
	if err := s.tail.write(slices.Concat(header, frame)); err != nil {
		_ = s.tail.remove()
		return err
	}
	s.folder.sync()
	return nil
}

// write appends all the data durably, or none.
func (g *segment) write(data []byte) error {
	_, err := g.file.WriteAt(data, g.size)
	if err == nil {
		err = g.file.Sync()
	}
	if err != nil {
		_ = g.file.Truncate(g.size) // failing that, the rest reads as a torn tail
		return err
	}
	g.size += int64(len(data))
	return nil
}

func (g *segment) remove() error {
	_ = g.file.Close()
	return removeFile(g.file.Name())
}

// Oldest reads the first batch, which stays in the spool until Drop. For both, there must be one.
func (s *Spool) Oldest() (*store.Batch, error) {
	e := s.entries[0]
	r := reader{e.segment.file, e.at, e.end}
	_, payload, err := r.frame()
	var b *store.Batch
	if err == nil {
		b, err = decodeBatch(payload)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s at byte %d: %w", e.segment.file.Name(), e.at, err)
	}
	return b, nil
}

// Drop removes the oldest batch, even when it returns an error about its file. It does not
// wait for the disk, so after a crash of the host Recover may yield that batch again.
func (s *Spool) Drop() error {
	e := s.entries[0]
	s.entries = s.entries[1:]
	if e.end < e.segment.size {
		_, _ = e.segment.file.WriteAt([]byte{dropped}, e.at) // only spares the next run some work
		return nil
	}
	if e.segment == s.tail {
		s.tail = nil
	}
	s.size -= e.segment.size
	return e.segment.remove()
}

// Close leaves the remaining batches for Recover, and Len goes on counting them. With
// none left it removes the spool's folder, and dir too if that is then empty.
func (s *Spool) Close() (err error) {
	for _, e := range s.entries {
		if e.end == e.segment.size {
			if closing := e.segment.file.Close(); !errors.Is(closing, os.ErrClosed) {
				err = errors.Join(err, closing)
			}
		}
	}
	if s.used {
		s.folder.prune()
	}
	return err
}

// A folder holds the segments of all campaigns with one name. A segment is called
// OWNER-NUMBER-RANDOM: the owner stands for the UUID, so that even a file with a torn header
// is known to be ours or not, and the random part keeps a stale master off its successor's files.
type folder struct {
	path  string
	owner string
}

func folderOf(dir, campaign, uuid string) folder {
	return folder{filepath.Join(dir, file.SafeName(campaign)+".spool"), fmt.Sprintf("%016x-", xxh3.HashString(uuid))}
}

// list returns the owner's segments, oldest first, and how many other files there are.
func (f folder) list() (names []string, others int, err error) {
	entries, err := os.ReadDir(f.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, 0, nil
	}
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), f.owner) {
			names = append(names, e.Name())
		} else if !strings.HasPrefix(e.Name(), ".") {
			others++
		}
	}
	return names, others, err
}

// create makes a segment that sorts after all that are there.
func (f folder) create() (*os.File, error) {
	names, _, err := f.list()
	if err != nil {
		return nil, err
	}
	var last uint64
	for _, name := range names {
		digits, _, _ := strings.Cut(name[len(f.owner):], "-")
		if n, err := strconv.ParseUint(digits, 10, 63); err == nil {
			last = max(last, n)
		}
	}
	path := filepath.Join(f.path, fmt.Sprintf("%s%012d-%s", f.owner, last+1, rand.Text()[:8]))
	for tries := 1; ; tries++ { // another campaign may remove the empty folder in between
		var file *os.File
		err = os.MkdirAll(f.path, 0o777)
		if err == nil {
			file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		}
		if !errors.Is(err, fs.ErrNotExist) || tries == 3 {
			return file, err
		}
	}
}

// sync makes a new segment's name durable, and those of the two folders above it. Some
// network file systems cannot sync a folder, and need not.
func (f folder) sync() {
	dir := filepath.Dir(f.path)
	for _, path := range []string{f.path, dir, filepath.Dir(dir)} {
		if d, err := os.Open(path); err == nil {
			_ = d.Sync()
			_ = d.Close()
		}
	}
}

// prune removes the folder and its parent, where they are empty.
func (f folder) prune() {
	_ = syscall.Rmdir(f.path)
	_ = syscall.Rmdir(filepath.Dir(f.path))
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Package share keeps a run's shared data once on each host, in files that task processes map
// read-only.
//
// A piece is the folder NUMBER, which holds the file "label" (the data file's name, a slash and
// the piece's name) and the data file in "data". It is built under another name and renamed, so
// a reader sees it whole or not at all.
package share

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	// dirPrefix carries the version of the layout.
	dirPrefix = "farmrun-shared1-"
	labelFile = "label"
	dataDir   = "data"
)

// A Piece is one immutable value of a name. Sharing the name again makes a later piece.
type Piece struct {
	Number int // rises from 0 within a run
	Name   string
	File   string // the base name that its file keeps; may be empty
	Size   int64
	Digest string // xxh3-128, in hex
}

// Dir returns a host's folder for the run that token stands for. Hosts that share a file system
// get different folders.
func Dir(token, host string) string {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("%s%016x-%016x", dirPrefix, xxh3.HashString(host), xxh3.HashString(token)))
	if abs, err := filepath.Abs(dir); err == nil {
		return abs // tasks run in another folder
	}
	return dir
}

// file returns the name of the piece's data file.
func (p Piece) file() string { return cmp.Or(p.File, "data") }

func (p Piece) check() error {
	if p.File == "." || p.File == ".." || strings.ContainsAny(p.File, "/\x00") {
		return fmt.Errorf("shared data %q: %q is not the base name of a file", p.Name, p.File)
	}
	if p.Number < 0 || p.Size < 0 {
		return fmt.Errorf("shared data %q: number %d and size %d must not be negative", p.Name, p.Number, p.Size)
	}
	return nil
}

func digest(h *xxh3.Hasher) string {
	sum := h.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}

// Digest returns the digest that a piece made from a file would have.
func Digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	h := xxh3.New()
	_, err = io.Copy(h, file)
	return digest(h), err
}

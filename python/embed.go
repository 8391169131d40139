// Package python holds the source of the Python module farmrun, which the binary carries with it
// so that a Python task needs nothing installed.
package python

import "embed"

// Files has the folder farmrun. It is for farmrun's own use.
//
//go:embed farmrun/*.py
var Files embed.FS

//go:build !linux

package share

import "os"

// reserve only sets the size here, so a disk that fills meanwhile is found by a write.
func reserve(f *os.File, size int64) error { return f.Truncate(size) }

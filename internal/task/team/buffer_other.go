//go:build !linux

package team

// newBuffer returns the memory for a block.
func newBuffer(size int) []byte { return make([]byte, size) }

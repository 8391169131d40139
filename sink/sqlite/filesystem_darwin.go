package sqlite

import "golang.org/x/sys/unix"

// isLocal reports whether the file is on a file system known to belong to one host.
func isLocal(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Flags&unix.MNT_LOCAL != 0
}

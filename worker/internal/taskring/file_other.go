//go:build !linux

package taskring

import "os"

// anonymousFile returns a file that has no name, so that no kill can leave it behind.
func anonymousFile() (*os.File, error) {
	file, err := os.CreateTemp("", "farmrun-lane-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

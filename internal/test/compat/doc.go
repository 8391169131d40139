// Package compat holds only tests. They keep the two promises of a release: what was written
// against it still builds, and what was stored with it still opens.
//
// After adding to the API, or adding a stored format, run
//
//	go test ./internal/test/compat -record
//
// which adds to testdata and never changes what is there.
package compat

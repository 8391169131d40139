package event

import "strings"

// A failure has one text for what its attempt printed. These lines part the streams in it.
const (
	stdoutMark = "[the end of stdout]\n"
	stderrMark = "[the end of stderr]\n"
)

// JoinStreams returns a Failure's Stderr for an attempt that has printed to stdout.
func JoinStreams(stdout, stderr string) string {
	if stderr == "" {
		return stdoutMark + stdout
	}
	return stdoutMark + strings.TrimSuffix(stdout, "\n") + "\n" + stderrMark + stderr
}

// HasStdout reports whether Stderr was made by JoinStreams.
func (f Failure) HasStdout() bool { return strings.HasPrefix(f.Stderr, stdoutMark) }

// Printed returns Stderr with each stream shortened by itself, so that neither hides the other.
func (f Failure) Printed(shorten func(string) string) string {
	if !f.HasStdout() {
		return shorten(f.Stderr)
	}
	stdout, stderr, _ := strings.Cut(f.Stderr[len(stdoutMark):], stderrMark)
	return JoinStreams(shorten(stdout), shorten(stderr))
}

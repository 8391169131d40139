package sweep

import (
	"strings"
	"testing"
)

func FuzzWindowsLineEndsChangeNoTask(f *testing.F) {
	f.Add("#!/bin/sh\necho a # b\n\necho \\\n  c\n")
	f.Add(" 007 \n\n007\necho \\ \n")
	f.Fuzz(func(t *testing.T, text string) {
		text = "first\n" + strings.ReplaceAll(text, "\r", "")
		for _, config := range []string{"commands: in", "params: {id: {lines: in}}"} {
			unix, unixErr := try(t, config, "in", text)
			windows, windowsErr := try(t, config, "in", "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
			if (unixErr == nil) != (windowsErr == nil) {
				t.Fatalf("%s: %v with LF, but %v with CRLF", config, unixErr, windowsErr)
			}
			if unixErr == nil {
				expect(t, tasks(t, windows), tasks(t, unix))
			}
		}
	})
}

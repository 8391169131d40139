package command

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A system finds the programs and shell functions that a command's environment offers.
type system struct {
	dir       string
	env       []string
	functions bool // bash has exported some, such as module, and sh would drop them
	found     map[string]string
}

func newSystem(dir string, env []string) *system {
	return &system{dir: dir, env: env, found: map[string]string{}, functions: slices.ContainsFunc(env, func(entry string) bool {
		return strings.HasPrefix(entry, "BASH_FUNC_") || strings.HasPrefix(entry, "BASH_ENV=")
	})}
}

func (s *system) getenv(name string) string {
	for _, entry := range s.env {
		if text, ok := strings.CutPrefix(entry, name+"="); ok {
			return text
		}
	}
	return ""
}

// find returns the path of a program, or "". It searches the command's PATH from the
// command's folder, which exec.LookPath cannot do.
func (s *system) find(name string) string {
	const maxCached = 1024
	if strings.Contains(name, "/") {
		return name
	}
	if path, ok := s.found[name]; ok {
		return path
	}
	search := cmp.Or(s.getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")
	for folder := range strings.SplitSeq(search, ":") {
		if path := filepath.Join(s.absolute(folder), name); isProgram(path) {
			if len(s.found) < maxCached {
				s.found[name] = path
			}
			return path
		}
	}
	return ""
}

func (s *system) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

func (s *system) has(name string) bool {
	if strings.Contains(name, "/") {
		return isProgram(s.absolute(name))
	}
	return s.find(name) != ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil
}

func (s *system) isFunction(name string) bool {
	return s.functions && s.getenv("BASH_FUNC_"+name+"%%")+s.getenv("BASH_FUNC_"+name+"()") != ""
}

package doctor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/zeebo/xxh3"
)

// A file is one that every host must see as the doctor does.
type file struct {
	Role, Path string
	Size       int64
	Digest     uint64 // of its start, since every rank reads that at once
}

func describeFile(role, path string) (file, error) {
	const start = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return file{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return file{}, err
	}
	digest := xxh3.New()
	_, err = io.Copy(digest, io.LimitReader(f, start))
	return file{role, path, info.Size(), digest.Sum64()}, err
}

// compareFiles says how this host's view of the files differs.
func compareFiles(files []file) (problems []string) {
	for _, want := range files {
		got, err := describeFile(want.Role, want.Path)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s %s cannot be read (%v)", want.Role, want.Path, err))
		} else if got != want {
			problems = append(problems, fmt.Sprintf("%s %s is a different file", want.Role, want.Path))
		}
	}
	return problems
}

func (d *doctor) assessFiles(reports []report) {
	var problems, roles []string
	where := map[string][]report{}
	for _, r := range reports {
		for _, problem := range r.Problems {
			if where[problem] == nil {
				problems = append(problems, problem)
			}
			where[problem] = append(where[problem], r)
		}
	}
	for _, problem := range problems {
		d.add(fault, "files", "on %s, %s; put it on a file system that all hosts share",
			shortList(hostsOf(where[problem])), problem)
	}
	for _, f := range d.files {
		roles = append(roles, f.Role)
	}
	if len(problems) == 0 {
		d.add(ok, "files", "every host sees %s", shortList(roles))
	}
}

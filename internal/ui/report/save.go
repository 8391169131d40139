package report

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/farmrun/farmrun/internal/file"
)

// Save replaces the file at path with the page, whole or not at all. It refuses to replace
// one of the protected files, or anything that is not a web page.
func Save(path string, page []byte, protected []string) error {
	err := checkTarget(file.Resolve(path), protected)
	if err == nil {
		err = file.Replace(path, func(w io.Writer) error {
			_, err := w.Write(page)
			return err
		})
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err // its path is a temporary file's
	}
	if err != nil {
		return fmt.Errorf("cannot write the report to %s: %w", path, err)
	}
	return nil
}

func checkTarget(target string, protected []string) error {
	if err := file.CheckTarget(target, protected); err != nil {
		return err
	}
	switch info, err := os.Stat(target); {
	case err != nil: // a new file
	case !info.Mode().IsRegular():
		return errors.New("it is not a file; name a file, or - for stdout")
	case info.Size() > 0 && !isPage(target): // such as a task's script or input, which no setting names
		return errors.New("that file exists and is not a web page; choose another name, or remove it")
	}
	return nil
}

func isPage(path string) bool {
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".html" || ext == ".htm" {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	const doctype = "<!doctype html>"
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(doctype))))
	return strings.EqualFold(string(start), doctype)
}

// Package scaffold makes the files of a new campaign.
package scaffold

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
)

// Config is the name of a new campaign's config, which gives the campaign its folder's name.
const Config = "config.yaml"

var (
	//go:embed templates/config.yaml.txt
	configText string
	//go:embed templates/main.go.txt
	mainText string
	//go:embed templates/walk.sh
	scriptText string
	//go:embed templates/walk.py
	pythonText string
)

type newFile struct{ name, text string }

func configFiles(task string) []newFile {
	return []newFile{{Config, strings.Replace(configText, "TASK", task, 1)}, {"farmrun.schema.json", string(config.Schema())}}
}

// Command makes a campaign in dir whose tasks run a script.
func Command(dir string) error {
	return create(dir, append(configFiles("command: sh walk.sh {steps} {right} {_seed}\noutput: json"), newFile{"walk.sh", scriptText}))
}

// Python makes a campaign in dir whose tasks are a Python function. It needs only the standard library.
func Python(dir string) error {
	return create(dir, append(configFiles("python: walk.py:walk\n# interpreter: .venv/bin/python # by default, python3 on PATH"), newFile{"walk.py", pythonText}))
}

// Go makes a campaign in dir that is a Go module. It builds against the farmrun in the folder
// source or, if that is empty, against the one that is running.
func Go(ctx context.Context, dir, source string) error {
	entries, _ := os.ReadDir(dir) // create explains a folder that cannot be used
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".go" {
			return existsError(filepath.Join(dir, entry.Name()))
		}
	}
	lib, err := findLibrary(ctx, source, thisBuild())
	if err != nil {
		return err
	}
	module, err := lib.moduleFiles()
	if err != nil {
		return err
	}
	return create(dir, append(append(configFiles("program: . # the Go package in this folder, built for you"), newFile{"main.go", mainText}), module...))
}

func existsError(path string) error {
	return fmt.Errorf("%s exists already, so nothing was made; name a new folder", path)
}

// create writes all the files or none, and replaces nothing.
func create(dir string, files []newFile) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("cannot make the folder %s: %w", dir, errors.Unwrap(err))
	}
	for i, f := range files {
		if err := writeNew(filepath.Join(dir, f.name), f.text); err != nil {
			for _, made := range files[:i] {
				_ = os.Remove(filepath.Join(dir, made.name))
			}
			return err
		}
	}
	return nil
}

func writeNew(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return existsError(path)
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	err = errors.Join(err, f.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

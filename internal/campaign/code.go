package campaign

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/campaign/fingerprint"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// code is the files that a plan's results depend on.
type code struct {
	reader *fingerprint.Reader
	taken  time.Time
	live   map[string]string // digests of the files that tasks read as they run
	fixed  map[string]string // of those that the run has read for good
	built  bool              // the program has no sources to go by
}

// newReader returns a reader that passes over the campaign's own files.
func newReader(cfg *config.Config) *fingerprint.Reader {
	database := strings.TrimPrefix(cfg.Store, sqlitePrefix)
	own := append(output.SinkFiles(cfg), cfg.Path, filepath.Join(cfg.Dir, file.SafeName(cfg.Top().Name)+".html"))
	var layouts []folder.Layout
	for _, part := range cfg.Top().Parts() {
		layouts = append(layouts, Folders(part, ""))
	}
	return fingerprint.NewReader(cfg.Dir, filepath.Join(StateDir(cfg), "digests.json"), func(path string) bool {
		return slices.Contains(own, path) || strings.HasPrefix(path, database) || slices.ContainsFunc(layouts, func(l folder.Layout) bool { return l.Holds(path) })
	})
}

// dependOn adds files, folders or patterns that a setting names.
func (p *Plan) dependOn(digests map[string]string, key string, paths ...string) error {
	if p.Depends.Off {
		return nil
	}
	defer p.code.reader.Save()
	for _, path := range paths {
		if err := p.code.reader.Add(digests, p.code.reader.Name(path)); err != nil {
			return fmt.Errorf("%s: %s: %w", p.Place(key), key, err)
		}
	}
	return nil
}

// DependOnImports adds the files that CheckPython has found.
func (p *Plan) DependOnImports(names []string) error {
	var paths []string
	for _, name := range names {
		paths = append(paths, p.code.reader.Path(name))
	}
	return p.dependOn(p.code.live, "python", paths...)
}

// dependOnProgram adds the running program: by its sources if farmrun has built it, and else by its content.
func (p *Plan) dependOnProgram() error {
	binary, _ := os.Executable()
	data, err := os.ReadFile(fingerprint.Sources(binary))
	var sources map[string]string
	if err != nil || json.Unmarshal(data, &sources) != nil || p.Config.Program == "" {
		p.code.built = !p.Program.Hosted
		if info, err := os.Stat(p.Config.Program); err != nil || info.IsDir() {
			return nil
		}
		return p.dependOn(p.code.fixed, "program", p.Config.Program)
	}
	for name, digest := range sources {
		if !filepath.IsAbs(name) {
			name = filepath.Join(p.Config.Program, name)
		}
		p.code.fixed[p.code.reader.Name(name)] = digest
	}
	return nil
}

// Fingerprint returns nil if the config turns it off.
func (p *Plan) Fingerprint() *store.Fingerprint {
	if p.Depends.Off {
		return nil
	}
	f := &store.Fingerprint{Files: maps.Clone(p.code.fixed), Built: p.code.built, Taken: p.code.taken.UnixNano()}
	maps.Copy(f.Files, p.code.live)
	return f
}

// RecordCode returns what a run's record says of its code, given the running program's digest.
func (p *Plan) RecordCode(program string) string {
	record := map[string]any{"program": program}
	if f := p.Fingerprint(); f != nil {
		record["files"] = f.Files
	}
	if len(p.Digests) > 0 {
		record["stages"] = p.Digests
	}
	text, _ := json.Marshal(record) // of text
	return string(text)
}

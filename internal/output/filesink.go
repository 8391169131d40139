package output

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/output/flat"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/sink"
)

// fileFormats are the types of the file sinks.
var fileFormats = []string{flat.CSV, flat.JSONL, flat.Parquet}

type fileOptions struct {
	Path string `json:"path"`
	Meta bool   `json:"meta"`
	Raw  bool   `json:"raw"`
}

func decodeFileOptions(spec sink.Spec) (o fileOptions, err error) {
	if err := spec.Decode(&o); err != nil {
		return o, err
	}
	if o.Path == "" || strings.HasSuffix(o.Path, "/") {
		return o, errors.New(`"path" must name the file to write`)
	}
	o.Path = spec.Path(o.Path)
	if stage := store.OpaqueEntry(spec).Get().Stage; stage != "" {
		o.Path = withSuffix(o.Path, stage)
	}
	return o, nil
}

// withSuffix turns results.csv into results_NAME.csv.
func withSuffix(path, name string) string {
	ext := filepath.Ext(path)
	return strings.TrimSuffix(path, ext) + "_" + file.SafeName(name) + ext
}

// checkFileSink reports what would keep a campaign from writing path. It changes nothing.
func checkFileSink(path, campaign string) error {
	if _, _, err := inspect(path, campaign, ""); err != nil {
		return err
	}
	if err := file.CheckFolder(path); err != nil {
		return fmt.Errorf("%w; give the sink another path", err)
	}
	return nil
}

// fileOpener returns the opener of one of the fileFormats.
func fileOpener(format string) sink.Opener {
	return func(_ context.Context, spec sink.Spec) (sink.Sink, error) {
		o, err := decodeFileOptions(spec)
		if err != nil {
			return nil, err
		}
		entry := store.OpaqueEntry(spec).Get()
		s := &fileSink{format: format, options: o, notice: entry.Notice, files: map[string]*tableFile{}}
		if err := s.Align(entry.Campaign); err != nil {
			return nil, err
		}
		return s, nil
	}
}

// A fileSink keeps a file for each table, which is whole at every moment and holds each result once.
// It is a sink.Resumer and a store.Publisher.
type fileSink struct {
	format   string
	options  fileOptions
	notice   func(string)
	campaign *store.Campaign
	files    map[string]*tableFile // by table
}

// pathOf leaves the sink's own path with the table that has it, also when a driver has
// since gained a function.
func (s *fileSink) pathOf(c *store.Campaign, t *store.Table) string {
	own := file.Resolve(s.options.Path)
	if r, _ := readRecord(own); len(c.Tables) == 1 || r.Table == t.Name && exists(own) {
		return own
	}
	return file.Resolve(withSuffix(s.options.Path, t.Function))
}

// abandon keeps Close from showing what was written: the files are now another run's.
func (s *fileSink) abandon() {
	for _, f := range s.files {
		f.loaded = false
	}
}

func (s *fileSink) Align(c *store.Campaign) error {
	s.campaign = c
	for i := range c.Tables {
		t := &c.Tables[i]
		f := s.files[t.Name]
		if f == nil {
			f = &tableFile{path: s.pathOf(c, t), format: s.format, campaign: c.Name, uuid: c.UUID, table: t,
				options: flat.Options{Meta: s.options.Meta, Raw: s.options.Raw}}
			s.files[t.Name] = f
		}
		if !f.loaded || f.checkUnchanged() != nil {
			if err := f.load(c, s.notice); err != nil {
				return err
			}
		}
		f.align(c, t)
	}
	return nil
}

// LastSeq returns the position of the file that is furthest behind. The others skip what
// they have.
func (s *fileSink) LastSeq(context.Context) (int64, error) {
	if len(s.files) == 0 {
		return 0, nil
	}
	seq := int64(math.MaxInt64)
	for _, f := range s.files {
		seq = min(seq, f.seq)
	}
	return seq, nil
}

func (s *fileSink) Write(_ context.Context, batch sink.Batch) error {
	page := store.OpaquePage(batch).Get()
	f := s.files[page.Table.Name]
	if f == nil || !f.loaded {
		return store.ErrRewind
	}
	if page.Table != f.table {
		changed := f.align(s.campaign, page.Table)
		if changed {
			return store.ErrRewind
		}
	}
	f.table = page.Table
	err := f.write(page.Results)
	if negative, ok := errors.AsType[*flat.NegativeError](err); ok {
		f.restartSigned(negative.Index)
		return store.ErrRewind
	} else if err != nil {
		f.loaded = false
		return err
	}
	s.advance(batch.Seq(batch.Len() - 1))
	return nil
}

// advance moves every file on: results come in sequence, so none has missed one of its own.
func (s *fileSink) advance(seq int64) {
	for _, f := range s.files {
		f.seq = max(f.seq, seq)
	}
}

func (s *fileSink) Publish(seq int64, final bool) error {
	s.advance(seq)
	for _, f := range s.files {
		if err := f.publish(final); err != nil {
			f.loaded = false
			return err
		}
	}
	return nil
}

func (s *fileSink) Close() (err error) {
	for _, f := range s.files {
		err = errors.Join(err, f.close())
	}
	return err
}

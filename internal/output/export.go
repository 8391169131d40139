package output

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/output/flat"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// ExportOptions are the flags of farmrun export.
type ExportOptions struct {
	Format   string // csv, jsonl or parquet; if empty, Path's extension decides
	Path     string // empty or "-" for stdout
	Function string // whose table; needed where there are several
	Failed   bool   // the failures in place of the results
	All      bool   // also the rows outside the sweep
	Meta     bool   // add the bookkeeping columns
	Raw      bool   // leave formulas in CSV unguarded
	// Protected are the files that Path must not replace, such as the config and the store.
	Protected []string
}

// Export exports one snapshot, in sweep order and bounded memory. A file is replaced only
// once the export is complete.
func Export(ctx context.Context, st store.Store, o ExportOptions, stdout io.Writer) (rows int64, err error) {
	format, err := o.format()
	if err != nil {
		return 0, err
	}
	c, err := st.Campaign(ctx)
	if err != nil {
		return 0, err
	}
	table, err := choose(c, o.Function)
	if err != nil {
		return 0, err
	}
	q := store.Query{Function: table.Function, Failures: o.Failed, Outside: o.All}
	q.NoMeta = !o.Meta && len(table.Columns) > 0 // a table with no column shows _replicate
	options := flat.Options{Failed: o.Failed, Meta: o.Meta, Raw: o.Raw}
	fill := func(w io.Writer) (err error) {
		if format == flat.Parquet {
			rows, err = writeParquet(ctx, st, q, options, w)
		} else {
			rows, err = writeLines(ctx, st, q, format, options, w)
		}
		return err
	}
	if o.Path == "" || o.Path == "-" {
		err = fill(stdout)
	} else if err = o.toFile(fill); err != nil {
		err = fmt.Errorf("cannot export to %s: %w", o.Path, err)
	}
	return rows, err
}

func (o ExportOptions) format() (string, error) {
	switch format := strings.ToLower(o.Format); format {
	case flat.CSV, flat.JSONL, flat.Parquet:
		return format, nil
	case "":
	default:
		return "", fmt.Errorf("unknown format %q; choose csv, jsonl or parquet", o.Format)
	}
	switch strings.ToLower(filepath.Ext(o.Path)) {
	case "", ".csv", ".txt":
		return flat.CSV, nil
	case ".jsonl", ".ndjson":
		return flat.JSONL, nil
	case ".parquet", ".pq":
		return flat.Parquet, nil
	}
	return "", fmt.Errorf("cannot tell the format of %s; end its name in .csv, .jsonl or .parquet, or give --format", o.Path)
}

func choose(c *store.Campaign, function string) (*store.Table, error) {
	var names []string
	for i, t := range c.Tables {
		if function == "" && len(c.Tables) == 1 || function != "" && function == t.Function {
			return &c.Tables[i], nil
		}
		names = append(names, t.Function)
	}
	slices.Sort(names)
	switch {
	case len(names) == 0:
		return nil, store.ErrNoCampaign
	case function == "":
		return nil, fmt.Errorf("campaign %s has a table for each function; choose one with --function: %s",
			c.Name, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("campaign %s has no function %q; it has: %s", c.Name, function, strings.Join(names, ", "))
}

func (o ExportOptions) toFile(fill func(io.Writer) error) error {
	if file.Clobbers(o.Path, o.Protected) {
		return errors.New("the campaign needs that file; choose another name")
	}
	info, err := os.Stat(o.Path)
	if err == nil && info.IsDir() {
		return errors.New("it is a folder; name a file")
	}
	// A pipe, a device or an inherited descriptor such as /dev/stdout cannot be replaced.
	if err == nil && (!info.Mode().IsRegular() || o.Path == "/dev/stdout" || strings.HasPrefix(o.Path, "/dev/fd/")) {
		f, err := os.OpenFile(o.Path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(f), f.Close())
	}
	dir := filepath.Dir(o.Path)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no folder %s; create it first", dir)
	}
	return file.Replace(o.Path, fill)
}

func writeLines(ctx context.Context, st store.Store, q store.Query, format string, o flat.Options, w io.Writer) (rows int64, err error) {
	const chunk = 256 << 10
	var lines *flat.Lines
	buf := make([]byte, 0, 2*chunk)
	err = st.Read(ctx, q, func(t *store.Table) error {
		lines = flat.NewLines(format, t, o)
		buf = lines.AppendHeader(buf)
		return nil
	}, func(r *store.Row) error {
		rows++
		if buf = lines.Append(buf, r); len(buf) < chunk {
			return nil
		}
		_, err := w.Write(buf)
		buf = buf[:0]
		return err
	})
	if err == nil {
		_, err = w.Write(buf)
	}
	return rows, err
}

func writeParquet(ctx context.Context, st store.Store, q store.Query, o flat.Options, w io.Writer) (rows int64, err error) {
	if o.Signed, err = findSigned(ctx, st, q); err != nil {
		return 0, err
	}
	var p *flat.ParquetWriter
	err = st.Read(ctx, q, func(t *store.Table) error {
		p = flat.NewParquet(w, t, o)
		return nil
	}, func(r *store.Row) error {
		rows++
		return p.Write(r)
	})
	if err != nil {
		return rows, err
	}
	return rows, p.Close()
}

// findSigned returns the Uint columns that hold a negative number. It reads rows only where
// there is a Uint column.
func findSigned(ctx context.Context, st store.Store, q store.Query) (signed []int, err error) {
	errNone := errors.New("no Uint column")
	var open []int
	err = st.Read(ctx, q, func(t *store.Table) error {
		for i, c := range t.Columns {
			if c.Type == value.Uint {
				open = append(open, i)
			}
		}
		if len(open) == 0 {
			return errNone
		}
		return nil
	}, func(r *store.Row) error {
		for _, i := range open {
			if n, _ := r.Cells[i].Int(); n < 0 && !slices.Contains(signed, i) {
				signed = append(signed, i)
			}
		}
		return nil
	})
	if errors.Is(err, errNone) {
		return nil, nil
	}
	return signed, err
}

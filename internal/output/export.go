package output

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	Where    []store.Condition
	Columns  []string // if set, only these, in this order
	// Protected are the files that Path must not replace, such as the config and the store.
	Protected []string
	LeftOut   *int64 // if set, gets the number of rows that only All would add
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
	table, err := chooseTable(c, o.Function)
	if err != nil {
		return 0, err
	}
	if err := store.CheckColumns(c, o.Where); err != nil {
		return 0, err
	}
	options := flat.Options{Failed: o.Failed, Meta: o.Meta, Raw: o.Raw}
	read := o.reader(ctx, st, table)
	if o.Columns != nil { // which stand for the bookkeeping too
		options = flat.Options{Raw: o.Raw}
	}
	fill := func(w io.Writer) (err error) {
		// Parquet's types come before its rows, so where they depend on the rows, those are read twice.
		if format == flat.Parquet && (o.Failed || slices.ContainsFunc(table.Columns, isUint)) {
			options.Signed, err = findSigned(read)
			if err != nil {
				return err
			}
		}
		rows, err = writeRows(read, format, options, w)
		return err
	}
	if o.Path == "" || o.Path == "-" {
		err = fill(stdout)
		return rows, err
	}
	if err := o.toFile(fill); err != nil {
		return rows, fmt.Errorf("cannot export to %s: %w", o.Path, err)
	}
	return rows, nil
}

// A reader goes through the rows and columns of an export, as store.Store's Read does.
type reader func(begin func(*store.Table) error, row func(*store.Row) error) error

func (o ExportOptions) reader(ctx context.Context, st store.Store, table *store.Table) reader {
	q := store.Query{Function: table.Function, Failures: o.Failed, Stderr: o.Failed, Outside: o.All, LeftOut: o.LeftOut, Where: o.Where}
	isBookkeeping := func(name string) bool { return strings.HasPrefix(name, "_") }
	q.NoMeta = !o.Meta && !slices.ContainsFunc(o.Columns, isBookkeeping) && len(table.Columns) > 0 // a table with no column shows _replicate
	if o.Columns != nil {
		q.Only = func(c *store.Column) bool {
			return slices.ContainsFunc(o.Columns, func(name string) bool { return strings.HasPrefix(name, c.Name) }) // as x_result has
		}
	}
	return func(begin func(*store.Table) error, row func(*store.Row) error) error {
		narrow := func(r *store.Row) *store.Row { return r }
		return st.Read(ctx, q, func(t *store.Table) (err error) {
			err = store.CheckWhere(t, o.Where, o.Failed)
			if err == nil && o.Columns != nil {
				t, narrow, err = flat.Choose(t, o.Columns, flat.Options{Failed: o.Failed, Meta: o.Meta})
			}
			if err != nil {
				return err
			}
			return begin(t)
		}, func(r *store.Row) error { return row(narrow(r)) })
	}
}

func (o ExportOptions) format() (string, error) {
	switch format := strings.ToLower(o.Format); format {
	case flat.CSV, flat.JSONL, flat.Parquet, flat.Columns:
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

func chooseTable(c *store.Campaign, function string) (*store.Table, error) {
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
	if err := file.CheckTarget(o.Path, o.Protected); err != nil {
		return err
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
	return file.Replace(o.Path, fill)
}

func writeRows(read reader, format string, o flat.Options, w io.Writer) (rows int64, err error) {
	var out flat.Writer
	err = read(func(t *store.Table) error {
		out = flat.NewWriter(w, format, t, o)
		return nil
	}, func(r *store.Row) error {
		rows++
		return out.Write(r)
	})
	if err != nil {
		return rows, err
	}
	return rows, out.Close()
}

func isUint(c store.Column) bool { return c.Type == value.Uint }

// findSigned returns the Uint columns that hold a negative number.
func findSigned(read reader) (signed []int, err error) {
	var columns []store.Column
	err = read(func(t *store.Table) error {
		columns = t.Columns
		return nil
	}, func(r *store.Row) error {
		for i, cell := range r.Cells {
			if n, _ := cell.Int(); n < 0 && isUint(columns[i]) && !slices.Contains(signed, i) {
				signed = append(signed, i)
			}
		}
		return nil
	})
	return signed, err
}

package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver that farmrun uses
)

// An sqliteFile is a store in a folder of its own.
type sqliteFile struct {
	path string
	db   *sql.DB
}

func (r *rig) newSQLiteFile() (store, error) {
	dir, err := os.MkdirTemp(r.dir, "sqlite-")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "results.db")
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(FULL)") // connects only at the first query
	return &sqliteFile{path, db}, err
}

func (f *sqliteFile) address() string { return "sqlite:" + f.path }

func (f *sqliteFile) scan(query string, into ...any) error { return f.db.QueryRow(query).Scan(into...) }

func (f *sqliteFile) drop() {
	err := errors.Join(f.db.Close(), os.RemoveAll(filepath.Dir(f.path)))
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
	}
}

// reload runs one prepared INSERT for each row.
func (f *sqliteFile) reload(table string, n int) (float64, error) {
	rows, err := f.read(table)
	if err != nil {
		return 0, err
	}
	if len(rows) != n {
		return 0, fmt.Errorf("table %s has %d rows of %d", table, len(rows), n)
	}
	_, err = f.db.Exec("CREATE TABLE copied AS SELECT * FROM " + table + " LIMIT 0")
	if err != nil {
		return 0, err
	}
	began := time.Now()
	err = f.insert("copied", rows)
	return time.Since(began).Seconds(), err
}

func (f *sqliteFile) read(table string) ([][]any, error) {
	cursor, err := f.db.Query("SELECT * FROM " + table)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	columns, err := cursor.Columns()
	if err != nil {
		return nil, err
	}
	var rows [][]any
	for cursor.Next() {
		cells := make([]any, len(columns))
		into := make([]any, len(columns))
		for i := range cells {
			into[i] = &cells[i]
		}
		err := cursor.Scan(into...)
		if err != nil {
			return nil, err
		}
		rows = append(rows, cells)
	}
	return rows, cursor.Err()
}

func (f *sqliteFile) insert(table string, rows [][]any) error {
	tx, err := f.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // fails after a commit
	insert, err := tx.Prepare("INSERT INTO " + table + " VALUES (?" + strings.Repeat(", ?", len(rows[0])-1) + ")")
	if err != nil {
		return err
	}
	defer insert.Close()
	for _, cells := range rows {
		_, err := insert.Exec(cells...)
		if err != nil {
			return err
		}
	}
	return tx.Commit()
}

package sqlite

import (
	"context"
	"encoding/binary"
	"math"
	"strconv"
	"sync"
	"time"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// This file calls SQLite's own interface. The database/sql driver around it allocates for each value
// that goes in or comes out, which costs more than all that SQLite does with a row of numbers.

// A handle is an open database. It serves one goroutine at a time.
type handle struct {
	tls *libc.TLS
	db  uintptr
}

// A libraryError is SQLite's own.
type libraryError struct {
	code int32
	text string
}

func (e *libraryError) Error() string { return e.text }

var errNoMemory = &libraryError{lib.SQLITE_NOMEM, "out of memory"}

var initialise = sync.OnceFunc(lib.PatchIssue199) // as the driver does

func openHandle(uri string) (*handle, error) {
	initialise()
	h := &handle{tls: libc.NewTLS()}
	var err error
	h.db, err = h.create(uri, func(name, result uintptr) int32 {
		return lib.Xsqlite3_open_v2(h.tls, name, result, lib.SQLITE_OPEN_READWRITE|lib.SQLITE_OPEN_CREATE|lib.SQLITE_OPEN_NOMUTEX|lib.SQLITE_OPEN_URI, 0)
	})
	if err != nil {
		h.close()
		return nil, err
	}
	off := libc.NewVaList(int32(0), uintptr(0)) // or a quoted name that is no column would be a string
	defer libc.Xfree(h.tls, off)
	lib.Xsqlite3_db_config(h.tls, h.db, lib.SQLITE_DBCONFIG_DQS_DDL, off)
	lib.Xsqlite3_db_config(h.tls, h.db, lib.SQLITE_DBCONFIG_DQS_DML, off)
	return h, nil
}

// create makes a call that takes a text and fills in a pointer.
func (h *handle) create(text string, call func(text, result uintptr) int32) (uintptr, error) {
	const size = 8
	in, err := libc.CString(text)
	if err != nil {
		return 0, errNoMemory
	}
	defer libc.Xfree(h.tls, in)
	result := h.tls.Alloc(size)
	defer h.tls.Free(size)
	clear(libc.GoBytes(result, size))
	err = h.check(call(in, result))
	return uintptr(binary.NativeEndian.Uint64(libc.GoBytes(result, size))), err
}

func (h *handle) check(code int32) error {
	switch {
	case code == lib.SQLITE_OK || code == lib.SQLITE_ROW || code == lib.SQLITE_DONE:
		return nil
	case h.db == 0:
		return &libraryError{code, libc.GoString(lib.Xsqlite3_errstr(h.tls, code))}
	}
	return &libraryError{code, libc.GoString(lib.Xsqlite3_errmsg(h.tls, h.db))}
}

// changes returns how many rows the last statement has changed.
func (h *handle) changes() int64 { return lib.Xsqlite3_changes64(h.tls, h.db) }

// interruptWith stops any statement when ctx ends, until release is called.
func (h *handle) interruptWith(ctx context.Context) (release func()) {
	released := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		tls := libc.NewTLS()
		defer tls.Close()
		for { // since SQLite forgets an interruption that comes before the statement starts
			lib.Xsqlite3_interrupt(tls, h.db)
			select {
			case <-released:
				return
			case <-time.After(lockPoll):
			}
		}
	})
	return func() {
		if !prevent() {
			released <- struct{}{}
		}
	}
}

func (h *handle) close() {
	lib.Xsqlite3_close_v2(h.tls, h.db)
	h.tls.Close()
}

// A statement is prepared, and must be closed before its handle.
type statement struct {
	*handle
	stmt uintptr
	data uintptr // of the bound texts and blobs
}

func (h *handle) prepare(sql string) (_ *statement, err error) {
	s := &statement{handle: h}
	s.stmt, err = h.create(sql, func(sql, result uintptr) int32 { return lib.Xsqlite3_prepare_v2(h.tls, h.db, sql, -1, result, 0) })
	return s, err
}

// bind starts the statement anew. $N takes the Nth argument, and each ? the one of its own place.
func (s *statement) bind(args *arguments) error {
	lib.Xsqlite3_reset(s.tls, s.stmt) // it would repeat the last error
	libc.Xfree(s.tls, s.data)
	s.data = libc.Xmalloc(s.tls, libc.Tsize_t(len(args.data)+1))
	if s.data == 0 {
		return errNoMemory
	}
	copy(libc.GoBytes(s.data, len(args.data)), args.data)
	for i := range lib.Xsqlite3_bind_parameter_count(s.tls, s.stmt) {
		at, place := int(i), i+1
		if name := lib.Xsqlite3_bind_parameter_name(s.tls, s.stmt, place); name != 0 {
			at, _ = strconv.Atoi(libc.GoString(name)[1:])
			at--
		}
		var code int32
		switch a := args.list[at]; a.kind {
		case lib.SQLITE_INTEGER:
			code = lib.Xsqlite3_bind_int64(s.tls, s.stmt, place, a.number)
		case lib.SQLITE_FLOAT:
			code = lib.Xsqlite3_bind_double(s.tls, s.stmt, place, math.Float64frombits(uint64(a.number)))
		case lib.SQLITE_TEXT:
			code = lib.Xsqlite3_bind_text(s.tls, s.stmt, place, s.data+uintptr(a.number), a.size, lib.SQLITE_STATIC)
		case lib.SQLITE_BLOB:
			code = lib.Xsqlite3_bind_blob(s.tls, s.stmt, place, s.data+uintptr(a.number), a.size, lib.SQLITE_STATIC)
		default:
			code = lib.Xsqlite3_bind_null(s.tls, s.stmt, place)
		}
		if code != lib.SQLITE_OK {
			return s.check(code)
		}
	}
	return nil
}

// step goes to the next row, if there is one.
func (s *statement) step() (bool, error) {
	code := lib.Xsqlite3_step(s.tls, s.stmt)
	return code == lib.SQLITE_ROW, s.check(code)
}

// run runs a statement that gives no rows.
func (s *statement) run(args *arguments) error {
	err := s.bind(args)
	if err == nil {
		_, err = s.step()
	}
	return err
}

func (s *statement) columns() int { return int(lib.Xsqlite3_column_count(s.tls, s.stmt)) }

func (s *statement) name(column int) string {
	return libc.GoString(lib.Xsqlite3_column_name(s.tls, s.stmt, int32(column)))
}

// A stored is a value as SQLite holds it. Its data last until the next step.
type stored struct {
	kind  int32
	whole int64
	float float64
	data  []byte
}

func (s *statement) read(column int, into *stored) {
	v := lib.Xsqlite3_column_value(s.tls, s.stmt, int32(column))
	into.kind = lib.Xsqlite3_value_type(s.tls, v)
	switch into.kind {
	case lib.SQLITE_INTEGER:
		into.whole = lib.Xsqlite3_value_int64(s.tls, v)
	case lib.SQLITE_FLOAT:
		into.float = lib.Xsqlite3_value_double(s.tls, v)
	case lib.SQLITE_TEXT, lib.SQLITE_BLOB:
		get := lib.Xsqlite3_value_blob
		if into.kind == lib.SQLITE_TEXT { // as UTF-8, whatever the file's encoding
			get = lib.Xsqlite3_value_text
		}
		at := get(s.tls, v)
		into.data = libc.GoBytes(at, int(lib.Xsqlite3_value_bytes(s.tls, v)))
	}
}

func (s *statement) close() {
	if s != nil {
		lib.Xsqlite3_finalize(s.tls, s.stmt) // it would repeat the last error
		libc.Xfree(s.tls, s.data)
	}
}

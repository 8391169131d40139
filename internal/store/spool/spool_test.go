package spool

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

var ours = Header{UUID: "one", Sweep: "digest", Forgets: 3}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func batch(number int64, size int) *store.Batch {
	r := store.Record{Params: value.AppendList(nil, 0), Body: value.AppendBytes(value.AppendList(nil, 1), bytes.Repeat([]byte{7}, size))}
	return &store.Batch{Number: number, Run: 2, Records: r.Append(r.Append(nil)),
		Signatures: []store.Signature{{Function: "f", Results: []value.Column{{Name: "x", Type: value.Bytes}}}}}
}

func leave(t *testing.T, dir string, h Header, numbers ...int64) {
	t.Helper()
	s := New(dir, "c", h, 1<<20)
	for _, n := range numbers {
		must(t, s.Append(batch(n, 10)))
	}
	must(t, s.Close())
}

func recovered(t *testing.T, dir string, h Header) (numbers []int64, notices []string, remove func() error) {
	t.Helper()
	notices, remove, err := Recover(dir, "c", h.UUID, func(got Header, b *store.Batch) error {
		if got != h || !reflect.DeepEqual(b, batch(b.Number, 10)) {
			t.Errorf("recovered %v, %v", got, b)
		}
		numbers = append(numbers, b.Number)
		return nil
	})
	must(t, err)
	return numbers, notices, remove
}

func files(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "c.spool", "*"))
	return paths
}

func wantGone(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		t.Fatalf("%s exists", path)
	}
}

func TestEndlessUseKeepsOrderWithinTheLimit(t *testing.T) {
	const limit = 8000
	dir := filepath.Join(t.TempDir(), ".farm")
	s := New(dir, "c", ours, limit)
	wantGone(t, dir)
	in, out := int64(0), int64(0)
	for in < 150 || s.Len() > 0 {
		if in < 150 {
			err := s.Append(batch(in, 10))
			if err == nil {
				in++
				continue
			}
			if !errors.Is(err, ErrFull) || s.Len() < 15 {
				t.Fatalf("with %d batches: %v", s.Len(), err)
			}
		}
		var size int64
		for _, path := range files(dir) {
			info, err := os.Stat(path)
			must(t, err)
			size += info.Size()
		}
		b, err := s.Oldest()
		if err != nil || !reflect.DeepEqual(b, batch(out, 10)) || size > limit || int64(s.Len()) != in-out {
			t.Fatalf("batch %d: %v, %v; %d bytes, %d batches", out, b, err, size, s.Len())
		}
		must(t, s.Drop())
		out++
	}
	must(t, s.Close())
	wantGone(t, dir)
}

func TestEmptySpoolAdmitsOneOversizedBatch(t *testing.T) {
	s := New(t.TempDir(), "c", ours, 100)
	must(t, s.Append(batch(1, 5000)))
	if err := s.Append(batch(2, 1)); !errors.Is(err, ErrFull) {
		t.Fatal(err)
	}
	must(t, s.Close())
}

func TestRefusedWriteLeavesTheSpoolIntact(t *testing.T) {
	dir := t.TempDir()
	s := New(dir, "c", ours, 1<<30)
	must(t, s.Append(batch(1, 10)))
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: old.Max}))
	inOld, inNew := s.Append(batch(2, 1<<20)), s.Append(batch(2, 1<<20))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old))
	if !errors.Is(inOld, ErrFull) || !errors.Is(inNew, ErrFull) {
		t.Fatal(inOld, inNew)
	}
	must(t, s.Append(batch(3, 10)))
	must(t, s.Close())
	if got, notices, _ := recovered(t, dir, ours); !slices.Equal(got, []int64{1, 3}) || notices != nil {
		t.Fatal(got, notices)
	}
}

func TestRecoverYieldsWhatWaitsFromEveryRunOfThisStoreOnly(t *testing.T) {
	dir, theirs := filepath.Join(t.TempDir(), ".farm"), Header{UUID: "two"}
	s := New(dir, "c", ours, 1<<20)
	must(t, errors.Join(s.Append(batch(7, 10)), s.Append(batch(8, 10)), s.Drop(), s.Close()))
	leave(t, dir, theirs, 99)
	leave(t, dir, ours, 1, 2)
	recovered(t, dir, ours)
	got, notices, remove := recovered(t, dir, ours)
	if !slices.Equal(got, []int64{8, 1, 2}) || len(notices) != 1 || !strings.Contains(notices[0], "another store") {
		t.Fatal(got, notices)
	}
	must(t, remove())
	got, notices, remove = recovered(t, dir, theirs)
	if !slices.Equal(got, []int64{99}) || notices != nil {
		t.Fatal(got, notices)
	}
	must(t, remove())
	wantGone(t, dir)
}

func TestTornOrZeroedTailLosesOnlyThatTail(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, ours, 1, 2)
	leave(t, dir, ours, 3)
	path := files(dir)[0]
	whole, err := os.ReadFile(path)
	must(t, err)
	frame, _ := encodeBatch(batch(1, 10))
	second, first := len(whole)-len(frame), len(whole)-2*len(frame)
	for cut := range whole {
		want := []int64{3}
		if cut >= second {
			want = []int64{1, 3}
		}
		for _, zeros := range []int{0, len(whole) - cut} {
			must(t, os.WriteFile(path, append(whole[:cut:cut], make([]byte, zeros)...), 0o600))
			clean := zeros == 0 && (cut == 0 || cut == first || cut == second)
			if got, notices, _ := recovered(t, dir, ours); !slices.Equal(got, want) || (notices == nil) != clean {
				t.Fatalf("cut at %d, then %d zeros: %v, %v", cut, zeros, got, notices)
			}
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, ours, 1)
	must(t, os.WriteFile(files(dir)[0], le.AppendUint32([]byte(magic), version+1), 0o600))
	if _, _, err := Recover(dir, "c", ours.UUID, nil); err == nil || !strings.Contains(err.Error(), "newer farmrun") {
		t.Fatal(err)
	}
}

func FuzzReplay(f *testing.F) {
	header, _ := encodeHeader(ours)
	frame, _ := encodeBatch(batch(1, 10))
	stray := batch(1, 10)
	stray.Signatures = nil
	strayFrame, _ := encodeBatch(stray)
	for _, seed := range [][]byte{frame, frame[frameHeader:], strayFrame, le.AppendUint64(le.AppendUint64([]byte{waiting}, 1<<30), 0)} {
		f.Add(seed)
	}
	check := func(_ Header, b *store.Batch) (err error) {
		var r store.Record
		for rest := b.Records; len(rest) > 0 && err == nil; {
			rest, err = r.Read(rest)
			if err == nil {
				_, _, _ = b.Signatures[r.Function], r.Params.String(), r.Body.String()
			}
		}
		return err
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = replay("", reader{file: bytes.NewReader(data), end: int64(len(data))}, check)
		whole := slices.Concat(header, data)
		_, err := replay("", reader{file: bytes.NewReader(whole), end: int64(len(whole))}, check)
		must(t, err)
		if b, err := decodeBatch(data); err == nil { // a fuzzer cannot get past the checksum
			must(t, check(ours, b))
		}
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > uint64(1<<20+1000*len(data)) {
			t.Fatalf("%d bytes allocated %d", len(data), after.TotalAlloc-before.TotalAlloc)
		}
	})
}

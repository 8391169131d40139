package share

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
)

// TestMain seeds the properties; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	for name, setting := range map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, setting); err != nil {
			panic(err)
		}
	}
	m.Run()
}

type tester interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

var noise = func() []byte {
	b := make([]byte, 3*Window)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tester, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want an error with %q", err, text)
		}
	}
}

// host returns the cache and a reader of a host. The test has set TMPDIR.
func host(t tester, name string) (*Cache, *Reader) {
	t.Helper()
	c, err := Create(Dir("run", name))
	must(t, err)
	r := NewReader(c.dir)
	t.Cleanup(func() {
		r.Close()
		must(t, c.Close())
	})
	return c, r
}

func oneHost(t testing.TB) (*Cache, *Reader) {
	t.Setenv("TMPDIR", t.TempDir())
	return host(t, "a")
}

func put(t tester, c *Cache, number int, name, text string) Piece {
	t.Helper()
	p, err := c.Put(number, name, "", strings.NewReader(text))
	must(t, err)
	return p
}

func wantData(t tester, r *Reader, name string, before int, want string) []byte {
	t.Helper()
	got, err := r.Get(name, before)
	must(t, err)
	if got == nil || string(got) != want {
		t.Fatalf("%q before %d is %.20q, want %.20q", name, before, got, want)
	}
	return got
}

func wantNoPieces(t tester, c *Cache) {
	t.Helper()
	if entries, err := os.ReadDir(c.dir); err != nil || len(entries) != 1 {
		t.Fatalf("the folder holds %v (%v), want only its lock", entries, err)
	}
}

func TestTaskSeesTheLatestPieceSharedBeforeIt(t *testing.T) {
	c, r := oneHost(t)
	_, err := r.Get("matrix", 0)
	wantError(t, err, "there is none")
	put(t, c, 2, "matrix", "old")
	put(t, c, 3, "empty", "")
	wantData(t, r, "matrix", 4, "old")
	put(t, c, 10, "matrix", "new")
	wantData(t, r, "matrix", 11, "new")
	wantData(t, r, "matrix", 10, "old")
	wantData(t, r, "empty", 11, "")
	_, err = r.Get("matirx", 11)
	wantError(t, err, `this task has "empty", "matrix"; did you mean "matrix"?`)
	_, err = r.Path("empty", 3)
	wantError(t, err, `this task has "matrix"`)
}

func TestNamesAreAnyTextAndFilesKeepTheirs(t *testing.T) {
	c, r := oneHost(t)
	names := []string{"", "../up", "a/b", "A/b", "\x00\xff\n", strings.Repeat("long", 999)}
	for i, name := range names {
		_, err := c.Put(i, name, "label", strings.NewReader(name))
		must(t, err)
	}
	for _, name := range names {
		wantData(t, r, name, len(names), name)
		path, err := r.Path(name, len(names))
		must(t, err)
		if got, _ := os.ReadFile(path); string(got) != name || filepath.Base(path) != "label" {
			t.Errorf("%s holds %q", path, got)
		}
	}
	_, err := c.Put(9, "x", "../x", strings.NewReader(""))
	wantError(t, err, "not the base name")
}

func TestDigestIsXXH3Of128Bits(t *testing.T) {
	c, _ := oneHost(t)
	if got := put(t, c, 0, "x", "").Digest; got != "99aa06d3014798d86001c324468d497f" {
		t.Errorf("nothing has the digest %s", got)
	}
}

func TestWritingToSharedDataFaults(t *testing.T) {
	c, r := oneHost(t)
	put(t, c, 0, "x", "data")
	data := wantData(t, r, "x", 1, "data")
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() == nil {
			t.Error("the write went through")
		}
	}()
	data[0] = 0
}

func TestReleaseUnmapsOnlyWhatIsSuperseded(t *testing.T) {
	c, r := oneHost(t)
	put(t, c, 0, "fixed", "f")
	old := put(t, c, 1, "x", "old")
	fixed, data := wantData(t, r, "fixed", 2, "f"), wantData(t, r, "x", 2, "old")
	put(t, c, 2, "x", "new")
	c.Remove(old)
	wantData(t, r, "x", 3, "new")
	if string(data) != "old" {
		t.Errorf("the removed piece reads %q", data)
	}
	r.Release(3)
	if again := wantData(t, r, "fixed", 3, "f"); len(r.mapped) != 2 || &again[0] != &fixed[0] {
		t.Errorf("%d pieces are mapped, and the fixed one moved from %p to %p", len(r.mapped), fixed, again)
	}
	if allocs := testing.AllocsPerRun(1000, func() { r.Release(3); _, _ = r.Get("x", 3) }); allocs > 0 {
		t.Errorf("a repeated Release and Get allocate %v times", allocs)
	}
}

func TestReadersRunBesidePuts(t *testing.T) {
	c, r := oneHost(t)
	var readers sync.WaitGroup
	for i := range 50 {
		put(t, c, i, "x", string(noise[i:i+9]))
		readers.Go(func() {
			if got, err := r.Get("x", i+1); err != nil || !bytes.Equal(got, noise[i:i+9]) {
				t.Errorf("piece %d is %x (%v)", i, got, err)
			}
		})
	}
	readers.Wait()
}

func TestFailedPutLeavesNothing(t *testing.T) {
	c, _ := oneHost(t)
	_, err := c.Put(0, "x", "", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("disk gone"))))
	wantError(t, err, `cannot read shared data "x": disk gone`)
	wantNoPieces(t, c)
	must(t, c.Close())
	_, err = c.Put(0, "x", "", strings.NewReader(""))
	wantError(t, err, "closed")
	if _, err := os.Stat(c.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the folder outlives Close: %v", err)
	}
}

func TestHostWithoutRoomSaysWhatToDo(t *testing.T) {
	c, _ := oneHost(t)
	_, err := c.Transfer(Piece{Name: "huge", Size: 1 << 60}, false, nil)
	wantError(t, err, `no room for shared data "huge"`, "1.0 EiB", os.TempDir(), "set TMPDIR")

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: Window, Max: limit.Max}))
	_, err = c.Put(0, "big", "", bytes.NewReader(noise))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	wantError(t, err, `no room for shared data "big"`, "6.0 MiB", "set TMPDIR")
	wantNoPieces(t, c)
}

func TestCreateRemovesOnlyWhatKilledRunsLeftOnThisHost(t *testing.T) {
	live, _ := oneHost(t)
	killed := func(token, host string) string {
		c, err := Create(Dir(token, host))
		must(t, err)
		put(t, c, 0, "x", "x")
		must(t, c.lock.Close())
		return c.dir
	}
	withoutLock := func(token string, age time.Duration) string {
		dir := Dir(token, "a")
		must(t, os.Mkdir(dir, 0o700))
		must(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-age)))
		return dir
	}
	stays := map[string]bool{live.dir: true}
	stays[killed("elsewhere", "b")] = true
	stays[killed("dead", "a")] = false
	stays[withoutLock("starting", 0)] = true
	stays[withoutLock("abandoned", 2*unlockedAge)] = false

	c, err := Create(Dir("new", "a"))
	must(t, err)
	defer c.Close()
	_, err = Create(live.dir)
	wantError(t, err, "exists")
	for dir, want := range stays {
		if info, err := os.Stat(dir); (err == nil) != want || want && info.Mode().Perm() != 0o700 {
			t.Errorf("%s: %v, %v; should it stay? %v", dir, info, err, want)
		}
	}

	again, err := Create(killed("relaunched", "a"))
	must(t, err)
	defer again.Close()
	wantNoPieces(t, again)
}

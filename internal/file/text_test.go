package file

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.txt")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(path string, o TextOptions) (string, error) {
	f, err := OpenText(path, o)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	var text strings.Builder
	for lines := f.Lines(); ; {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
		text.WriteString(string(line) + "\n")
	}
}

func TestEverySavedFormReadsAsTheCleanText(t *testing.T) {
	// The filler puts line ends and the only accent on and past the edges of buffers.
	clean := strings.Repeat("ab\n", 50_000) + "\nZürich €5\n"
	for name, form := range map[string]struct {
		encoding.Encoding
		setting string
	}{
		"plain":         {encoding.Nop, ""},
		"marked":        {unicode.UTF8BOM, "latin1"},
		"1252":          {charmap.Windows1252, "windows-1252"},
		"16le":          {unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), ""},
		"16be":          {unicode.UTF16(unicode.BigEndian, unicode.UseBOM), ""},
		"16le unmarked": {unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf-16le"},
		"16be unmarked": {unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "utf-16be"},
		"32le":          {utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "utf-32le"},
		"32le marked":   {utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "utf-32le"},
		"32be":          {utf32.UTF32(utf32.BigEndian, utf32.UseBOM), "utf-32be"},
	} {
		for _, text := range []string{
			clean, clean + "\x1a", strings.TrimSuffix(clean, "\n"),
			strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", "\r\r\n"),
		} {
			saved, err := form.NewEncoder().String(text)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := read(save(t, saved), TextOptions{Encoding: form.setting}); got != clean {
				t.Errorf("%s, ending %q: read %d bytes, not %d; %v", name, text[len(text)-3:], len(got), len(clean), err)
			}
		}
	}
}

func TestNamedEncodingIsUsed(t *testing.T) {
	if got, err := read(save(t, "\xcc\xe8\xf0"), TextOptions{Encoding: "windows-1251"}); got != "Мир\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatIsNotTextIsRefusedWithItsCause(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		save(t, "é\nok\n\xe9\n"):                          "in:3: this line is not UTF-8",
		save(t, "city\r\n\xcc\xe8\xf0\r\n"):               `in:2: this line is not UTF-8; save the file as UTF-8, or for a table, lines or commands file set "encoding"`,
		save(t, "\ufeffa\n\xe9"):                          "in:2: this line is not UTF-8",
		save(t, strings.Repeat("é\r\n", 50_000)+"\xe9\n"): "in:50001: this line is not UTF-8",
		save(t, "a\x00\n\x00"):                            "such as utf-16le",
		save(t, "one line\nand\x00 more\n"):               "in:2: a NUL byte",
		save(t, "PK\x03\x04rest"):                         "save the sheet as CSV",
		save(t, "a\n"+strings.Repeat("x", MaxLine+1)):     "in:2: the line is longer",
		strings.Replace(save(t, ""), ".txt", ".tx", 1):    `did you mean "in.txt"?`,
		t.TempDir(): "is a folder",
		pipe:        "is a pipe",
	} {
		if _, err := read(path, TextOptions{Name: "in"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"\ufeffa\r\r\nb\r\x1a", "\xff\xfea\x00\r\x00", "a\n\xe9"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, content string, pick uint8) {
		names := Encodings()
		got, err := read(save(t, content), TextOptions{Name: "in", Encoding: names[int(pick)%len(names)]})
		if err != nil && !strings.HasPrefix(err.Error(), "in") {
			t.Errorf("the error does not name the file: %v", err)
		}
		if !utf8.ValidString(got) || strings.ContainsAny(got, "\r\x00") {
			t.Errorf("got %q", got)
		}
	})
}

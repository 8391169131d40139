package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

var encodings = []struct {
	name, mark string
	encoding   encoding.Encoding
}{
	{"utf-8", "\xef\xbb\xbf", nil},
	{"utf-32le", "\xff\xfe\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}, // before UTF-16, whose mark starts it
	{"utf-32be", "\x00\x00\xfe\xff", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{"utf-16le", "\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"utf-16be", "\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
	{"windows-1250", "", charmap.Windows1250},
	{"windows-1251", "", charmap.Windows1251},
	{"windows-1252", "", charmap.Windows1252},
	{"latin1", "", charmap.ISO8859_1},
	{"macintosh", "", charmap.Macintosh},
}

// Encodings returns the names that TextOptions.Encoding takes.
func Encodings() []string {
	names := make([]string, len(encodings))
	for i, e := range encodings {
		names[i] = e.name
	}
	return names
}

var otherFormats = []struct{ magic, what string }{
	{"PK\x03\x04", "a spreadsheet or a zip archive; save the sheet as CSV"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
	{"\x1f\x8b", "compressed with gzip; unpack it first"},
	{"PAR1\x15", "a Parquet file; save it as CSV or JSON Lines"},
	{"```", "inside a Markdown fence; remove the two lines that start with ```"},
	{`{\rtf`, "rich text; save it as plain text"},
}

func (f *Text) detect(name string) error {
	head, err := io.ReadAll(io.LimitReader(f.raw(), 1024))
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", f.Name, err)
	}
	for _, b := range otherFormats {
		if strings.HasPrefix(string(head), b.magic) {
			return fmt.Errorf("%s is %s", f.Name, b.what)
		}
	}
	if name == "" {
		name = unmarkedUTF16(head)
	}
	for _, e := range encodings {
		if e.mark != "" && strings.HasPrefix(string(head), e.mark) {
			name = e.name
			break
		}
	}
	for _, e := range encodings {
		if e.name == name {
			f.encoding = e.encoding
		}
	}
	return f.verify(name == "")
}

// unmarkedUTF16 recognises UTF-16 by the zero that stands beside each Latin letter or digit.
func unmarkedUTF16(head []byte) string {
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case zeros[1] > len(head)/4 && zeros[0] <= len(head)/32:
		return "utf-16le"
	case zeros[0] > len(head)/4 && zeros[1] <= len(head)/32:
		return "utf-16be"
	}
	return ""
}

// verify reads the whole text, since one late byte can show that it is not UTF-8.
func (f *Text) verify(guess bool) error {
	var s survey
	if err := s.read(f.Reader()); err != nil {
		return fmt.Errorf("cannot read %s: %w", f.Name, err)
	}
	switch {
	case s.nul > 0:
		return fmt.Errorf("%s:%d: a NUL byte: this is not a text file, or it is damaged; save it as UTF-8 text", f.Name, s.nul)
	case s.invalid == 0:
		return nil
	case !guess:
		return fmt.Errorf("%s:%d: this line is not valid UTF-8; save the whole file as UTF-8", f.Name, s.invalid)
	case s.wide > 0:
		return fmt.Errorf("%s:%d: this line is not UTF-8, though line %d has UTF-8 characters; save the whole file as UTF-8, or set \"encoding\"",
			f.Name, s.invalid, s.wide)
	}
	f.encoding = charmap.Windows1252
	f.Notice = fmt.Sprintf("%s:%d: not UTF-8, so the file is read as Windows-1252; if that is wrong, save it as UTF-8", f.Name, s.invalid)
	return nil
}

// A survey holds the first line with a NUL, with invalid UTF-8 and with valid UTF-8 beyond ASCII.
type survey struct{ nul, invalid, wide int }

func (s *survey) read(in *bufio.Reader) error {
	for line := 1; s.nul == 0; {
		chunk, err := in.Peek(in.Size())
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(chunk) == 0 {
			break
		}
		at := 0
		for at < len(chunk) && (err != nil || at+utf8.UTFMax <= len(chunk)) {
			if c := chunk[at]; c != 0 && c < utf8.RuneSelf {
				at++
			} else {
				at += s.note(chunk, at, line)
			}
		}
		line += bytes.Count(chunk[:at], []byte("\n"))
		if _, err := in.Discard(at); err != nil {
			return err
		}
	}
	return nil
}

// note records the character at chunk[at] and returns its size. The chunk starts on the given line.
func (s *survey) note(chunk []byte, at, line int) int {
	r, size := utf8.DecodeRune(chunk[at:])
	first := &s.wide
	if r == 0 {
		first = &s.nul
	} else if size == 1 {
		first = &s.invalid
	}
	if *first == 0 {
		*first = line + bytes.Count(chunk[:at], []byte("\n"))
	}
	return size
}

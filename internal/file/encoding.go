package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

var encodings = map[string]encoding.Encoding{
	"utf-8":        encoding.Nop, // the library's decoder would replace the bytes that must be refused
	"utf-16le":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"utf-16be":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"utf-32le":     utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
	"utf-32be":     utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	"windows-1250": charmap.Windows1250,
	"windows-1251": charmap.Windows1251,
	"windows-1252": charmap.Windows1252,
	"latin1":       charmap.ISO8859_1,
	"macintosh":    charmap.Macintosh,
}

// Encodings returns the names that TextOptions.Encoding takes.
func Encodings() []string { return slices.Sorted(maps.Keys(encodings)) }

// Reader returns the text from its start, as valid UTF-8 with LF line ends.
func (f *Text) Reader() *bufio.Reader {
	var decoder transform.Transformer = f.encoding.NewDecoder()
	if f.encoding != encodings["utf-32le"] { // whose mark starts with that of UTF-16
		decoder = unicode.BOMOverride(decoder)
	}
	decode := transform.Chain(decoder, &lineEnds{}, encoding.UTF8Validator)
	return bufio.NewReaderSize(transform.NewReader(f.Raw(), decode), 64<<10)
}

var otherFormats = []struct{ magic, what string }{
	{"PK\x03\x04", "a spreadsheet or a zip archive; save the sheet as CSV"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
	{"\x1f\x8b", "compressed with gzip; unpack it first"},
	{"PAR1\x15", "a Parquet file, which only `table` reads, with table_format: parquet or auto"},
	{"```", "inside a Markdown fence; remove the two lines that start with ```"},
	{`{\rtf`, "rich text; save it as plain text"},
}

// checkIsText reads the whole file, so that what is not text is refused by its line before
// any of it is used.
func (f *Text) checkIsText() error {
	head, _ := io.ReadAll(io.LimitReader(f.Raw(), 8)) // the next read meets the same error
	for _, other := range otherFormats {
		if strings.HasPrefix(string(head), other.magic) {
			return fmt.Errorf("%s is %s", f.Name, other.what)
		}
	}
	const remedy = `save the file as UTF-8, or for a table, lines or commands file set "encoding", such as `
	for in, line := f.Reader(), 1; ; {
		text, err := in.ReadSlice('\n')
		switch {
		case bytes.IndexByte(text, 0) >= 0:
			return fmt.Errorf("%s:%d: a NUL byte; remove it, or if this is not UTF-8 text, %sutf-16le", f.Name, line, remedy)
		case err == nil:
			line++
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, encoding.ErrInvalidUTF8):
			return fmt.Errorf("%s:%d: this line is not UTF-8; %swindows-1252 (Western European) or windows-1251 (Cyrillic)", f.Name, line, remedy)
		case !errors.Is(err, bufio.ErrBufferFull):
			return fmt.Errorf("cannot read %s: %w", f.Name, err)
		}
	}
}

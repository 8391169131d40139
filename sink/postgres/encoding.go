package postgres

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// charmaps has the server's encodings that take one byte for each character.
var charmaps = map[string]*charmap.Charmap{
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN3": charmap.ISO8859_3, "LATIN4": charmap.ISO8859_4,
	"LATIN5": charmap.ISO8859_9, "LATIN6": charmap.ISO8859_10, "LATIN7": charmap.ISO8859_13, "LATIN8": charmap.ISO8859_14,
	"LATIN9": charmap.ISO8859_15, "LATIN10": charmap.ISO8859_16, "KOI8R": charmap.KOI8R, "WIN866": charmap.CodePage866,
	"ISO_8859_5": charmap.ISO8859_5, "ISO_8859_6": charmap.ISO8859_6, "ISO_8859_7": charmap.ISO8859_7, "ISO_8859_8": charmap.ISO8859_8,
	"WIN874": charmap.Windows874, "WIN1250": charmap.Windows1250, "WIN1251": charmap.Windows1251, "WIN1252": charmap.Windows1252,
	"WIN1253": charmap.Windows1253, "WIN1254": charmap.Windows1254, "WIN1256": charmap.Windows1256, "WIN1257": charmap.Windows1257,
	"WIN1258": charmap.Windows1258,
}

// holds reports whether text in this encoding of the server's is sure to take a character.
func holds(encoding string, r rune) bool {
	if r < utf8.RuneSelf || encoding == "UTF8" || encoding == "SQL_ASCII" {
		return true
	}
	table, ok := charmaps[encoding]
	if ok {
		_, ok = table.EncodeRune(r)
	}
	return ok
}

package value

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// Stored campaigns depend on every byte that this file hashes. A change needs a new
// identityVersion and a migration.
const identityVersion = 1

// An ID is the identity of a task, or of a point before its replicate number is added.
type ID [16]byte

// String returns the ID in the form of a UUID, as both stores show it.
func (id ID) String() string { return string(id.AppendString(nil)) }

// AppendString appends what String returns.
func (id ID) AppendString(dst []byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

// ParseID is the inverse of String.
func ParseID(text string) (id ID, ok bool) {
	digits, _ := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	copy(id[:], digits)
	return id, id.String() == text
}

// derive hashes the ID with a number. The purpose keeps replicates and random streams apart.
func (id ID) derive(purpose byte, n int64) xxh3.Uint128 {
	var b [25]byte
	copy(b[:], id[:])
	b[16] = purpose
	binary.BigEndian.PutUint64(b[17:], uint64(n))
	return xxh3.Hash128(b[:])
}

// Replicate returns the identity of the point's nth replicate.
func (id ID) Replicate(n int64) ID { return id.derive('r', n).Bytes() }

// Rand returns the task's random stream under a campaign's seed.
func (id ID) Rand(seed int64) *rand.Rand {
	h := id.derive('s', seed)
	return rand.New(rand.NewPCG(h.Hi, h.Lo))
}

// A Hasher gives points their identity. It is not safe for concurrent use.
type Hasher struct {
	form   []byte // the canonical form, of which the first prefix bytes never change
	prefix int
	params []hashedParam // by name
}

type hashedParam struct {
	index   int
	name    []byte
	assumed []byte // the name and the assumed value, or nil
}

// NewHasher returns a Hasher for a function's points with these parameters. A parameter
// that has its assumed value is left out of the hash, so a task keeps the identity that it
// had before the parameter was added. The context is whatever else the result depends on.
func NewHasher(function string, names []string, assume map[string]Value, context []byte) *Hasher {
	h := &Hasher{form: appendSized(appendSized([]byte{identityVersion}, 'F', []byte(function)), 'C', context)}
	h.prefix = len(h.form)
	for i, name := range names {
		p := hashedParam{index: i, name: appendSized(nil, 'P', []byte(name))}
		if v, ok := assume[name]; ok {
			p.assumed = v.AppendCanonical(slices.Clone(p.name))
		}
		h.params = append(h.params, p)
	}
	slices.SortFunc(h.params, func(a, b hashedParam) int { return strings.Compare(names[a.index], names[b.index]) })
	return h
}

// Point returns the identity of the point with these values, in the order of the names.
func (h *Hasher) Point(values []Value) ID {
	form := h.form[:h.prefix]
	for i := range h.params {
		p, start := &h.params[i], len(form)
		form = values[p.index].AppendCanonical(append(form, p.name...))
		if p.assumed != nil && bytes.Equal(form[start:], p.assumed) {
			form = form[:start]
		}
	}
	h.form = form
	return xxh3.Hash128(form).Bytes()
}

func appendSized(dst []byte, tag byte, data []byte) []byte {
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(data))), data...)
}

// Equal reports whether a and b are one value: 1 and 1.0 are, and a map's order is nothing.
func Equal(a, b Value) bool { return bytes.Equal(a.AppendCanonical(nil), b.AppendCanonical(nil)) }

// AppendCanonical appends bytes that are the same for equal values and differ otherwise.
func (v Value) AppendCanonical(dst []byte) []byte {
	switch v.Kind() {
	case KindNull:
		return append(dst, '0')
	case KindBool:
		if v.Bool() {
			return append(dst, 'T')
		}
		return append(dst, 'F')
	case KindInt, KindUint, KindFloat:
		if n, ok := v.Int(); ok {
			return binary.BigEndian.AppendUint64(append(dst, 'i'), uint64(n))
		}
		if n, ok := v.Uint(); ok {
			return binary.BigEndian.AppendUint64(append(dst, 'u'), n)
		}
		if f := v.Float(); !math.IsNaN(f) {
			return binary.BigEndian.AppendUint64(append(dst, 'f'), math.Float64bits(f))
		}
		return append(dst, 'N')
	case KindText:
		return appendSized(dst, 's', v.Data())
	case KindBytes:
		return appendSized(dst, 'b', v.Data())
	case KindTime:
		t := v.Time()
		return binary.AppendUvarint(binary.AppendVarint(append(dst, 't'), t.Unix()), uint64(t.Nanosecond()))
	case KindArray:
		return v.Array().appendCanonical(dst)
	case KindList:
		dst = append(dst, '[')
		for _, item := range v.Items() {
			dst = item.AppendCanonical(dst)
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	for _, e := range sortEntries(v.entries()) {
		dst = e.item.AppendCanonical(appendSized(dst, 'k', e.key))
	}
	return append(dst, '}')
}

package sweep

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/value"
)

// An index finds an axis's entries by their values. It costs 16 bytes an entry, and 8 more
// if any two are equal.
type index struct {
	columns []int
	keys    []key // in order once sort has run
	groups  []group
	form    []byte // used only while adding
}

// A key stands for an entry's values by 96 bits of their hash, which even a billion entries
// share by chance less than once in 10^11 sweeps.
type key struct {
	high       uint64
	low, entry uint32
}

// A group says how many entries equal one entry, and which of them it is. Zero means only itself.
type group struct{ nth, of uint32 }

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.high, other.high), cmp.Compare(k.low, other.low))
}

func (x *index) keyOf(form []byte, values []value.Value) (key, []byte) {
	for _, column := range x.columns {
		form = values[column].AppendCanonical(form)
	}
	h := xxh3.Hash128(form)
	return key{high: h.Hi, low: uint32(h.Lo)}, form
}

// reserve makes room at once, since growing would need more than twice the memory for a moment.
func (x *index) reserve(entries int64) { x.keys = make([]key, 0, entries) }

func (x *index) add(values []value.Value) {
	var k key
	k, x.form = x.keyOf(x.form[:0], values)
	k.entry = uint32(len(x.keys))
	x.keys = append(x.keys, k)
}

// sort ends the adding, and numbers the equal entries.
func (x *index) sort() {
	slices.SortFunc(x.keys, func(a, b key) int { return cmp.Or(a.compare(b), cmp.Compare(a.entry, b.entry)) })
	for start := 0; start < len(x.keys); {
		end := start + 1
		for end < len(x.keys) && x.keys[end].compare(x.keys[start]) == 0 {
			end++
		}
		if end-start > 1 {
			if x.groups == nil {
				x.groups = make([]group, len(x.keys))
			}
			for nth, k := range x.keys[start:end] {
				x.groups[k.entry] = group{uint32(nth), uint32(end - start)}
			}
		}
		start = end
	}
}

func (x *index) size() int64 { return int64(len(x.keys)) }

func (x *index) duplicates(i int64) (nth, of int64) {
	if x.groups == nil {
		return 0, 1
	}
	return int64(x.groups[i].nth), int64(max(x.groups[i].of, 1))
}

func (x *index) find(values []value.Value, k int64) (i, of int64) {
	var room [256]byte
	want, _ := x.keyOf(room[:0], values)
	at, found := slices.BinarySearchFunc(x.keys, want, key.compare)
	if !found {
		return 0, 0
	}
	_, of = x.duplicates(int64(x.keys[at].entry))
	return int64(x.keys[at+int(k%of)].entry), of
}

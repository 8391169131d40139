package value

import (
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"
)

// Stored campaigns hold what the three "for ever" tests pin. If one fails, the code is wrong, not the
// test: every user's finished tasks would run again, with other random numbers.

func TestCanonicalFormsAreFixedForEver(t *testing.T) {
	for _, c := range []struct {
		v    Value
		want string
	}{
		{nil, "0"},
		{AppendBool(nil, true), "T"},
		{AppendBool(nil, false), "F"},
		{integer(1), "i\x00\x00\x00\x00\x00\x00\x00\x01"},
		{float(-2), "i\xff\xff\xff\xff\xff\xff\xff\xfe"},
		{unsigned(1 << 63), "u\x80\x00\x00\x00\x00\x00\x00\x00"},
		{float(1.5), "f\x3f\xf8\x00\x00\x00\x00\x00\x00"},
		{float(1 << 64), "f\x43\xf0\x00\x00\x00\x00\x00\x00"},
		{float(math.Inf(-1)), "f\xff\xf0\x00\x00\x00\x00\x00\x00"},
		{float(math.NaN()), "N"},
		{text("é"), "s\x02\xc3\xa9"},
		{AppendBytes(nil, []byte{0}), "b\x01\x00"},
		{AppendTime(nil, time.Unix(-2, 300)), "t\x03\xac\x02"},
		{parse(t, `{"b": [null, true], "a": {}}`), "{k\x01a{}k\x01b[0T]}"},
	} {
		if got := c.v.AppendCanonical(nil); string(got) != c.want {
			t.Errorf("%s: got %q, want %q", c.v, got, c.want)
		}
	}
}

func isingPoint() ID {
	return NewHasher("ising", []string{"size", "T"}, nil, nil).Point([]Value{integer(32), float(1.5)})
}

func TestIdentitiesAreFixedForEver(t *testing.T) {
	const form = "\x01F\x05isingC\x00P\x01Tf\x3f\xf8\x00\x00\x00\x00\x00\x00P\x04sizei\x00\x00\x00\x00\x00\x00\x00\x20"
	if want := ID(xxh3.HashString128(form).Bytes()); isingPoint() != want {
		t.Errorf("the point is %s, but the hash of its form is %s", isingPoint(), want)
	}
	// XXH3 has separate code for long input, and for each kind of processor.
	long := AppendBytes(nil, slices.Repeat([]byte("0123456789"), 500))
	for i, c := range []struct {
		id   ID
		want string
	}{
		{isingPoint(), "dadcfeae-8b87-bfd1-deab-290fa88b6274"},
		{isingPoint().Replicate(0), "c9e03c38-21dc-4378-3b28-77f6eccf3f51"},
		{isingPoint().Replicate(1 << 40), "065c3ea4-4a28-8e29-7633-632ee439a4df"},
		{NewHasher("", nil, nil, nil).Point(nil), "90cf1fa7-fff8-b352-72bd-d72b57e9761a"},
		{NewHasher("f", []string{"x"}, nil, []byte("shared")).Point([]Value{long}), "ba0bb773-6474-43cc-a63b-b68fe51f9f88"},
	} {
		if c.id.String() != c.want {
			t.Errorf("identity %d is %s, want %s", i, c.id, c.want)
		}
	}
}

func TestRandomStreamsAreFixedForEver(t *testing.T) {
	for seed, want := range map[int64]string{
		0:  "15820478826024132797 0.06647509433464838 701 0.9269031221033872 [3 0 2 1]",
		-7: "2194710804121831430 0.9381228400772977 593 -0.7181605700616804 [0 1 2 3]",
	} {
		rng := isingPoint().Replicate(0).Rand(seed)
		if got := fmt.Sprint(rng.Uint64(), rng.Float64(), rng.IntN(1000), rng.NormFloat64(), rng.Perm(4)); got != want {
			t.Errorf("seed %d gives %s, want %s", seed, got, want)
		}
	}
}

func TestIDReadsAsAUUID(t *testing.T) {
	raw, _ := hex.DecodeString("000102030405060708090a0b0c0d0eff")
	if got := ID(raw).String(); got != "00010203-0405-0607-0809-0a0b0c0d0eff" {
		t.Error(got)
	}
}

func TestValuesAreEqualExactlyWhenTheirDataIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := models(allScalars, 2).Draw(t, "a"), models(allScalars, 2).Draw(t, "b")
		if x, y := encode(t, a), encode(t, a); !Equal(x, y) {
			t.Fatalf("two encodings of %s differ: %x, %x", x, []byte(x), []byte(y))
		}
		if x, y := encode(t, a), encode(t, b); Equal(x, y) != reflect.DeepEqual(a, b) {
			t.Fatalf("Equal(%s, %s) = %v", x, y, Equal(x, y))
		}
	})
}

func TestLookAlikesHaveIdentitiesOfTheirOwn(t *testing.T) {
	seen := map[ID]string{}
	add := func(what string, id ID) {
		if other, ok := seen[id]; ok {
			t.Errorf("%s and %s are both %s", other, what, id)
		}
		seen[id] = what
	}
	for _, v := range []Value{
		nil, text(""), AppendBytes(nil, nil), AppendBool(nil, false), integer(0), text("0"), list(), parse(t, "{}"),
		integer(-1), unsigned(math.MaxUint64), float(1 << 64), integer(1<<53 + 1), float(1 << 53),
		list(text("ab"), text("c")), list(text("a"), text("bc")), list(list(), nil), list(list(nil)),
	} {
		add(fmt.Sprintf("%x", []byte(v)), NewHasher("f", []string{"x"}, nil, nil).Point([]Value{v}))
	}
	one := []Value{integer(1)}
	add("T", NewHasher("f", []string{"T"}, nil, nil).Point(one))
	add("t", NewHasher("f", []string{"t"}, nil, nil).Point(one))
	add("function fg", NewHasher("fg", []string{"t"}, nil, nil).Point(one))
	add("context g", NewHasher("f", []string{"t"}, nil, []byte("g")).Point(one))
	add("no parameter", NewHasher("f", nil, nil, nil).Point(nil))
	add("a point", isingPoint())
	for n := range int64(1000) {
		add(fmt.Sprint("replicate ", n), isingPoint().Replicate(n))
	}
}

func TestIdentityIgnoresOrderEncodingAndAssumedParameters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		params := rapid.MapOfN(rapid.StringMatching(`[a-cA-C]{1,2}`), models(allScalars, 1), 0, 5).Draw(t, "params")
		point := func(assume map[string]Value) ID {
			names := rapid.Permutation(slices.Sorted(maps.Keys(params))).Draw(t, "names")
			var values []Value
			for _, name := range names {
				values = append(values, encode(t, params[name]))
			}
			h := NewHasher("f", names, assume, nil)
			h.Point(make([]Value, len(names))) // an earlier point must leave no trace
			return h.Point(values)
		}
		before, assumed := point(nil), models(allScalars, 1).Draw(t, "assumed")
		assume := map[string]Value{"added": encode(t, assumed)}
		params["added"] = assumed
		if point(assume) != before {
			t.Fatal("a parameter at its assumed value changed the identity")
		}
		params["added"] = []any{assumed}
		if point(assume) == before {
			t.Fatal("a parameter away from its assumed value kept the identity")
		}
	})
}

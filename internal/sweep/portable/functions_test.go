package portable

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/zeebo/xxh3"
)

func TestFunctionsAreRightAndNeverChange(t *testing.T) {
	var all []byte
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x := math.Ldexp(float64(random.Uint64()>>11), int(random.Uint64()%20)-64)
		y := float64(int64(random.Uint64()%4001)-2000) / 100
		for i, pair := range [][2]float64{
			{Exp(-x), math.Exp(-x)}, {Log(x), math.Log(x)}, {Log2(x), math.Log(x) / math.Ln2}, {Log10(x), math.Log10(x)},
			{Pow(x, y), math.Pow(x, y)}, {Sin(-x), math.Sin(-x)}, {Cos(x), math.Cos(x)}, {Tan(x), math.Tan(x)},
		} {
			if got, want := pair[0], pair[1]; !(math.Abs(got-want) <= 1e-13*math.Abs(want)) {
				t.Errorf("function %d of %v, %v is %v, want %v", i, x, y, got, want)
			}
			all = binary.BigEndian.AppendUint64(all, math.Float64bits(pair[0]))
		}
	}
	if got := xxh3.Hash(all); got != 0x37d7d49730c51080 {
		t.Errorf("the results have the hash %#x; tasks' identities depend on every bit", got)
	}
}

func TestExactResultsAreExact(t *testing.T) {
	for n := -22; n <= 22; n++ {
		x := float64(n)
		if Pow(10, x) != math.Pow10(n) || Log10(math.Pow10(n)) != x || Log2(math.Ldexp(1, n)) != x || Pow(x, 3) != x*x*x || Pow(x*x, 0.5) != math.Abs(x) {
			t.Errorf("a power or a logarithm is inexact for %d", n)
		}
	}
}

// Samplesort sorts keys that are spread over a team:
//
//	farmrun configs/samplesort.yaml
//
// The members agree on splitters from a sample, and one Exchange takes each key to the member
// whose range it falls in. The blocks are very uneven, and many are empty.
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"

	"github.com/farmrun/farmrun/farm"
)

// samples is how many keys each member offers for choosing the splitters.
const samples = 64

// Input is filled from the config's params, and is the step's parameters too.
type Input struct {
	Keys int `json:"keys"` // in the whole team
}

// A Range is one member's result. The keys themselves never reach the master.
type Range struct {
	Count    int    `json:"count"`
	Checksum uint32 `json:"checksum"` // of its keys, in order
}

// load stands in for reading a member's part of the data. Each part has a scale of its own.
func load(in Input, member, members int) []uint64 {
	rng := rand.New(rand.NewPCG(uint64(member), 0))
	keys := make([]uint64, in.Keys*(member+1)/members-in.Keys*member/members)
	for i := range keys {
		keys[i] = rng.Uint64() >> (member % 16)
	}
	return keys
}

var sortKeys = farm.Team("sort", func(ctx context.Context, comm *farm.Comm, in Input) (Range, error) {
	keys := load(in, comm.Rank(), comm.Size())
	slices.Sort(keys)
	splitters, err := chooseSplitters(ctx, comm, keys)
	if err != nil {
		return Range{}, err
	}
	out := make([][]byte, comm.Size())
	for member, splitter := range splitters {
		n, _ := slices.BinarySearch(keys, splitter)
		out[member], keys = encode(keys[:n]), keys[n:]
	}
	out[len(out)-1] = encode(keys)
	blocks, err := comm.Exchange(ctx, out)
	if err != nil {
		return Range{}, err
	}
	keys = decode(blocks...)
	slices.Sort(keys)
	return summarise(keys), nil
})

// chooseSplitters returns, on every member, the keys at which one range ends and the next begins.
func chooseSplitters(ctx context.Context, comm *farm.Comm, sorted []uint64) ([]uint64, error) {
	offered, err := comm.Gather(ctx, 0, encode(quantiles(sorted, samples)))
	if err != nil {
		return nil, err
	}
	sample := decode(offered...) // empty on all but member 0
	slices.Sort(sample)
	splitters, err := comm.Broadcast(ctx, 0, encode(quantiles(sample, comm.Size()-1)))
	return decode(splitters), err
}

// quantiles returns n evenly spaced keys, or none of none.
func quantiles(sorted []uint64, n int) (keys []uint64) {
	for i := 1; i <= n && len(sorted) > 0; i++ {
		keys = append(keys, sorted[i*len(sorted)/(n+1)])
	}
	return keys
}

func summarise(keys []uint64) Range {
	return Range{Count: len(keys), Checksum: crc32.ChecksumIEEE(encode(keys))}
}

func drive(ctx context.Context, c *farm.Campaign) error {
	var in Input
	if err := c.Params(&in); err != nil {
		return err
	}
	if in.Keys < 0 {
		return fmt.Errorf("the parameter keys must not be negative, and is %d", in.Keys)
	}
	ranges, err := sortKeys.Run(ctx, c, in)
	if err != nil {
		return err
	}
	var serial []uint64
	for member := range ranges {
		serial = append(serial, load(in, member, len(ranges))...)
	}
	slices.Sort(serial)
	for member, got := range ranges {
		if want := summarise(serial[:min(got.Count, len(serial))]); got != want {
			return fmt.Errorf("member %d has %+v, and the serial sort %+v", member, got, want)
		}
		serial = serial[got.Count:]
	}
	if len(serial) > 0 {
		return fmt.Errorf("%d keys were lost", len(serial))
	}
	fmt.Printf("%d keys on a team of %d, in the same order as the serial sort\n", in.Keys, len(ranges))
	return nil
}

func encode(keys []uint64) []byte {
	b := make([]byte, 0, 8*len(keys))
	for _, key := range keys {
		b = binary.LittleEndian.AppendUint64(b, key)
	}
	return b
}

func decode(blocks ...[]byte) (keys []uint64) {
	for _, b := range blocks {
		for key := range slices.Chunk(b, 8) {
			keys = append(keys, binary.LittleEndian.Uint64(key))
		}
	}
	return keys
}

func main() { farm.Main(sortKeys, farm.Driver(drive)) }

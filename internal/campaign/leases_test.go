package campaign

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
)

func positionsOf(s spans) (positions []int64) {
	for _, one := range s {
		for p := one.from; p < one.to; p++ {
			positions = append(positions, p)
		}
	}
	return positions
}

// Runs join, take, store, give back and die at random, and each lacks other inputs.
func TestEachTaskIsInOnePlaceUntilItIsStoredOnce(t *testing.T) {
	const total = 200
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 17))
		some := func(of spans, oneIn int) (chosen spans) {
			for _, p := range positionsOf(of) {
				if random.IntN(oneIn) == 0 {
					chosen.add(p, p+1)
				}
			}
			return chosen
		}
		all := spans{{0, total}}
		stored, l := some(all, 1+random.IntN(9)), leases{Fresh: all, Held: map[int64]spans{}}
		storedBy, unstored, runs := map[int64]spans{}, map[int64]spans{}, int64(0)
		join := func(unready spans) *taker {
			runs++
			return &taker{run: runs, stored: stored, unready: unready, neither: stored.plus(unready)}
		}
		take := func(k *taker, taken spans) {
			taken = taken.plus(nil)
			if taken.minus(stored).minus(k.unready).size() != taken.size() {
				t.Fatalf("seed %d: %v is stored or unready", seed, taken)
			}
			unstored[k.run] = unstored[k.run].plus(taken)
		}
		takers := []*taker{join(nil), join(some(all, 5)), join(some(all, 2))}
		for range 60 {
			i := random.IntN(len(takers))
			k := takers[i]
			part := some(unstored[k.run], 2)
			switch random.IntN(7) {
			case 0:
				take(k, l.takeOpen(k, random.Int64N(20)))
			case 1:
				take(k, l.takeFresh(k, 0, l.fairShare(k, 30, len(takers))))
			case 2:
				take(k, l.takeSample(k, 3))
			case 3, 4: // the leases hear of only some
				stored, storedBy[k.run], unstored[k.run] = stored.plus(part), storedBy[k.run].plus(part), unstored[k.run].minus(part)
				l.release(k.run, some(part, 2), nil)
			case 5:
				unstored[k.run] = unstored[k.run].minus(part)
				l.release(k.run, nil, part)
			case 6:
				l.release(k.run, storedBy[k.run], l.Held[k.run])
				takers[i] = join(some(all, 4))
			}
			text, _ := json.Marshal(l)
			l = leases{}
			if err := json.Unmarshal(text, &l); err != nil {
				t.Fatal(err)
			}
			places, size := l.Open.plus(l.Fresh.minus(stored)), l.Open.size()+l.Fresh.minus(stored).size()
			for _, held := range l.Held {
				places, size = places.plus(held.minus(stored)), size+held.minus(stored).size()
			}
			if want := total - stored.size(); size != want || places.plus(stored).size() != total {
				t.Fatalf("seed %d: %d tasks are unstored, and %s has %d", seed, want, text, size)
			}
		}
	}
}

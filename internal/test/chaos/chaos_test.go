package main

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestExportSurvivesOneFaultOfEachKind(t *testing.T) {
	testbed.LockMPI(t)
	if err := chaos(t.Context(), 1, len(kinds), t.Output()); err != nil {
		t.Fatal(err)
	}
}

func TestJoinedRunsSurviveTwoFaultsOfEachKind(t *testing.T) {
	if err := chaosJoined(t.Context(), 1, 2*len(joinedKinds), t.Output()); err != nil {
		t.Fatal(err)
	}
}

func TestSeedSetsTheFaults(t *testing.T) {
	describe := func(seed uint64) (text string) {
		for _, f := range schedule(rand.New(rand.NewPCG(seed, 0)), 50) {
			text += f.name + f.delay.String()
		}
		return text
	}
	if first := describe(1); first != describe(1) || first == describe(2) {
		t.Error("the faults do not follow from the seed")
	}
}

func TestDifferenceIsNamedByItsLine(t *testing.T) {
	const want = "i\n1\n2\n"
	for got, message := range map[string]string{
		"i\n1\n1\n2\n": `line 3 of the export is "1", and the undisturbed run's is "2"`,
		"i\n1\n":       `line 3 of the export is ""`,
		want + "3\n":   `line 4 of the export is "3"`,
	} {
		if err := compare([]byte(got), []byte(want)); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q: got %v, want %s", got, err, message)
		}
	}
}

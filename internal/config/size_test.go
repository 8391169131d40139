package config

import "testing"

func TestPartOfAGPUIsSharedByTheSlotsThatFit(t *testing.T) {
	for text, want := range map[string][2]int{
		"0": {0, 1}, "2": {2, 1}, "2.0": {2, 1}, "0.6": {1, 1}, "0.5": {1, 2}, "0.33": {1, 3}, "0.3": {1, 3}, "0.25": {1, 4}, "0.1": {1, 10},
	} {
		var c Config
		err := readGPUs(&c, "gpus", &node{text: text})
		if got := [2]int{c.GPUs, c.SlotsPerGPU}; err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"1.5", "-0.5", "0.0001", "1/4", "nan", "true"} {
		if readGPUs(new(Config), "gpus", &node{text: text}) == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}

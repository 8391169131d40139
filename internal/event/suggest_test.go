package event

import "testing"

func TestNearMissesAreFoundAndStrangersAreNot(t *testing.T) {
	choices := []string{"temperature", "name", "max_failures", "T", "retries", "repeat", "sinks"}
	for word, want := range map[string]string{
		"temprature": "temperature", "naem": "name", "max-failures": "max_failures", "t": "T",
		"repeats": "repeat", "sink": "sinks", "name": "name", "x": "", "pressure": "", "": "",
	} {
		if got, ok := Closest(word, choices); got != want || ok != (want != "") {
			t.Errorf("Closest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
	if got := DidYouMean("naem", choices) + DidYouMean("name", choices) + DidYouMean("zzz", choices); got != `; did you mean "name"?` {
		t.Errorf("hints: %q", got)
	}
}

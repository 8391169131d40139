package run

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestReportsAreSortedFromWhatADriverPrints(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	stream := "half a li" + mark + `{"Notice":"one"}` + "\r\nne\n\x1enot a mark at all\n" + long +
		mark + `{"Notice":"` + long + `","FromALaterVersion":1}` + "\nend" + mark + `{"Notice":"cut sh`
	var other strings.Builder
	var notices []string
	readReports(iotest.OneByteReader(strings.NewReader(stream)), &other, func(r report) { notices = append(notices, r.Notice) })
	if !slices.Equal(notices, []string{"one", long}) {
		t.Errorf("notices %.40q", notices)
	}
	if other.String() != "half a line\n\x1enot a mark at all\n"+long+"end" {
		t.Errorf("%d other bytes: %.60q", other.Len(), &other)
	}
}

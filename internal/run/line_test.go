package run

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/farmrun/farmrun/internal/event"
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

func TestSummaryCoversEveryLaunchOfACall(t *testing.T) {
	var sum tally
	for i, c := range []struct {
		reported   event.Summary
		ran        int64
		progressed bool
	}{
		{event.Summary{Transport: "mpi", Done: 15, Ran: 5}, 5, true},
		{event.Summary{}, 5, false},                           // died while starting
		{event.Summary{Transport: "mpi", Done: 17}, 7, true},  // finds two more than the first reported
		{event.Summary{Transport: "mpi", Done: 17}, 7, false}, // finishes nothing
		{event.Summary{Transport: "mpi", Done: 19, Failed: 1, Ran: 3}, 10, true},
	} {
		o := event.Outcome{Summary: c.reported}
		if progressed := sum.add(&o); progressed != c.progressed || o.Ran != c.ran {
			t.Errorf("launch %d: ran %d, progressed %v; want %d, %v", i+1, o.Ran, progressed, c.ran, c.progressed)
		}
	}
}

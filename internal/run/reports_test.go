package run

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/master"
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

func TestStopBetweenThePartsOfAConfigIsKept(t *testing.T) {
	snapshot := &config.Snapshot{Text: strings.Repeat("é<", 3*partSize)}
	var stdin bytes.Buffer
	sender := sendRequest(&stdin, Request{Limit: 3, Overrides: config.Overrides{Snapshot: snapshot}})
	sender.sendStop(master.StopRequest{Reason: "early"})
	r, stops, err := readRequest(json.NewDecoder(&stdin), func() {
		sender.sendPart()
		if stdin.Len() > 48<<10 {
			t.Errorf("%d bytes wait in stdin", stdin.Len())
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if r.Limit != 3 || r.Overrides.Snapshot.Text != snapshot.Text || !slices.Equal(stops, []master.StopRequest{{Reason: "early"}}) {
		t.Errorf("limit %d, %d bytes of config, stops %v", r.Limit, len(r.Overrides.Snapshot.Text), stops)
	}
}

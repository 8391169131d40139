package metrics

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/farmrun/farmrun/internal/event"
)

func serve(t *testing.T, address string) *Server {
	t.Helper()
	s, err := Serve(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// scrape reads the figures with Prometheus's own parser.
func scrape(t *testing.T, s *Server) map[string]float64 {
	t.Helper()
	reply, err := http.Get("http://" + s.server.Addr + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if format := expfmt.ResponseFormat(reply.Header); format.FormatType() != expfmt.TypeTextPlain {
		t.Fatalf("the format is %q", format)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(new(expfmt.DecodeOptions), family)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range samples {
			if s.Metric["campaign"] != "a \"b\"\n\\" {
				t.Errorf("the campaign is %q", s.Metric["campaign"])
			}
			got[strings.TrimSpace(string(s.Metric["__name__"]+" "+s.Metric["state"]+s.Metric["sink"]))] = float64(s.Value)
		}
	}
	return got
}

func TestPrometheusReadsTheLatestProgress(t *testing.T) {
	s := serve(t, "127.0.0.1:0")
	if got := scrape(t, s); len(got) != 0 {
		t.Errorf("before the campaign is open there are figures: %v", got)
	}
	p := event.Progress{Campaign: "a \"b\"\n\\", Working: true, Summary: event.Summary{Total: 3e9, Done: 7, Failed: 2, Ran: 5, Workers: 63}}
	s.Update(p)
	if got := scrape(t, s); got["farmrun_tasks done"] != 7 {
		t.Errorf("with no sink the figures are %v", got)
	}
	p.Done, p.LiveWorkers, p.Queued, p.Queue, p.Spooled = 8, 62, 100, 1<<26, 11
	p.Commits, p.CommitTime, p.SinkLag = 4, 1500*time.Millisecond, map[string]int64{"csv": 3, "x\xff\"}": 6}
	s.Update(p)
	want := map[string]float64{
		"farmrun_tasks done": 8, "farmrun_tasks failed": 2, "farmrun_tasks left": 3e9 - 10, "farmrun_tasks_finished_total": 5,
		"farmrun_workers": 63, "farmrun_workers_live": 62, "farmrun_queue_bytes": 100, "farmrun_queue_limit_bytes": 1 << 26,
		"farmrun_spooled_results": 11, "farmrun_commit_seconds_sum": 1.5, "farmrun_commit_seconds_count": 4,
		"farmrun_sink_lag_results csv": 3, "farmrun_sink_lag_results x\uFFFD\"}": 6,
	}
	if diff := cmp.Diff(want, scrape(t, s)); diff != "" {
		t.Error(diff)
	}
}

func TestTakenAddressIsRefusedUntilClose(t *testing.T) {
	first := serve(t, "127.0.0.1:0")
	if _, err := Serve(first.server.Addr); err == nil || !strings.Contains(err.Error(), first.server.Addr+": bind: address already in use") {
		t.Errorf("the error is %v", err)
	}
	first.Close()
	serve(t, first.server.Addr)
}

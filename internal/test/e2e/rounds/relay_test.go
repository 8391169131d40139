package rounds

import (
	"strconv"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
)

func TestRelaysPassTasksOnAndWorkToo(t *testing.T) {
	for fanout, relayed := range map[string]bool{"auto": false, "9": false, "8": true, "2": true} {
		t.Run(fanout, func(t *testing.T) {
			c := e2e.New(t, "", "command: [sleep, '0.01']\nrepeat: 90\nfanout: "+fanout)
			s := c.Run("-np", "10").Expect(0).Summary()
			if s.Workers != 9 || (s.Relays > 0) != relayed {
				t.Errorf("%d workers and %d relays", s.Workers, s.Relays)
			}
			c.ExpectEachTaskOnce(90)
			expect(t, "ranks that worked", c.Number("SELECT count(DISTINCT _rank) FROM sweep"), 9)
		})
	}
}

func TestRelaysCarryRoundsStepsAndSharedData(t *testing.T) {
	const members = 7
	for _, test := range []struct{ name, params, want string }{
		{"steps", "driver: steps, n: 20", strconv.Itoa(20 * members * (members - 1) / 2)},
		{"exchange", "driver: exchange, n: 500000", same(members, 6*members)},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newCampaign(t, test.params, "fanout: 2").Run("-np", "8")
			expectPrinted(t, p, test.want)
			expect(t, "relays", p.Summary().Relays, 3)
		})
	}
	acrossHosts(t, func(t *testing.T, l e2e.Launcher) {
		c := newCampaign(t, "driver: bulk, n: 10000001", "fanout: 2")
		c.Launcher = l
		temp := ownTemp(t, c)
		p := c.Run("-np", "8")
		expectPrinted(t, p, "whole on 7")
		if p.Summary().Relays < 3 {
			t.Errorf("%d relays, want at least 3", p.Summary().Relays)
		}
		expectNoCopies(t, temp)
	})
}

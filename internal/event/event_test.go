package event

import (
	"math"
	"testing"
	"time"
)

func TestFiguresReadAsAPersonWritesThem(t *testing.T) {
	for _, c := range [][2]string{
		{Number(0), "0"}, {Number(999), "999"}, {Number(1000), "1,000"}, {Number(-123), "-123"}, {Number(-123456), "-123,456"},
		{Number(math.MaxInt64), "9,223,372,036,854,775,807"},
		{Count(0, "task"), "0 tasks"}, {Count(1, "task"), "1 task"}, {Count(1204, "task"), "1,204 tasks"},
		{Duration(1234567 * time.Nanosecond), "1ms"}, {Duration(2340 * time.Millisecond), "2.3s"}, {Duration(95 * time.Second), "1m35s"},
		{Duration(150*time.Minute + 10*time.Second), "2h30m"}, {Duration(100 * time.Hour), "4 days"},
		{Duration(Seconds(math.Inf(1))), "36,500 days"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

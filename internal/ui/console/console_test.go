package console

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farmrun/farmrun/internal/event"
)

var halfway = event.Progress{
	Summary: event.Summary{Total: 2000, Done: 997, Failed: 3}, Campaign: "ising", Working: true, ToRun: 1000, Rate: 12.5,
}

func TestBarFitsAnyWidthAndKeepsTheFigures(t *testing.T) {
	const figures = "997/2,000 done, 3 failed, 12.5/s, 1m20s left"
	if got, want := progressBar(halfway, len(figures)+13), "[=====     ] "+figures; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for width := range 200 {
		if bar := progressBar(halfway, width); len(bar) > width || width >= len(figures) && !strings.HasSuffix(bar, figures) {
			t.Errorf("in %d columns: %q", width, bar)
		}
	}
}

func TestRateTakesAUnitThatSuits(t *testing.T) {
	for rate, want := range map[float64]string{123456.7: "123,456/s", 1.5: "1.5/s", 0.5: "30.0/min", 0.001: "3.6/h"} {
		if got := Rate(rate); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLogOfANightStaysShortAndPlain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		c := New(&log, false)
		for range 8 * 3600 {
			time.Sleep(time.Second)
			c.Progress(halfway)
		}
		if lines := strings.Count(log.String(), "\n"); lines < 96 || lines > 120 || strings.ContainsAny(log.String(), "\r\x1b") {
			t.Errorf("%d lines, want plain ones five minutes apart:\n%s", lines, &log)
		}
	})
}

func TestQuietShowsOnlyWhatWentWrong(t *testing.T) {
	var log strings.Builder
	c := New(&log, true)
	c.Notice("building")
	c.Outcome(event.Outcome{Where: "table a"})
	fmt.Fprint(c, "a task's unfinished line")
	c.Outcome(event.Outcome{Code: event.ExitRefused, Message: "no such file"})
	if want := "a task's unfinished line\nfarmrun: no such file\n"; log.String() != want {
		t.Errorf("got %q, want %q", &log, want)
	}
}

func TestCausesAreBriefAndCannotSteerTheTerminal(t *testing.T) {
	got := Causes([]event.Cause{{Count: 2, Params: "T=1", Failure: event.Failure{
		Kind: event.FailExit, Host: "n1", Error: strings.Repeat("é", 400), Stderr: "one\ntwo\nthree\n\x1b[2Jfour\n",
	}}}, "")
	want := "  2 failures (exit): " + strings.Repeat("é", 300) + "…\n    such as T=1 on n1\n    | two\n    | three\n    | �[2Jfour\n"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRefusedResultIsSummedUpWithoutAHost(t *testing.T) {
	got := Causes([]event.Cause{{Count: 1, Params: "T=1", Failure: event.Failure{Kind: event.FailRefused, Error: "too wide"}}}, "farmrun try c.yaml")
	if want := "  1 failure (refused): too wide\n    such as T=1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var errDuration = errors.New("is not a time; write one such as 90s, 1h30m, 01:30:00 or 1-00:00:00")

// parseDuration reads Go's form with days and unit words added, or Slurm's.
func parseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseUint(strings.Replace(text, ".", "", 1), 10, 64); err == nil {
		return 0, fmt.Errorf("has no unit; write %ss, %[1]sm or %[1]sh, or none for no limit", text)
	}
	if strings.ContainsAny(text, ":-") {
		return parseClock(text)
	}
	var total time.Duration
	for rest := strings.ToLower(strings.ReplaceAll(text, " ", "")); ; {
		unit := strings.TrimLeft(rest, "0123456789.")
		after := strings.TrimLeftFunc(unit, unicode.IsLetter)
		d, ok := amount(rest[:len(rest)-len(unit)], unit[:len(unit)-len(after)])
		total += d
		if !ok || total < 0 {
			return 0, errDuration
		}
		rest = after
		if rest == "" {
			return total, nil
		}
	}
}

func amount(number, unit string) (time.Duration, bool) {
	scale := time.Duration(1)
	switch unit {
	case "d", "day", "days":
		unit, scale = "h", 24
	case "hr", "hrs", "hour", "hours", "min", "mins", "minute", "minutes", "sec", "secs", "second", "seconds":
		unit = unit[:1]
	}
	d, err := time.ParseDuration(number + unit)
	return d * scale, err == nil && d*scale/scale == d
}

// parseClock reads H:MM:SS, D-H, D-H:MM and D-H:MM:SS.
func parseClock(text string) (time.Duration, error) {
	days, clock, hasDays := strings.Cut(text, "-")
	if !hasDays {
		days, clock = "0", text
	}
	parts := append([]string{days}, strings.Split(clock, ":")...)
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	if len(parts) > len(units) {
		return 0, errDuration
	}
	var total time.Duration
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 16)
		if err != nil || i > 1 && n > 60 && (hasDays || len(parts) == len(units)) {
			return 0, errDuration
		}
		total += time.Duration(n) * units[i]
	}
	if !hasDays && len(parts) == 3 {
		return 0, fmt.Errorf("may be hours and minutes, or minutes and seconds; write %s:00 or 00:%[1]s", text)
	}
	return total, nil
}

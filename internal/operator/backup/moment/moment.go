// Package moment reads times and lengths of time as people type them, and writes
// times so that they read back exactly. It imports nothing of Shoal.
package moment

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Format writes a time in the local zone as one word, with milliseconds or, if it has them, microseconds.
func Format(t time.Time) string {
	if t.UnixMicro()%1000 != 0 {
		return t.Local().Format("2006-01-02T15:04:05.000000Z07:00")
	}
	return t.Local().Format("2006-01-02T15:04:05.000Z07:00")
}

var (
	term  = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+) ?`)
	units = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

func tidy(text string) string { return strings.Join(strings.Fields(text), " ") }

// ParseDuration reads a length of time such as "90s", "1h30m", "7d" or "10 minutes".
func ParseDuration(text string) (time.Duration, error) {
	var total float64
	for rest := strings.ToLower(tidy(text)); ; {
		found := term.FindStringSubmatch(rest)
		if found == nil || units[found[2]] == 0 {
			return 0, fmt.Errorf("%q is not a length of time, such as 90m, 24h or 7d", text)
		}
		number, err := strconv.ParseFloat(found[1], 64)
		if total += number * float64(units[found[2]]); err != nil || total >= math.MaxInt64 {
			return 0, fmt.Errorf("%q is too long a time", text)
		}
		if rest = rest[len(found[0]):]; rest == "" {
			return time.Duration(math.Round(total)), nil
		}
	}
}

var (
	// A date that starts with two numbers is left out, since people disagree on which is the day.
	dates  = []string{"2006-1-2 ", "2006-1-2T", "2006/1/2 ", "2 Jan 2006 ", "Jan 2 2006 ", "Jan 2, 2006 "}
	clocks = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM", "3PM", "3:04:05 PM", "3:04 PM", "3 PM"}
	// offsets may follow a clock, with or without a space.
	offset = regexp.MustCompile(`^(.*:\d\d(?:[.,]\d+)?(?: ?[AP]M)?) ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$`)
)

// Parse reads a time. One that names no zone is in that of now, and one that names
// no date is the last such time up to now.
func Parse(text string, now time.Time) (time.Time, error) {
	words := strings.ToUpper(tidy(text))
	if words == "NOW" {
		return now, nil
	}
	if ago, err := ParseDuration(strings.TrimPrefix(strings.TrimSuffix(words, " AGO"), "-")); err == nil {
		return now.Add(-ago), nil
	}
	if found := offset.FindStringSubmatch(words); found != nil {
		if zone, ok := zoneOf(found[2]); ok {
			words, now = found[1], now.In(zone)
		}
	}
	wall, ok := wallClock(words, now)
	if !ok {
		return time.Time{}, fmt.Errorf(`%q is not a time: write it like 2027-01-04T09:15:00Z, "2027-01-04 09:15", 09:15:30 or 10m`, text)
	}
	switch found := instantsOf(wall, now.Location()); len(found) {
	case 0:
		return time.Time{}, fmt.Errorf("the clocks skipped %q when they were put forward: give a time before or after", text)
	case 1:
		return found[0], nil
	default:
		return time.Time{}, fmt.Errorf("%q came twice, as the clocks were put back: write %s or %s", text, found[0].Format(time.RFC3339Nano), found[1].Format(time.RFC3339Nano))
	}
}

func zoneOf(name string) (*time.Location, bool) {
	if name[0] != '+' && name[0] != '-' {
		return time.UTC, true
	}
	t, err := time.Parse("-0700", (strings.ReplaceAll(name, ":", "") + "00")[:5])
	_, seconds := t.Zone()
	return time.FixedZone("", seconds), err == nil
}

// wallClock returns what a clock showed, as a time in UTC.
func wallClock(words string, now time.Time) (time.Time, bool) {
	_, seconds := now.Zone()
	present := now.UTC().Add(time.Duration(seconds) * time.Second)
	for name, back := range map[string]time.Duration{"TODAY ": 0, "YESTERDAY ": day} {
		if clock, ok := strings.CutPrefix(words, name); ok {
			words = present.Add(-back).Format("2006-1-2 ") + clock
		}
	}
	for _, clock := range clocks {
		for _, date := range dates {
			if t, err := time.Parse(date+clock, words); err == nil {
				return t, true
			}
		}
		if t, err := time.Parse("2006-1-2 "+clock, present.Format("2006-1-2 ")+words); err == nil {
			if t.After(present) {
				t = t.Add(-day)
			}
			return t, true
		}
	}
	t, err := time.Parse("2006-1-2", words)
	return t, err == nil
}

// instantsOf returns the times, earliest first, at which the clocks of a zone showed wall.
func instantsOf(wall time.Time, zone *time.Location) (found []time.Time) {
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, assumed := near.In(zone).Zone()
		t := wall.Add(-time.Duration(assumed) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == assumed && (len(found) == 0 || !found[0].Equal(t)) {
			found = append(found, t)
		}
	}
	return found
}

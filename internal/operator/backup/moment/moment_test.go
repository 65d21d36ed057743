package moment

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"shoal/internal/base/ensure"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	ensure.NoError(t, err)
	now := time.Date(2027, 1, 4, 0, 30, 0, 0, berlin)
	for text, want := range map[string]string{
		"2027-01-03T09:15:00Z":          "2027-01-03T09:15:00Z",
		"2027-01-03t09:15:00.25+05:30":  "2027-01-03T03:45:00.25Z",
		"2027-01-03 09:15:00 -0800":     "2027-01-03T17:15:00Z",
		"2027-01-03 09:15 utc":          "2027-01-03T09:15:00Z",
		"2027-01-03 09:15+02":           "2027-01-03T07:15:00Z",
		" 2027-01-03   9:15\r\n":        "2027-01-03T08:15:00Z",
		"2027-01-03T09:15":              "2027-01-03T08:15:00Z",
		"2026/7/1 09:15:30":             "2026-07-01T07:15:30Z",
		"03 Jan 2027 09:15:30.123":      "2027-01-03T08:15:30.123Z",
		"jan 3, 2027 9:15 pm":           "2027-01-03T20:15:00Z",
		"2027-01-03":                    "2027-01-02T23:00:00Z",
		"00:10":                         "2027-01-03T23:10:00Z",
		"23:50":                         "2027-01-03T22:50:00Z",
		"23:10Z":                        "2027-01-03T23:10:00Z",
		"today 0:05":                    "2027-01-03T23:05:00Z",
		"yesterday 3pm":                 "2027-01-03T14:00:00Z",
		"10m":                           "2027-01-03T23:20:00Z",
		"-10m":                          "2027-01-03T23:20:00Z",
		"1h30m ago":                     "2027-01-03T22:00:00Z",
		"1 day 2 Hours ago":             "2027-01-02T21:30:00Z",
		"1.5s":                          "2027-01-03T23:29:58.5Z",
		"now":                           "2027-01-03T23:30:00Z",
		"2026-10-25 02:30":              "write 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00",
		"2026-10-25 03:30":              "2026-10-25T02:30:00Z",
		"2026-03-29 02:30":              "the clocks skipped",
		"2027-01-03 09:15 PST":          "is not a time",
		"01/02/2027 09:15":              "is not a time",
		"2027-02-30 09:15":              "is not a time",
		"10":                            "is not a time",
		"10 months":                     "is not a time",
		"99999999999999999999999999d":   "is not a time",
		"":                              "is not a time",
		Format(now.Add(-time.Hour / 7)): "2027-01-03T23:21:25.714285Z",
	} {
		switch got, err := Parse(text, now); {
		case err != nil && !strings.Contains(err.Error(), want):
			t.Errorf("%q: want %s, got %v", text, want, err)
		case err == nil && got.UTC().Format(time.RFC3339Nano) != want:
			t.Errorf("%q: want %s, got %v", text, want, got.UTC())
		}
	}
}

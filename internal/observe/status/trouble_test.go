package status

import (
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
)

func TestShownSpellsEachNameApart(t *testing.T) {
	for raw, want := range map[string]string{
		`a "b" <c>`:              `a "b" <c>`,
		"ключ 鍵":                 "ключ 鍵",
		"\xff\x00\n\x1b\u202e":   `\xff\x00\n\x1b\u202e`,
		`\xff`:                   `\\xff`,
		`\"`:                     `\\"`,
		"  ":                     `\x20\x20`,
		" a b ":                  `\x20a b\x20`,
		"\u3000\u3164\u2800":     `\u3000\u3164\u2800`,
		strings.Repeat("鍵", 100): strings.Repeat("鍵", 66) + "... (102 more bytes)",
		strings.Repeat("k", 203): strings.Repeat("k", 200) + "... (3 more bytes)",
	} {
		if got := shown(raw); got != want {
			t.Errorf("%q is shown as %s, want %s", raw, got, want)
		}
	}
}

func TestHistogramsAddUpByPowerOfTwo(t *testing.T) {
	var a Activity
	list := func(items ...any) []remote.Reply { return remote.ReplyOf(redis.NewCmdResult(items, nil)).List() }
	a.addHistogram(list(int64(1), int64(5), int64(4), int64(7), int64(33), int64(8)))
	a.addHistogram(list(int64(4), int64(10), int64(66), int64(11)))
	if want := []int64{5, 0, 12, 0, 0, 1, 1}; !slices.Equal(a.Latency, want) {
		t.Errorf("got %v, want %v", a.Latency, want)
	}
}

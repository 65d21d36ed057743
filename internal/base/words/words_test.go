package words

import (
	"errors"
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		" \t\r":                 nil,
		"set  a\tb\r":           {"set", "a", "b"},
		`"a b" '' 'it\'s' '\n'`: {"a b", "", "it's", `\n`},
		`"\x41\n\"\xzz"`:        {"A\n\"xzz"},
		`a"b c"d`:               {"ab cd"},
	} {
		if got, err := Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, %v; want %q", line, got, err, want)
		}
	}
	for _, line := range []string{`"a`, `'a`, `"a\`, `"a\"`} {
		if _, err := Split(line); !errors.Is(err, ErrQuotes) {
			t.Errorf("Split(%q) gave %v", line, err)
		}
	}
}

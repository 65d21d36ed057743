package glob

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, subject string
		want             bool
	}{
		{"*", "", true}, {"", "", true}, {"", "a", false}, {"?", "", false},
		{"h?llo", "hello", true}, {"h*llo", "hllo", true}, {"h*llo", "hellox", false},
		{"h[ae]llo", "hallo", true}, {"h[^e]llo", "hello", false}, {"h[a-b]llo", "hbllo", true},
		{"[z-a]", "m", true}, {"[abc", "b", true}, {"[]", "]", false}, {"[^]", "x", true},
		{`[\]]`, "]", true}, {`\*`, "*", true}, {`\*`, "a", false}, {`a\`, `a\`, true},
		{"a/*", "a/b/c", true}, {"??", "é", true}, {"A", "a", false}, {"a**", "a", true},
	} {
		if got := Match(c.pattern, []byte(c.subject)); got != c.want {
			t.Errorf("Match(%q, %q) = %v, want %v", c.pattern, c.subject, got, c.want)
		}
	}
}

// A matcher that retried every star would not finish this in a lifetime.
func TestManyStarsFinish(t *testing.T) {
	if Match(strings.Repeat("a*", 500)+"b", strings.Repeat("a", 10_000)) {
		t.Error("matched a subject that has no b")
	}
}

func TestAgreesWithPathMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	join := func(parts ...string) string {
		var text strings.Builder
		for range random.IntN(7) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		return text.String()
	}
	for range 50_000 {
		pattern, subject := join("a", "b", "*", "?", "[ab]", "[^a]", "[b-c]", `\*`), join("a", "b", "c", "*")
		want, err := path.Match(pattern, subject)
		if got := Match(pattern, subject); err != nil || got != want {
			t.Fatalf("Match(%q, %q) = %v; path.Match gives %v, %v", pattern, subject, got, want, err)
		}
	}
}

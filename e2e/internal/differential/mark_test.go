package differential

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"shoal/e2e/internal/wire"
)

func TestMarksAllowOnlyWhatTheySay(t *testing.T) {
	for _, c := range []struct {
		mark Mark
		a, b string // lines of RESP, with blanks between them
		same bool
	}{
		{Exact, "*2 :1 +a", "*2 :1 +a", true},
		{Exact, "+1", ":1", false},
		{Exact, "$-1", "*-1", false},
		{Exact, "*0", "*-1", false},
		{Exact, "*2 +a +b", "*2 +b +a", false},
		{Unordered, "*2 +a +b", "*2 +b +a", true},
		{Unordered, "*2 +a +b", "~2 +b +a", false},
		{Unordered, "*2 +a +a", "*2 +b +a", false},
		{Pairs, "*4 +a :1 +b :2", "*4 +b :2 +a :1", true},
		{Pairs, "*4 +a :1 +b :2", "*4 +b :1 +a :2", false},
		{Pairs, "*2 *2 +a :1 *2 +b :2", "*2 *2 +b :2 *2 +a :1", true},
		{Random, "*1 +a", "*1 +b", true},
		{Random, "*1 +a", "*2 +a +b", false},
		{Any, "*1 +a", "*2 +a +b", true},
		{Any, "-ERR", "-WRONGTYPE", false},
		{Seconds, ":100", ":99", true},
		{Seconds, ":100", ":97", false},
		{Millis, ":100", ":90", true},
		{Millis, ":100", ":900", false},
		{Millis, ":-1", ":-2", false},
		{Approx, ",1.00000000001", ",1", true},
		{Approx, ",1.0001", ",1", false},
		{Ignoring("idle"), "*1 %2 +idle :1 +n :1", "*1 %2 +idle :2 +n :1", true},
		{Ignoring("idle"), "*1 %2 +idle :1 +n :1", "*1 %2 +idle :1 +n :2", false},
	} {
		if got := c.mark.same(parse(t, c.a), parse(t, c.b), 10*time.Millisecond); got != c.same {
			t.Errorf("%+v on %q and %q: same is %v", c.mark, c.a, c.b, got)
		}
	}
}

func parse(t *testing.T, lines string) wire.Reply {
	t.Helper()
	reply, err := wire.ReadReply(bufio.NewReader(strings.NewReader(strings.ReplaceAll(lines+" ", " ", "\r\n"))))
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

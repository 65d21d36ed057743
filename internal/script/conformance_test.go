package script

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/wire/resp"
)

type recordedCase struct{ source, reply string }

func recordedCases(t testing.TB) (prelude string, cases []recordedCase) {
	t.Helper()
	file, err := os.ReadFile("testdata/valkey.txt")
	if err != nil {
		t.Fatal(err)
	}
	var source string
	for line := range strings.SplitSeq(string(file), "\n") {
		switch {
		case line == "" || line[0] == '#':
		case prelude == "":
			prelude = line + " "
		case line[0] != '\t':
			source = line
		default:
			reply, err := strconv.Unquote(line[1:])
			if err != nil {
				t.Fatal(line, err)
			}
			cases = append(cases, recordedCase{source, reply})
		}
	}
	return prelude, cases
}

func checkRecorded(t *testing.T, e *evaluator) {
	prelude, cases := recordedCases(t)
	for _, c := range cases {
		s, err := Compile(prelude + c.source)
		if err != nil {
			t.Errorf("%s\n%v", c.source, err)
			continue
		}
		var out resp.Writer
		if e.evaluate(s, &host{}, nil, nil, &out); string(out.Buf) != c.reply {
			t.Errorf("%s\n got %q\nwant %q", c.source, out.Buf, c.reply)
		}
	}
}

func TestRepliesAreValkeys(t *testing.T) { checkRecorded(t, newEvaluator()) }

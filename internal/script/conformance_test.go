package script

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/wire/resp"
)

func TestRepliesAreValkeys(t *testing.T) {
	file, err := os.ReadFile("testdata/valkey.txt")
	if err != nil {
		t.Fatal(err)
	}
	var prelude, source string
	for line := range strings.SplitSeq(string(file), "\n") {
		switch {
		case line == "" || line[0] == '#':
		case prelude == "":
			prelude = line + " "
		case line[0] != '\t':
			source = line
		default:
			want, err := strconv.Unquote(line[1:])
			if err != nil {
				t.Fatal(line, err)
			}
			s, err := Compile(prelude + source)
			if err != nil {
				t.Errorf("%s\n%v", source, err)
				continue
			}
			var out resp.Writer
			if s.Run(&host{}, nil, nil, &out); string(out.Buf) != want {
				t.Errorf("%s\n got %q\nwant %q", source, out.Buf, want)
			}
		}
	}
}

package wire

import (
	"bufio"
	"slices"
	"strings"
	"testing"
)

func TestRepliesKeepTheirTypes(t *testing.T) {
	for sent, want := range map[string]string{
		"+OK\r\n":                        "+OK",
		"$2\r\nOK\r\n":                   `"OK"`,
		"$-1\r\n":                        "$nil",
		"*-1\r\n":                        "*nil",
		"_\r\n":                          "_nil",
		"*0\r\n":                         "*[]",
		"~2\r\n:1\r\n,1.50\r\n":          "~[:1 ,1.50]",
		"%1\r\n+a\r\n*1\r\n$1\r\n\n\r\n": `%[+a *["\n"]]`,
		"=5\r\ntxt:a\r\n":                `="txt:a"`,
	} {
		reply, err := ReadReply(bufio.NewReader(strings.NewReader(sent)))
		if err != nil || reply.String() != want {
			t.Errorf("%q reads as %s, %v; want %s", sent, reply, err, want)
		}
	}
}

func TestMalformedRepliesAreRefused(t *testing.T) {
	for _, sent := range []string{"+OK\n", "\r\n", "?\r\n", "$-2\r\n", "%-1\r\n", "$1\r\nab\r\n", "*2\r\n:1\r\n"} {
		if reply, err := ReadReply(bufio.NewReader(strings.NewReader(sent))); err == nil {
			t.Errorf("%q reads as %s", sent, reply)
		}
	}
}

func TestSplitReadsWhatFormatWrites(t *testing.T) {
	args := []string{"SET", "", "a b", `"`, "\xff\x00\r\n", "é", `a\b`}
	if got, err := Split(Format(args)); err != nil || !slices.Equal(got, args) {
		t.Errorf("got %q, %v; want %q", got, err, args)
	}
}

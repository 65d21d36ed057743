package resp

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"
)

// parseAll feeds input in pieces, and describes each request and the error.
func parseAll(input []byte, piece int) string {
	p := Parser{MaxBulk: 1000}
	var seen strings.Builder
	for start, end := 0, 0; ; {
		args, length, err := p.Parse(input[start:end], nil)
		switch {
		case err != nil:
			return seen.String() + err.Error()
		case length > 0:
			fmt.Fprintf(&seen, "%q", args)
			start += length
		case end == len(input):
			return seen.String()
		default:
			end = min(len(input), end+piece)
		}
	}
}

var requests = map[string]string{
	"*2\r\n$3\r\nGET\r\n$0\r\n\r\nPING 'a b'\r\n":  `["GET" ""]["PING" "a b"]`,
	"\r\n*0\r\n*-1\r\n":                            `[][][]`,
	"*1\r\n$12\r\nhello\r\nworld\r\n*1\r\n$5\r\nx": `["hello\r\nworld"]`,
	"*2147483647\r\n$1000\r\n":                     ``,
	"*2147483648\r\n":                              "Protocol error: invalid multibulk length",
	"*01\r\n":                                      "Protocol error: invalid multibulk length",
	"*1\r\n$-2\r\n":                                "Protocol error: invalid bulk length",
	"*1\r\n$1001\r\n":                              "Protocol error: invalid bulk length",
	"*1\r\n$99999999999999999999\r\n":              "Protocol error: invalid bulk length",
	"*1\r\n:1\r\n":                                 "Protocol error: expected '$', got ':'",
	"*1\r\n$1\r\nabc":                              "Protocol error: invalid CRLF in request",
	"GET \"a\r\n":                                  "Protocol error: unbalanced quotes in request",
}

func TestParse(t *testing.T) {
	long := strings.Repeat("1", MaxLine+1)
	cases := map[string]string{
		long:             "Protocol error: too big inline request",
		"*" + long:       "Protocol error: too big mbulk count string",
		"*1\r\n$" + long: "Protocol error: too big bulk count string",
	}
	maps.Copy(cases, requests)
	for input, want := range cases {
		for _, piece := range []int{1, 3, len(input)} {
			if got := parseAll([]byte(input), piece); got != want {
				t.Errorf("%.40q in pieces of %d: got %s, want %s", input, piece, got, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for input := range requests {
		f.Add([]byte(input), uint8(0))
	}
	f.Fuzz(func(t *testing.T, input []byte, piece uint8) {
		if whole, cut := parseAll(input, len(input)), parseAll(input, 1+int(piece)); whole != cut {
			t.Errorf("whole gives %s, but in pieces %s", whole, cut)
		}
	})
}

func TestParseInt(t *testing.T) {
	for _, n := range []int64{0, 7, -7, math.MaxInt64, math.MinInt64} {
		if got, ok := ParseInt(fmt.Append(nil, n)); !ok || got != n {
			t.Errorf("%d reads as %d, %v", n, got, ok)
		}
	}
	for _, text := range []string{"", "-", "-0", "+1", "01", " 1", "1a", "9223372036854775808", "-9223372036854775809"} {
		if _, ok := ParseInt([]byte(text)); ok {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestAppendDouble(t *testing.T) {
	for f, want := range map[float64]string{
		3: "3", -0.5: "-0.5", 1e18: "1000000000000000000", 5e18: "5e+18", 1.5e-5: "0.000015", 1.5e-7: "1.5e-7",
		0.00012345678: "1.2345678e-4", 1234567.1234567: "1.2345671234567e+6", math.Inf(-1): "-inf",
	} {
		if got := string(AppendDouble(nil, f)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWriterSpeaksBothProtocols(t *testing.T) {
	for resp3, want := range map[bool]string{
		false: "*4\r\n$-1\r\n$3\r\n1.5\r\n*0\r\n$1\r\na\r\n-ERR a  b\r\n",
		true:  "%2\r\n_\r\n,1.5\r\n~0\r\n=5\r\ntxt:a\r\n-ERR a  b\r\n",
	} {
		w := Writer{RESP3: resp3}
		start := w.Mark()
		w.Null()
		w.Double(1.5)
		w.Set(0)
		w.Text("a")
		w.MapAt(start, 2)
		w.Error("ERR a\r\nb")
		if string(w.Buf) != want {
			t.Errorf("got %q, want %q", w.Buf, want)
		}
	}
}

func TestReadStatus(t *testing.T) {
	r := bufio.NewReader(strings.NewReader("\n\n+OK\r\n-NOAUTH no\r\n"))
	if status, err := ReadStatus(r); status != "OK" || err != nil {
		t.Errorf("got %q, %v", status, err)
	}
	if _, err := ReadStatus(r); !errors.Is(err, ErrorReply("NOAUTH no")) {
		t.Errorf("got %v", err)
	}
}

package rdbwire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"shoal/internal/base/ensure"
	"shoal/internal/wire/rdbwire/lzf"
)

func TestMain(m *testing.M) {
	ensure.SeedProperties()
	m.Run()
}

func TestChecksum(t *testing.T) {
	if got := Checksum(Checksum(0, []byte("1234")), []byte("56789")); got != 0xE9C6D914C4B8D9CA {
		t.Errorf("got %#x", got)
	}
}

func TestRoundTripStopsAtTheEnd(t *testing.T) {
	text := rapid.OneOf(
		rapid.String(),
		rapid.Map(rapid.Int64(), func(n int64) string { return strconv.FormatInt(n, 10) }),
		rapid.Map(rapid.IntRange(0, chunkSize), func(n int) string { return strings.Repeat("ab", n) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		want, number := rapid.SliceOf(text).Draw(t, "strings"), rapid.Uint64().Draw(t, "number")
		var out bytes.Buffer
		e := NewEncoder(&out, rapid.SampledFrom([]*lzf.Compressor{nil, {}}).Draw(t, "compressor"))
		for _, s := range want {
			e.String([]byte(s))
			e.Length(number)
		}
		if err := e.Finish(); err != nil {
			t.Fatal(err)
		}
		out.WriteString("next")
		in := bufio.NewReaderSize(iotest.HalfReader(&out), rapid.IntRange(16, 4096).Draw(t, "buffer"))
		d := NewDecoder(in)
		for i, s := range want {
			if string(d.String()) != s || d.Length() != number {
				t.Fatalf("string %d came back changed: %v", i, d.Err())
			}
		}
		if sum := d.Sum(); sum != uint64(d.Int64()) {
			t.Fatal("the checksums differ")
		}
		d.Sum()
		if rest, _ := io.ReadAll(in); string(rest) != "next" {
			t.Fatalf("left %q", rest)
		}
	})
}

func TestFalseLengthAllocatesLittle(t *testing.T) {
	for _, input := range []string{"\x80\xff\xff\xff\xffabc", "\x81\x7f\xff\xff\xff\xff\xff\xff\xff", "\xc3\x02\x80\x7f\xff\xff\xff\x00a"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		d := NewDecoder(bufio.NewReader(strings.NewReader(input)))
		got := d.String()
		runtime.ReadMemStats(&after)
		if fault, ok := errors.AsType[*Error](d.Err()); !ok || fault.Offset == 0 || len(got) != 0 {
			t.Errorf("%q: got %q, %v", input, got, d.Err())
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
			t.Errorf("%q: allocated %d bytes", input, used)
		}
	}
}

package packed

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shoal/internal/base/ensure"
)

func TestMain(m *testing.M) {
	ensure.SeedProperties()
	m.Run()
}

func collect(s Sequence) []string {
	var all []string
	for e := range s.Strings() {
		all = append(all, string(e))
	}
	return all
}

var samples = []struct {
	name string
	open func([]byte) (Sequence, error)
	blob string
	want []string
}{
	{"listpack", OpenListpack, "\x1a\x00\x00\x00\x06\x00\x81a\x02\x07\x01\xdf\xff\x02\xf1\x10\x27\x03\x80\x01\xf2\x60\x79\xfe\x04\xff",
		[]string{"a", "7", "-1", "10000", "", "-100000"}},
	{"ziplist", OpenZiplist, "\x1d\x00\x00\x00\x17\x00\x00\x00\x05\x00\x00\x02ab\x04\xf3\x02\xfe\xff\x03\xc0\x10\x27\x04\xf0\x60\x79\xfe\xff",
		[]string{"ab", "2", "-1", "10000", "-100000"}},
	{"intset", OpenIntset, "\x02\x00\x00\x00\x03\x00\x00\x00\xff\xff\x01\x00\x10\x27", []string{"-1", "1", "10000"}},
}

func TestSamples(t *testing.T) {
	for _, sample := range samples {
		s, err := sample.open([]byte(sample.blob))
		if got := collect(s); err != nil || !slices.Equal(got, sample.want) {
			t.Errorf("%s: got %q, %v", sample.name, got, err)
		}
		for n := range len(sample.blob) {
			if _, err := sample.open([]byte(sample.blob[:n])); err == nil {
				t.Errorf("%s: accepted the first %d bytes", sample.name, n)
			}
		}
	}
}

func TestIntsetMustAscend(t *testing.T) {
	if _, err := OpenIntset([]byte("\x02\x00\x00\x00\x02\x00\x00\x00\x01\x00\x01\x00")); err == nil {
		t.Error("accepted a repeated member")
	}
}

func TestBuilderWritesRedisBytes(t *testing.T) {
	var l Listpack
	for _, s := range samples[0].want {
		l.Add([]byte(s))
	}
	if got := l.Bytes(); string(got) != samples[0].blob {
		t.Errorf("got %q", got)
	}
}

func TestListpackRoundTrip(t *testing.T) {
	element := rapid.OneOf(
		rapid.StringMatching(`-?[0-9]{0,21}`),
		rapid.Map(rapid.Int64(), func(n int64) string { return strconv.FormatInt(n, 10) }),
		rapid.Map(rapid.SampledFrom([]int{63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379}), func(n int) string { return strings.Repeat("x", n) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(element).Draw(t, "elements")
		var l Listpack
		for _, s := range want {
			l.Add([]byte(s))
		}
		s, err := OpenListpack(l.Bytes())
		if err != nil || !slices.Equal(collect(s), want) {
			t.Fatalf("came back changed: %v", err)
		}
	})
}

func FuzzOpen(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample.blob))
	}
	f.Fuzz(func(t *testing.T, blob []byte) {
		for _, sample := range samples {
			if s, err := sample.open(bytes.Clone(blob)); err == nil && len(collect(s)) != s.Len() {
				t.Fatalf("%s: Len is %d", sample.name, s.Len())
			}
		}
	})
}

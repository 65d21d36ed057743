package pack

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shoal/internal/base/ensure"
)

var texts = rapid.OneOf(
	rapid.Map(rapid.Int64(), func(n int64) string { return strconv.FormatInt(n, 10) }),
	rapid.StringMatching(`[-+ 0-9a\x00]{0,22}`),
	rapid.Map(rapid.SampledFrom([]int{127, 128, 1<<16 - 1, 1 << 16}), func(n int) string { return strings.Repeat("7", n) }),
)

func TestMain(m *testing.M) {
	ensure.SeedProperties()
	m.Run()
}

func TestARunHoldsWhatWasAppended(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(texts).Draw(t, "texts")
		var run []byte
		var offsets []int
		for _, text := range want {
			offsets = append(offsets, len(run))
			if run = Append(run, []byte(text)); len(run)-offsets[len(offsets)-1] != Size([]byte(text)) {
				t.Fatalf("Size(%q) is not what Append added", text)
			}
		}
		var got []string
		for rest := run; len(rest) > 0; rest = rest[len(First(rest)):] {
			got = append(got, string(First(rest).Text(new(Digits))))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("read %q", got)
		}
		for _, text := range append(got, texts.Draw(t, "other")) {
			wantOffset, wantPassed := -1, len(want)
			if i := slices.Index(want, text); i >= 0 {
				wantOffset, wantPassed = offsets[i], i
			}
			if offset, passed := Find(run, []byte(text), 1); offset != wantOffset || passed != wantPassed {
				t.Fatalf("Find(%q) = %d, %d, want %d, %d", text, offset, passed, wantOffset, wantPassed)
			}
		}
	})
}

func TestADraftNeverWritesPastItsBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.Byte()).Draw(t, "start")
		block := append(slices.Clone(want), "neighbour"...)
		d := Draft{Bytes: block[:len(want)]}
		defer d.Release()
		for range 10 {
			offset := rapid.IntRange(0, len(want)).Draw(t, "offset")
			removed := rapid.IntRange(0, len(want)-offset).Draw(t, "removed")
			added := rapid.SliceOf(rapid.Byte()).Draw(t, "added")
			want = slices.Replace(want, offset, offset+removed, added...)
			_ = append(d.Splice(offset, removed, len(added)), added...)
			if !bytes.Equal(d.Bytes, want) || !bytes.HasSuffix(block, []byte("neighbour")) {
				t.Fatalf("the draft is %q, want %q; its block is %q", d.Bytes, want, block)
			}
		}
	})
}

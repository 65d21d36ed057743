package rdb

import "testing"

func TestSortedSetPayloads(t *testing.T) {
	const one, nan = "\x00\x00\x00\x00\x00\x00\xf0\x3f", "\x00\x00\x00\x00\x00\x00\xf8\x7f"
	heap := newKeyspace(t).Heap(nil)
	for _, c := range []struct {
		name, body string
		sound      bool
	}{
		{"binary scores", "\x05\x02\x01a" + one + "\x01b" + one, true},
		{"text scores", "\x03\x02\x01a\x031.5\x01b\xfe", true},
		{"listpack", "\x11\x0c\x0c\x00\x00\x00\x02\x00\x81a\x02\x01\x01\xff", true},
		{"empty", "\x05\x00", false},
		{"a member twice", "\x05\x02\x01a" + one + "\x01a" + one, false},
		{"NaN", "\x05\x01\x01a" + nan, false},
		{"NaN as text", "\x03\x01\x01a\xfd", false},
		{"a false count", "\x05\x80\x7f\xff\xff\xff\x01a" + one, false},
		{"no score", "\x11\x0a\x0a\x00\x00\x00\x01\x00\x81a\x02\xff", false},
		{"a word for a score", "\x11\x0d\x0d\x00\x00\x00\x02\x00\x81a\x02\x81b\x02\xff", false},
	} {
		v, err := ReadPayload(withFooter(c.body, 11), heap, defaults)
		if free(v); (err == nil) != c.sound {
			t.Errorf("%s: got error %v", c.name, err)
		}
	}
}

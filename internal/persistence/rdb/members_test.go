package rdb

import (
	"errors"
	"testing"

	"shoal/internal/config"
	"shoal/internal/data/arena"
	"shoal/internal/wire/rdbwire/packed"
)

func TestUnsoundHashesAndSetsAreRefused(t *testing.T) {
	listpack := func(elements ...string) string {
		var l packed.Listpack
		for _, e := range elements {
			l.Add([]byte(e))
		}
		return string(rune(len(l.Bytes()))) + string(l.Bytes())
	}
	const endless = "\x81\xff\xff\xff\xff\xff\xff\xff\xff"
	errDuplicateField, errLoneField := errors.New("a hash has a field twice"), errors.New("a hash has a field without a value")
	errDuplicateSetMember := errors.New("a set has a member twice")
	a := arena.New(1)
	defer a.Close()
	unpacked := *defaults
	unpacked.HashMaxListpackEntries, unpacked.SetMaxListpackEntries, unpacked.SetMaxIntsetEntries = 0, 0, 0
	for _, c := range []struct {
		body string
		want error // nil for any
	}{
		{"\x04\x02\x01f\x01a\x01f\x01b", errDuplicateField},
		{"\x10" + listpack("1", "a", "1", "b"), errDuplicateField},
		{"\x10" + listpack("f", "a", "g"), errLoneField},
		{"\x02\x02\x011\xc0\x01", errDuplicateSetMember},
		{"\x14" + listpack("a", "b", "a"), errDuplicateSetMember},
		{"\x0b\x0c\x02\x00\x00\x00\x02\x00\x00\x00\x05\x00\x04\x00", packed.ErrIntset},
		{"\x0d\x02ab", packed.ErrZiplist},
		{"\x04" + endless + "\x01f\x01a", nil},
		{"\x02" + endless + "\x01a", nil},
		{"\x04\x00", nil},
		{"\x02\x00", nil},
		{"\x10" + listpack(), nil},
		{"\x14" + listpack(), nil},
	} {
		for _, settings := range []*config.Settings{defaults, &unpacked} {
			_, err := ReadPayload(withFooter(c.body, 11), a.Heap(0), settings)
			if err == nil || c.want != nil && !refusedAs(err, c.want) {
				t.Errorf("%q gave %v, want %v", c.body, err, c.want)
			}
		}
	}
	if left := a.Usage().Blocks; left != 0 {
		t.Errorf("%d bytes leaked", left)
	}
}

package rdb

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

const unsummedEnd = "\xff\x00\x00\x00\x00\x00\x00\x00\x00"

func TestAModulesAuxiliaryRecordIsLeftOutByName(t *testing.T) {
	// The module's id, when it is to be read, and an item of each kind.
	const record = "\xf7\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x02\x02" + "\x01\x05\x02\x41\x00\x03four\x04eight...\x05\x03abc\x00"
	summary := must(load(t, newKeyspace(t), []byte("REDIS0011"+record+"\x00\x01k\x01v"+record+unsummedEnd)))
	if summary.Keys != 1 || !slices.Equal(summary.Modules, []string{"ReJSON-RL"}) {
		t.Errorf("got %+v", summary)
	}
}

func TestAZipmapIsAHashOrIsRefused(t *testing.T) {
	long := strings.Repeat("x", 300)
	zipmap := "\x02\x01a\x01\x02b??\x01c\xfe\x2c\x01\x00\x00\x00" + long + "\xff"
	file := func(zipmap string) []byte {
		return []byte("REDIS0003\x09\x01k" + string([]byte{0x40 | byte(len(zipmap)>>8), byte(len(zipmap))}) + zipmap + "\xff")
	}
	got, want := newKeyspace(t), newKeyspace(t)
	must(load(t, got, file(zipmap)))
	must(load(t, want, []byte("REDIS0003\x04\x01k\x02\x01a\x01b\x01c\x41\x2c"+long+"\xff")))
	if digest(got) != digest(want) || got.Counts().Keys != 1 {
		t.Error("the hash differs")
	}
	damaged := []string{"\x02\x01a\x01\x00b\x01a\x01\x00c\xff", "\x01\x01a\xff", zipmap + "\xff"}
	for i := range zipmap {
		damaged = append(damaged, zipmap[:i])
	}
	for _, zipmap := range damaged {
		if _, err := load(t, newKeyspace(t), file(zipmap)); err == nil {
			t.Errorf("%q was loaded", zipmap)
		}
	}
}

func TestDatabaseZeroAloneIsSelectedOnce(t *testing.T) {
	const body = "\xfe\x00\xfb\x01\x00\x00\x01k\x01v\xff"
	keys := newKeyspace(t)
	must(load(t, keys, []byte("REDIS0003"+body)))
	if file := saved(t, keys, SaveOptions{}); !bytes.HasSuffix(file[:len(file)-checksumSize], []byte(body)) {
		t.Errorf("got %q", file)
	}
}

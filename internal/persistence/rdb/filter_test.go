package rdb

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"testing"

	"shoal/internal/data/datatype"
	"shoal/internal/data/filter"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

// The sample was made by BF.RESERVE bloom 0.001 100 and CF.RESERVE cuckoo 128 EXPANSION 2,
// and by adding the numbers from 1 to 500 to each. A log that did so must go on giving the same.
func TestTheSameAdditionsStillGiveTheSampleFilters(t *testing.T) {
	keys, rebuilt := newKeyspace(t), newKeyspace(t)
	must(load(t, keys, must(os.ReadFile("testdata/shoal/filters.rdb"))))
	bloom := must(filter.NewBloom(rebuilt.Heap(nil), filter.BloomOptions{ErrorRate: 0.001, Capacity: 100, Expansion: 2}))
	cuckoo := must(filter.NewCuckoo(rebuilt.Heap(nil), filter.CuckooOptions{Buckets: 64, BucketSize: 2, Iterations: 20, Expansion: 2}))
	for n := 1; n <= 500; n++ {
		must(bloom.Add([]byte(strconv.Itoa(n)), filter.MaxBytes))
		must(0, cuckoo.Add([]byte(strconv.Itoa(n)), filter.MaxBytes))
	}
	tx := keys.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	for key, v := range map[string]value.Value{"bloom": {Type: value.Bloom, Object: bloom}, "cuckoo": {Type: value.Cuckoo, Object: cuckoo}} {
		if DigestKey(tx, []byte(key)) != digestValue(v) {
			t.Errorf("%s differs from the sample", key)
		}
	}
}

func TestAForgedFilterIsRefused(t *testing.T) {
	const tagEnd, tagNumber, tagString = 0, 2, 5
	errFilterFraming := errors.New("a filter's records are out of order")
	heap := newKeyspace(t).Heap(nil)
	header := must(filter.NewBloom(heap, filter.BloomOptions{ErrorRate: 0.01, Capacity: 100_000})).Header()
	page := bytes.Repeat([]byte{1}, filter.PageSize)
	id := datatype.NewModuleID("shoal--bf", filter.Version)
	read := func(id datatype.ModuleID, header, page []byte, offsets ...uint64) error {
		var payload bytes.Buffer
		out := rdbwire.NewEncoder(&payload, nil)
		out.Byte(byte(datatype.CodeModule))
		out.Length(uint64(id))
		out.Length(tagString)
		out.String(header)
		for _, offset := range offsets {
			out.Length(tagNumber)
			out.Length(offset)
			out.Length(tagString)
			out.String(page)
		}
		out.Length(tagEnd)
		finishPayload(out, datatype.Common)
		_, err := ReadPayload(payload.Bytes(), heap, defaults)
		return err
	}
	for name, c := range map[string]struct{ got, want error }{
		"sound":            {read(id, header, page, 0, 2*filter.PageSize), nil},
		"a later version":  {read(id+1, header, page), ErrUnsupported},
		"the other type":   {read(datatype.NewModuleID("shoal--cf", filter.Version), header, page), filter.ErrHeader},
		"a short header":   {read(id, header[1:], page), filter.ErrHeader},
		"a huge header":    {read(id, slices.Concat(header[:17], bytes.Repeat([]byte{1}, len(header)-17)), page), filter.ErrHeader},
		"a part of a page": {read(id, header, page[:1], 0), filter.ErrPages},
		"a page astray":    {read(id, header, page, 1), filter.ErrPages},
		"past the end":     {read(id, header, page, 1<<63-1), filter.ErrPages},
		"a page twice":     {read(id, header, page, 0, 0), errFilterFraming},
		"a negative place": {read(id, header, page, 1<<63), errFilterFraming},
	} {
		if !refusedAs(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"shoal/internal/data/arena"
	"shoal/internal/data/datatype"
	"shoal/internal/data/stream"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/storage"
)

// sampleStreams returns the key "s" of each peer's sample.
func sampleStreams(tb testing.TB) (all []value.Value) {
	for _, path := range must(filepath.Glob("testdata/*/streams.rdb")) {
		keys := newKeyspace(tb)
		must(load(tb, keys, must(os.ReadFile(path))))
		visitAll(keys.NewTx(), func(r storage.Record) {
			key, v := r.Key, r.Value
			if string(key) == "s" {
				all = append(all, v)
			}
		})
	}
	if len(all) == 0 {
		tb.Fatal("found no samples")
	}
	return all
}

// The digest leaves groups out.
func TestStreamGroupsOfSamples(t *testing.T) {
	for i, v := range sampleStreams(t) {
		s := stream.Of(v)
		g := s.Group([]byte("workers"))
		d := g.Pending.Last()
		if s.GroupCount() != 2 || g.LastID != (stream.ID{Millis: 3}) || g.Pending.Len() != 4 ||
			d.ID != g.LastID || d.Owner.Name != "bob" || d.Count != 1 || d.Time < 1e12 || d.Owner.Active < 1e12 {
			t.Errorf("sample %d has the group %+v, whose last delivery is %+v", i, g, d)
		}
	}
}

const payloadFooter = 10

// sealStream gives a value's bytes the version and the checksum of a payload.
func sealStream(body []byte) []byte {
	payload := binary.LittleEndian.AppendUint16(bytes.Clone(body), uint16(datatype.Common))
	return binary.LittleEndian.AppendUint64(payload, rdbwire.Checksum(0, payload))
}

// FuzzStream checks that a damaged stream is refused or is sound, and leaks nothing.
// Its seeds are a sample with each byte changed in turn.
func FuzzStream(f *testing.F) {
	payload := AppendPayload(nil, sampleStreams(f)[0], false)
	body := payload[:len(payload)-payloadFooter]
	for i := range body {
		damaged := bytes.Clone(body)
		damaged[i] ^= 1 << (i % 8)
		f.Add(damaged[1:])
	}
	memory := arena.New(1)
	f.Cleanup(func() { _ = memory.Close() })
	f.Fuzz(func(t *testing.T, damaged []byte) {
		if v, err := ReadPayload(sealStream(append([]byte{body[0]}, damaged...)), memory.Heap(0), defaults); err == nil {
			first := AppendPayload(nil, v, false)
			back, err := ReadPayload(first, memory.Heap(0), defaults)
			if err != nil || !bytes.Equal(AppendPayload(nil, back, false), first) {
				t.Fatal("an accepted stream came back changed:", err)
			}
			free(v)
			free(back)
		}
		if leaked := memory.Usage().Blocks; leaked != 0 {
			t.Fatalf("%d bytes leaked", leaked)
		}
	})
}

func TestRefusedStreams(t *testing.T) {
	const (
		empty    = "\x00\x00" + "\x01\x01" + "\x00\x00\x00\x00\x01"
		id       = "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01"
		moment   = "\x01\x00\x00\x00\x00\x00\x00\x00"
		group    = "\x01g\x01\x01\x01"
		delivery = id + moment + "\x01"
		consumer = "\x01c" + moment + moment
	)
	errStreamGroup := errors.New("invalid consumer group")
	errReceipt, zero := errors.New("an empty name or the ID 0-0"), string(make([]byte, len(id)))
	for name, c := range map[string]struct {
		body string
		want error
	}{
		"sound":              {"\x15" + empty + "\x01" + group + "\x01" + delivery + "\x01" + consumer + "\x01" + id, nil},
		"repeated group":     {"\x15" + empty + "\x02" + group + "\x00\x00" + group + "\x00\x00", errStreamGroup},
		"repeated consumer":  {"\x15" + empty + "\x01" + group + "\x00\x02" + consumer + "\x00" + consumer + "\x00", errStreamGroup},
		"repeated delivery":  {"\x15" + empty + "\x01" + group + "\x02" + delivery + delivery + "\x01" + consumer + "\x01" + id, errStreamGroup},
		"no owner":           {"\x15" + empty + "\x01" + group + "\x01" + delivery + "\x00", errStreamGroup},
		"no delivery":        {"\x15" + empty + "\x01" + group + "\x00\x01" + consumer + "\x01" + id, errStreamGroup},
		"released":           {"\x1b" + empty + "\x01" + group + "\x01" + delivery + "\x00\x01" + id + "\x05\x05\x00\x00\x00", nil},
		"producers":          {"\x1b" + empty + "\x00\x05\x05\x01\x01p\x01\x01m\x01\x01\x01\x00", nil},
		"no producer's name": {"\x1b" + empty + "\x00\x05\x05\x01\x00\x01\x01m\x01\x01\x01\x00", errReceipt},
		"no message's name":  {"\x1b" + empty + "\x00\x05\x05\x01\x01p\x01\x00\x01\x01\x01\x00", errReceipt},
		"receipt of 0-0":     {"\x1b" + empty + "\x00\x05\x05\x01\x01p\x01\x01m\x00\x00\x01\x00", errReceipt},
		"delivery of 0-0":    {"\x15" + empty + "\x01" + group + "\x01" + zero + moment + "\x01\x01" + consumer + "\x01" + zero, errStreamGroup},
		"released twice":     {"\x1b" + empty + "\x01" + group + "\x01" + delivery + "\x00\x02" + id + id, errStreamGroup},
	} {
		if _, err := ReadPayload(sealStream([]byte(c.body)), nil, defaults); !refusedAs(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

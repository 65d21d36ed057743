package rdb

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"shoal/internal/config"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/slots"
	"shoal/storage"
)

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func newKeyspace(tb testing.TB) *storage.Keyspace {
	keys := storage.New()
	tb.Cleanup(func() { _ = keys.Close() })
	return keys
}

// refusedAs compares texts, since the types keep their errors to themselves.
func refusedAs(got, want error) bool {
	return errors.Is(got, want) || got != nil && want != nil && strings.HasSuffix(got.Error(), want.Error())
}

var defaults = config.Defaults()

func load(tb testing.TB, keys *storage.Keyspace, file []byte) (Summary, error) {
	return Load(tb.Context(), bufio.NewReader(bytes.NewReader(file)), keys, LoadOptions{Settings: defaults})
}

func digest(keys *storage.Keyspace) Digest {
	tx := keys.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	return DigestAll(tx)
}

func digestValue(v value.Value) (d Digest) {
	addValue(&d, v)
	return d
}

func saved(tb testing.TB, keys *storage.Keyspace, o SaveOptions) []byte {
	snapshot := must(keys.Snapshot(tb.Context(), nil))
	defer snapshot.Close()
	var file bytes.Buffer
	if err := Save(tb.Context(), &file, snapshot, o); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

// TestSamples loads each file of testdata that has a digest, and takes its data
// through a file and through payloads of our own.
func TestSamples(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*/*.digest")) {
		t.Run(path, func(t *testing.T) {
			want := strings.TrimSpace(string(must(os.ReadFile(path))))
			keys, reloaded := newKeyspace(t), newKeyspace(t)
			must(load(t, keys, must(os.ReadFile(strings.TrimSuffix(path, "digest")+"rdb"))))
			must(load(t, reloaded, saved(t, keys, SaveOptions{Compress: true})))
			if first, second := digest(keys), digest(reloaded); first.String() != want || second != first {
				t.Errorf("digests %v and %v, want %v", first, second, want)
			}
			visitAll(keys.NewTx(), func(r storage.Record) {
				key, v := r.Key, r.Value
				v.ExpireAt = 0
				back, err := ReadPayload(AppendPayload(nil, v, true), keys.Heap(key), defaults)
				defer free(back)
				if err != nil || digestValue(back) != digestValue(v) {
					t.Errorf("the payload of %q came back changed: %v", key, err)
				}
			})
		})
	}
}

func TestRefusedByName(t *testing.T) {
	const moduleID = "\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"
	for _, c := range []struct{ samples, file, want string }{
		{file: "REDIS0011\xfe\x80\x00\x00\x40\x00", want: "database 16384"},
		{samples: "refused-array", want: "the array type"},
		{file: "REDIS0011\xf5\x0c#!js name=a\n", want: "#!js name=a"},
		{file: "REDIS0011\x07\x01k" + moduleID, want: "the module type ReJSON-RL"},
		{file: "REDIS0014\xf3", want: "metadata"},
		{file: "VALKEY080\xf3", want: "slot import"},
		{file: "REDIS0015", want: "version 15"},
		{file: "VALKEY081", want: "version 81"},
	} {
		files := [][]byte{[]byte(c.file)}
		if c.samples != "" {
			files = nil
			for _, path := range must(filepath.Glob("testdata/*/" + c.samples + ".rdb")) {
				files = append(files, must(os.ReadFile(path)))
			}
		}
		if len(files) == 0 {
			t.Errorf("no sample of %s", c.samples)
		}
		for _, file := range files {
			if _, err := load(t, newKeyspace(t), file); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		}
	}
}

func TestAnyDamageIsRefusedWithAnOffset(t *testing.T) {
	file, keys := must(os.ReadFile("testdata/valkey-9.1/cluster.rdb")), newKeyspace(t)
	for i := range file {
		flipped := bytes.Clone(file)
		flipped[i] ^= 0x10
		for _, damaged := range [][]byte{file[:i], flipped} {
			_, err := load(t, keys, damaged)
			if _, ok := errors.AsType[*rdbwire.Error](err); !ok {
				t.Fatalf("damage at byte %d: got %v", i, err)
			}
		}
	}
}

func put(tx *storage.Tx, key string, v value.Value) {
	tx.Lock(slots.Of([]byte(key)))
	defer tx.Unlock()
	tx.Put([]byte(key), v)
}

func TestOriginExpiryAndEnd(t *testing.T) {
	keys, origin := newKeyspace(t), Origin{strings.Repeat("0a", 20), 1 << 40}
	put(keys.NewTx(), "past", value.Value{ExpireAt: 5})
	put(keys.NewTx(), "large", value.Value{Bytes: bytes.Repeat([]byte("x"), 1<<20)})
	file := append(saved(t, keys, SaveOptions{Origin: origin}), "the log"...)
	for drop, want := range map[bool]Summary{false: {Origin: origin, Keys: 2}, true: {Origin: origin, Keys: 1, Expired: 1}} {
		r := bufio.NewReader(bytes.NewReader(file))
		got := must(Load(t.Context(), r, newKeyspace(t), LoadOptions{Settings: defaults, DropExpired: drop}))
		if rest := must(io.ReadAll(r)); !reflect.DeepEqual(got, want) || string(rest) != "the log" {
			t.Errorf("got %+v, and left %q", got, rest)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestSnapshotUnderWritesIsTheDataAtItsCut(t *testing.T) {
	keys := newKeyspace(t)
	write := func(seed uint64, times int) {
		random, tx := rand.New(rand.NewPCG(seed, 0)), keys.NewTx()
		for range times {
			key := fmt.Appendf(nil, "key:%d", random.IntN(20000))
			tx.Lock(slots.Of(key))
			if random.IntN(4) == 0 {
				tx.Delete(key)
			} else {
				tx.Put(key, value.Value{Bytes: bytes.Repeat(key, random.IntN(30)), ExpireAt: int64(random.IntN(2)) << 45})
			}
			tx.Unlock()
		}
	}
	write(0, 40000)
	want := digest(keys)
	snapshot := must(keys.Snapshot(t.Context(), nil))
	defer snapshot.Close()
	var writers sync.WaitGroup
	writers.Go(func() { write(1, 40000) })
	var file []byte
	err := Save(t.Context(), writerFunc(func(p []byte) (int, error) {
		file = append(file, p...)
		write(uint64(len(file)), 2000)
		return len(p), nil
	}), snapshot, SaveOptions{})
	writers.Wait()
	loaded := newKeyspace(t)
	if must(load(t, loaded, file)); err != nil || digest(loaded) != want || digest(keys) == want {
		t.Errorf("the file differs from the data at the cut, or nothing changed: %v", err)
	}
}

func withFooter(body string, version uint16) []byte {
	payload := binary.LittleEndian.AppendUint16([]byte(body), version)
	return binary.LittleEndian.AppendUint64(payload, rdbwire.Checksum(0, payload))
}

func TestPayloads(t *testing.T) {
	for _, payload := range []string{
		"\x00\x05hello\x0e\x00\x11\x29\x07\x09\x36\x07\x34\x7b", // Redis 8.8
		"\x00\x05hello\x50\x00\xac\x58\x16\xe7\xfb\x66\x47\xfe", // Valkey 9.1
	} {
		if v, err := ReadPayload([]byte(payload), nil, defaults); err != nil || string(v.Bytes) != "hello" {
			t.Errorf("got %q, %v", v.Bytes, err)
		}
	}
	for _, payload := range [][]byte{nil, withFooter("\x00\x00", 15), withFooter("\x00\x00", 11)[1:2], append([]byte{1}, withFooter("\x00", 11)...)} {
		if _, err := ReadPayload(payload, nil, defaults); !errors.Is(err, ErrFooter) {
			t.Errorf("%q: got %v", payload, err)
		}
	}
	if _, err := ReadPayload(withFooter("\x00\x05hell", 11), nil, defaults); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

// FuzzLoad checks that whatever loads can be saved and loaded again.
func FuzzLoad(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*/*.rdb")) {
		file := must(os.ReadFile(path))
		clear(file[len(file)-checksumSize:])
		f.Add(file)
	}
	keys, again := newKeyspace(f), newKeyspace(f)
	f.Fuzz(func(t *testing.T, file []byte) {
		defer flush(keys)
		defer flush(again)
		if _, err := load(t, keys, file); err != nil {
			return
		}
		if must(load(t, again, saved(t, keys, SaveOptions{Compress: true}))); digest(again) != digest(keys) {
			t.Fatal("the data changed")
		}
	})
}

func flush(keys *storage.Keyspace) {
	tx := keys.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	tx.Flush()
}

func FuzzPayload(f *testing.F) {
	keys := newKeyspace(f)
	for _, path := range must(filepath.Glob("testdata/*/*.digest")) {
		must(load(f, keys, must(os.ReadFile(strings.TrimSuffix(path, "digest")+"rdb"))))
	}
	visitAll(keys.NewTx(), func(r storage.Record) {
		v := r.Value
		payload := AppendPayload(nil, v, true)
		f.Add(string(payload[:len(payload)-footerSize]))
	})
	f.Fuzz(func(t *testing.T, body string) {
		v, err := ReadPayload(withFooter(body, uint16(newestRedis)), keys.Heap(nil), defaults)
		if err != nil {
			return
		}
		defer free(v)
		back := must(ReadPayload(AppendPayload(nil, v, true), keys.Heap(nil), defaults))
		defer free(back)
		if digestValue(back) != digestValue(v) {
			t.Fatal("the value changed")
		}
	})
}

func BenchmarkMillionStrings(b *testing.B) {
	keys, source := newKeyspace(b), rand.NewChaCha8([32]byte{})
	tx, content := keys.NewTx(), make([]byte, 64)
	for i := range 1_000_000 {
		must(source.Read(content))
		put(tx, fmt.Sprintf("key:%012d", i), value.Value{Bytes: content})
	}
	file := saved(b, keys, SaveOptions{})
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			snapshot := must(keys.Snapshot(b.Context(), nil))
			if err := Save(b.Context(), io.Discard, snapshot, SaveOptions{Compress: true}); err != nil {
				b.Fatal(err)
			}
			snapshot.Close()
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			empty := storage.New()
			must(Load(b.Context(), bufio.NewReaderSize(bytes.NewReader(file), 256<<10), empty, LoadOptions{Settings: defaults}))
			_ = empty.Close()
		}
	})
}

package replog

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"
)

func consume(r *Reader) []byte {
	var all []byte
	for p := r.Peek(); len(p) > 0; p = r.Peek() {
		all = append(all, p...)
		r.Advance(len(p))
	}
	return all
}

func TestReadersSeeEveryByteAtTheirOwnPace(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	log := NewLog()
	readers := []*Reader{log.NewReader(), log.NewReader(), log.NewReader()}
	var written []byte
	for range 600 {
		sizes := []int{1, 100, blockSize - len(written)%blockSize, 2*blockSize + 1}
		p := make([]byte, sizes[random.IntN(len(sizes))])
		_, _ = source.Read(p)
		written = append(written, p...)
		if end := log.Append(p); end != Position(len(written)) {
			t.Fatalf("Append returned %d, want %d", end, len(written))
		}
		r := readers[random.IntN(len(readers))]
		if from := r.Position(); !bytes.Equal(consume(r), written[from:]) {
			t.Fatalf("wrong bytes from position %d", from)
		}
	}
	for _, r := range readers {
		r.Close()
	}
	if log.Active() || log.Memory() > (maxSpareBlocks+1)*blockSize {
		t.Errorf("without readers: active %v, %d bytes", log.Active(), log.Memory())
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	log := NewLog()
	log.SetBacklogSize(4 * blockSize)
	log.KeepBacklog(true)
	r := log.NewReader()
	log.AddSink(func() { r.SkipTo(log.End()) })
	p := make([]byte, blockSize)
	round := func() { log.Append(p); log.Flush() }
	for range 10 {
		round()
	}
	if n := testing.AllocsPerRun(100, round); n != 0 {
		t.Errorf("%v allocations a round", n)
	}
}

func TestFlushOffersEverythingAppendedBefore(t *testing.T) {
	log := NewLog()
	r := log.NewReader()
	remove := log.AddSink(func() { consume(r) })
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 5000 {
				end := log.Append([]byte("0123456789"))
				log.Flush()
				if r.Position() < end {
					t.Errorf("Flush returned at %d, before %d", r.Position(), end)
					return
				}
			}
		})
	}
	writers.Wait()
	remove()
	log.Append([]byte("x"))
	log.Flush()
	if r.Lag() != 1 {
		t.Error("a removed sink was called")
	}
}

func TestResume(t *testing.T) {
	log := NewLog()
	log.SetBacklogSize(blockSize)
	log.Adopt(Mark{ID: "old", Offset: 100})
	log.Append([]byte("abc"))
	log.Branch("new")
	log.Append([]byte("de"))
	for _, c := range []struct {
		id     string
		offset int64
		want   string
		ok     bool
	}{
		{"old", 99, "", false}, {"old", 100, "abcde", true}, {"old", 103, "de", true}, {"old", 104, "", false},
		{"new", 101, "bcde", true}, {"new", 105, "", true}, {"new", 106, "", false},
		{"other", 101, "", false}, {"", 0, "", false}, {"new", -1 << 63, "", false},
	} {
		r, ok := log.Resume(c.id, c.offset)
		if ok != c.ok || (ok && string(consume(r)) != c.want) {
			t.Errorf("Resume(%q, %d) = %v, want %v with %q", c.id, c.offset, ok, c.ok, c.want)
		}
		if ok {
			r.Close()
		}
	}
	for range 4 {
		log.Append(make([]byte, blockSize))
	}
	if _, ok := log.Resume("new", 105); ok {
		t.Error("resumed from before the backlog")
	}
	if _, ok := log.Resume("new", log.History().Current.Offset-blockSize); !ok {
		t.Error("the backlog is shorter than its size")
	}
}

func TestPeekStopsWhereTheHistoryBranches(t *testing.T) {
	log := NewLog()
	log.Adopt(Mark{ID: "old", Offset: 10})
	r := log.NewReader()
	log.Append([]byte("abc"))
	log.Branch("new")
	log.Append([]byte("de"))
	for _, want := range []struct {
		bytes string
		mark  Mark
	}{{"abc", Mark{"old", 10}}, {"de", Mark{"new", 13}}} {
		p := r.Peek()
		if string(p) != want.bytes || r.Mark() != want.mark {
			t.Fatalf("got %q at %v, want %v", p, r.Mark(), want)
		}
		r.Advance(len(p))
	}
}

func TestUnloggedWritesEndTheHistory(t *testing.T) {
	log := NewLog()
	r := log.NewReader()
	before := r.Mark()
	r.Close()
	if id := log.MarkAt(log.End()).ID; id != "" {
		t.Errorf("an inactive log names its state %q", id)
	}
	log.KeepBacklog(true)
	if _, ok := log.Resume(before.ID, before.Offset); ok {
		t.Error("resumed across a time without a log")
	}
}

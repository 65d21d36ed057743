package replog

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func readAll(r *Reader) (all []byte) {
	for p := r.Peek(); len(p) > 0; p = r.Peek() {
		all = append(all, p...)
		r.Advance(len(p))
	}
	return all
}

func TestTheLogHoldsEachRecordOnceWhetherItWasQueuedOrNot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	l := NewLog()
	all, stream, applied := l.NewReader(), []byte(nil), 0
	var waiting [][]byte
	for round := range 200 {
		start := len(stream)
		var batch [][]byte
		for range 1 + random.IntN(4) {
			size := 1 + random.IntN(blockSize)
			if round%50 == 0 {
				size += largeRecord
			}
			batch = append(batch, bytes.Repeat([]byte{byte(random.Uint32())}, size))
			stream = append(stream, batch[len(batch)-1]...)
		}
		apply := func(n int) {
			for _, record := range waiting[:n] {
				if applied += len(record); l.Relay(record, 0) != Position(applied) {
					t.Fatalf("round %d: a record does not end at %d", round, applied)
				}
			}
			waiting = waiting[n:]
		}
		inline := len(waiting) == 0
		if waiting = append(waiting, batch...); inline {
			apply(random.IntN(len(batch) + 1))
		}
		l.Enqueue(Position(start), stream[start:])
		apply(random.IntN(len(waiting) + 1))

		if l.Applied() != Position(applied) || l.Unapplied() != int64(len(stream)-applied) {
			t.Fatalf("round %d: applied %d with %d left, want %d of %d", round, l.Applied(), l.Unapplied(), applied, len(stream))
		}
		if !bytes.Equal(readAll(all), stream[start:]) {
			t.Fatalf("round %d: the log differs from the stream", round)
		}
		cut := l.NewReader()
		if !bytes.Equal(readAll(cut), stream[applied:]) {
			t.Fatalf("round %d: a new reader does not get all that is not applied", round)
		}
		cut.Close()
	}
}

func TestAdoptRenamesTheQueueToo(t *testing.T) {
	l := NewLog()
	old := Mark{ID: NewID(), Offset: 100}
	l.Adopt(old)
	l.Enqueue(0, []byte("one"))
	l.Branch(NewID())
	l.Enqueue(3, []byte("two"))
	if got := l.MarkAt(l.Applied()); got != old {
		t.Errorf("the keyspace stands at %v, want %v", got, old)
	}
	own := Mark{ID: NewID()}
	l.Adopt(own)
	if got, end := l.MarkAt(l.Applied()), l.History().Current; got != own || end != (Mark{own.ID, 6}) {
		t.Errorf("the keyspace stands at %v and the log at %v, want both under %s", got, end, own.ID)
	}
}

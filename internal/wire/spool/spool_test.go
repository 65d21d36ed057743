package spool

import (
	"bytes"
	"math/rand/v2"
	"sync/atomic"
	"testing"
)

func TestQueuesKeepTheirBytesAndCountEachMessageOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() []byte {
		size := 1 + random.IntN(1<<random.IntN(18))
		return append(make([]byte, 0, size*(1+random.IntN(3))), bytes.Repeat([]byte{byte(random.Uint32())}, size)...)
	}
	var (
		meter   atomic.Int64
		queues  [3]Queue
		models  [3][]byte
		scratch []byte
	)
	for step := range 3000 {
		i := random.IntN(len(queues))
		switch q := &queues[i]; random.IntN(5) {
		case 0:
			buffer, skip := text(), 0
			if q.Len() == 0 {
				skip = random.IntN(len(buffer) + 1)
			}
			models[i] = append(models[i], buffer[skip:]...)
			spare := q.Add(buffer, skip)
			clear(spare[:cap(spare)])
		case 1:
			m, before := Message{Bytes: text()}, meter.Load()
			for j := range queues {
				var arrived Queue
				arrived.Share(&m, &meter)
				queues[j].Take(&arrived)
				models[j] = append(models[j], m.Bytes...)
			}
			if grew := int(meter.Load() - before); grew < len(m.Bytes) || grew > len(m.Bytes)*3/2+2*blockOverhead {
				t.Fatalf("step %d: a message of %d bytes counts as %d", step, len(m.Bytes), grew)
			}
			clear(m.Bytes)
		default:
			if q.Len() == 0 {
				continue
			}
			most := 1 + random.IntN(q.Len())
			front := q.Front(most, &scratch)
			if len(front) == 0 || len(front) > most || !bytes.HasPrefix(models[i], front) {
				t.Fatalf("step %d: the first %d bytes are wrong", step, len(front))
			}
			n := random.IntN(len(front) + 1)
			spare := q.Drop(n)
			clear(spare[:cap(spare)])
			models[i] = models[i][n:]
		}
		if q := &queues[i]; q.Len() != len(models[i]) || q.Own()+q.Shared() < q.Len() {
			t.Fatalf("step %d: %d bytes take %d, want %d bytes", step, q.Len(), q.Own()+q.Shared(), len(models[i]))
		}
	}
	for i := range queues {
		if !bytes.Equal(queues[i].AppendTo(nil), models[i]) {
			t.Errorf("queue %d ends with the wrong bytes", i)
		}
		queues[i].Clear()
	}
	if left := meter.Load(); left != 0 {
		t.Errorf("%d bytes are still counted", left)
	}
}

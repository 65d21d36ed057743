package stream

import (
	"cmp"
	"container/list"
	"encoding/binary"
	"iter"
	"maps"
	"math/bits"
	"slices"

	"github.com/tidwall/btree"
	"github.com/zeebo/xxh3"

	"shoal/internal/config"
)

// Estimates of what the Go heap holds, for Size.
const (
	producersSize = 200
	producerSize  = 360
	receiptSize   = 180
)

// Window says how long, and how many of each producer's, receipts are kept.
type Window struct{ Seconds, Size int64 }

// WindowOf returns the window of a stream that has none of its own.
func WindowOf(s *config.Settings) Window { return Window{s.StreamIDMPDuration, s.StreamIDMPMaxSize} }

// Receipt says which entry a producer's message became. Its age is that of the entry's ID.
type Receipt struct {
	Producer, Message string
	Entry             ID
	place             *list.Element // in its producer's order
}

// Producers is what makes XADD idempotent.
type Producers struct {
	Window Window
	// Added counts the receipts that were ever made, and Duplicates the messages that met one.
	Added, Duplicates int64

	byName map[string]*producer
	byAge  *btree.BTreeG[*Receipt]
	bytes  int
}

type producer struct {
	receipts map[string]*Receipt
	order    list.List
}

func receiptAt(e *list.Element) *Receipt {
	return e.Value.(*Receipt) //nolint:forcetypeassert // the lists hold only receipts
}

func newProducers(w Window) *Producers {
	older := func(a, b *Receipt) bool {
		return cmp.Or(a.Entry.Compare(b.Entry), cmp.Compare(a.Producer, b.Producer), cmp.Compare(a.Message, b.Message)) < 0
	}
	return &Producers{Window: w, byName: map[string]*producer{}, byAge: btree.NewBTreeGOptions(older, btree.Options{NoLocks: true})}
}

// Producers returns nil until the stream has been given a window.
func (s *Stream) Producers() *Producers { return s.producers }

// SetWindow gives the stream a window. One that differs from the last drops all receipts.
func (s *Stream) SetWindow(w Window) {
	if old := s.producers; old == nil {
		s.producers = newProducers(w)
	} else if old.Window != w {
		s.producers = newProducers(w)
		s.producers.Added, s.producers.Duplicates = old.Added, old.Duplicates
	}
}

// Remember adds or replaces a receipt, and drops those that have left the window, which the stream must have.
func (s *Stream) Remember(r Receipt, now int64) {
	p := s.producers
	for oldest, found := p.byAge.Min(); found && p.expired(oldest, now); oldest, found = p.byAge.Min() {
		p.remove(oldest, s.undo)
	}
	p.add(r, s.undo)
	p.Added++
}

// CountDuplicate adds one to Duplicates, if there are producers.
func (s *Stream) CountDuplicate() {
	if s.producers != nil {
		s.producers.Duplicates++
	}
}

// Recall returns the entry that a message became, if that is within the window.
func (s *Stream) Recall(producer, message []byte, now int64) (ID, bool) {
	if p := s.producers; p != nil {
		if r := p.find(string(producer), string(message)); r != nil && !p.expired(r, now) {
			return r.Entry, true
		}
	}
	return ID{}, false
}

func (p *Producers) find(producer, message string) *Receipt {
	if of := p.byName[producer]; of != nil {
		return of.receipts[message]
	}
	return nil
}

func (p *Producers) expired(r *Receipt, now int64) bool {
	return r.Entry.Millis <= uint64(max(0, now-1000*p.Window.Seconds))
}

func (p *Producers) add(r Receipt, u *undo) {
	if old := p.find(r.Producer, r.Message); old != nil {
		p.remove(old, u)
	}
	of := p.insert(&r, nil)
	if u.save(change{kind: addedReceipt, producers: p, receipt: &r}); int64(of.order.Len()) > p.Window.Size {
		p.remove(receiptAt(of.order.Front()), u)
	}
}

// insert puts a receipt before another of its producer's, or with nil after all.
func (p *Producers) insert(r, next *Receipt) *producer {
	of := p.byName[r.Producer]
	if of == nil {
		of = &producer{receipts: map[string]*Receipt{}}
		p.byName[r.Producer] = of
		p.bytes += producerSize
	}
	if r.place, of.receipts[r.Message] = of.order.PushBack(r), r; next != nil {
		of.order.MoveBefore(r.place, next.place)
	}
	p.byAge.Set(r)
	p.bytes += r.size()
	return of
}

func (p *Producers) remove(r *Receipt, u *undo) {
	of, removal := p.byName[r.Producer], change{kind: removedReceipt, producers: p, receipt: r}
	if next := r.place.Next(); next != nil {
		removal.next = receiptAt(next)
	}
	u.save(removal)
	of.order.Remove(r.place)
	delete(of.receipts, r.Message)
	p.byAge.Delete(r)
	if p.bytes -= r.size(); of.order.Len() == 0 {
		delete(p.byName, r.Producer)
		p.bytes -= producerSize
	}
}

func (r *Receipt) size() int { return receiptSize + len(r.Producer) + len(r.Message) }

// Tracked counts the receipts within the window, and the producers that have one.
func (p *Producers) Tracked(now int64) (producers, receipts int) {
	producers, receipts = len(p.byName), p.byAge.Len()
	gone := map[string]int{}
	for r := range p.byAge.Scan {
		if !p.expired(r, now) {
			break
		}
		receipts--
		if gone[r.Producer]++; gone[r.Producer] == p.byName[r.Producer].order.Len() {
			producers--
		}
	}
	return producers, receipts
}

// all yields the receipts by producer, and each one's in the order in which they came. p may be nil.
func (p *Producers) all() iter.Seq[*Receipt] {
	return func(yield func(*Receipt) bool) {
		if p == nil {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(p.byName)) {
			for e := p.byName[name].order.Front(); e != nil; e = e.Next() {
				if !yield(receiptAt(e)) {
					return
				}
			}
		}
	}
}

func (p *Producers) size() int {
	if p == nil {
		return 0
	}
	return producersSize + p.bytes
}

func (p *Producers) clone() *Producers {
	if p == nil {
		return nil
	}
	clone := newProducers(p.Window)
	clone.Added, clone.Duplicates = p.Added, p.Duplicates
	for r := range p.all() {
		clone.add(*r, nil)
	}
	return clone
}

// MessageOf names a message by its fields, in whatever order. It is what Redis gives
// for IDMPAUTO, so that a retry is known on either server.
func MessageOf(pairs [][]byte) []byte {
	var sum, parity xxh3.Uint128
	var text []byte
	for pair := range slices.Chunk(pairs, 2) {
		name, content := pair[0], pair[1]
		text = append(binary.LittleEndian.AppendUint64(append(text[:0], name...), uint64(len(name))), content...)
		h := xxh3.Hash128(text)
		sum, parity = xxh3.Uint128{Hi: sum.Hi + h.Hi, Lo: sum.Lo + h.Lo}, xxh3.Uint128{Hi: parity.Hi ^ h.Hi, Lo: parity.Lo ^ h.Lo}
	}
	low, high := sum.Lo^bits.RotateLeft64(parity.Hi, 1), sum.Hi^bits.RotateLeft64(parity.Lo, 1)
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, low), high)
}

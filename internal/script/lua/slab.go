package lua

import "slices"

// status is a slot's.
type status uint8

const (
	vacant status = iota
	occupied
	// reached is set by a collection, and stays for ever on what clones share.
	reached
)

// slab holds the objects of one type, each in a numbered slot. A vacant slot keeps
// its object, and the next takes that over with its buffers.
type slab[T any] struct {
	items  []*T
	status []status
	vacant []uint32
	// young are the slots taken since the last Reset. Those from pinned on were taken
	// since the last safe point, so that only Go may know of them.
	young  []uint32
	pinned int
	// shared is the number of slots, from the first, that all clones have in common.
	shared int
}

func (p *slab[T]) take() (uint32, *T) {
	if len(p.vacant) == 0 {
		p.grow()
	}
	last := len(p.vacant) - 1
	slot := p.vacant[last]
	p.vacant, p.young, p.status[slot] = p.vacant[:last], append(p.young, slot), occupied
	return slot, p.items[slot]
}

func (p *slab[T]) grow() {
	batch := make([]T, min(max(len(p.items)-p.shared, 8), 256))
	for i := range batch {
		p.items, p.status = append(p.items, &batch[i]), append(p.status, vacant)
	}
	for i := range batch {
		p.vacant = append(p.vacant, uint32(len(p.items)-1-i))
	}
}

// warmSlots is how many slots keep buffers of some size while they are vacant.
const warmSlots = 1024

func (p *slab[T]) warm(slot uint32) bool { return int(slot) < p.shared+warmSlots }

// reach marks a slot, and says whether that is news. A register that is out of use
// may name a vacant one.
func (p *slab[T]) reach(slot uint32) bool {
	news := p.status[slot] == occupied
	if news {
		p.status[slot] = reached
	}
	return news
}

// sweep vacates the slots that were not reached.
func (p *slab[T]) sweep(s *State, release func(*State, uint32)) {
	p.vacant = p.vacant[:0]
	for slot := len(p.items) - 1; slot >= p.shared; slot-- {
		if p.status[slot] == reached {
			p.status[slot] = occupied
			continue
		}
		if p.status[slot] == occupied {
			release(s, uint32(slot))
			s.toil(1)
		}
		p.status[slot], p.vacant = vacant, append(p.vacant, uint32(slot))
	}
	s.toil(len(p.items) >> 4)
	pins := len(p.young) - p.pinned
	p.young = slices.DeleteFunc(p.young, func(slot uint32) bool { return p.status[slot] == vacant })
	p.pinned = len(p.young) - pins
}

// dropYoung vacates the young slots, so that they are next taken in the same order.
// A script that runs again then finds buffers of the sizes that it needs.
func (p *slab[T]) dropYoung(s *State, release func(*State, uint32)) {
	for i := len(p.young) - 1; i >= 0; i-- {
		slot := p.young[i]
		release(s, slot)
		p.status[slot], p.vacant = vacant, append(p.vacant, slot)
	}
	p.young, p.pinned = p.young[:0], 0
}

func (p *slab[T]) keepYoung(age func(*T)) {
	for _, slot := range p.young {
		age(p.items[slot])
	}
	p.young, p.pinned = p.young[:0], 0
}

// seal makes all slots shared.
func (p *slab[T]) seal() {
	for slot := range p.status {
		p.status[slot] = reached
	}
	p.shared, p.vacant = len(p.items), nil
}

// clone shares the lists too, until the first slot is taken.
func (p *slab[T]) clone() slab[T] {
	return slab[T]{items: slices.Clip(p.items), status: slices.Clip(p.status), shared: p.shared}
}

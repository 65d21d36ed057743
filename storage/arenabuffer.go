package storage

import "shoal/internal/data/arena"

// ArenaBuffer is memory of the keyspace for one large request to arrive in, so that the
// value in it can be stored where it lies. It does not count as Used until then.
type ArenaBuffer struct {
	keyspace *Keyspace
	block    blob
	// stored keeps the request's bytes unchanged while its command may read them.
	stored *Pin
}

// NewArenaBuffer returns an arena buffer of size bytes, which are not zeroed.
func (k *Keyspace) NewArenaBuffer(size int) *ArenaBuffer {
	k.arena.Discount(int64(arena.RoundUp(size)))
	return &ArenaBuffer{keyspace: k, block: *newBlob(k.heaps[0], nil, size, size)}
}

// Bytes returns the arena buffer's memory, which is valid until Release. Nothing may
// write to it once a Tx has been offered it.
func (p *ArenaBuffer) Bytes() []byte { return p.block.bytes() }

// Release frees the arena buffer, or leaves it to the key that has it. That key's
// writers wait for this, so it must follow the command at once.
func (p *ArenaBuffer) Release() {
	if p.stored != nil {
		p.stored.Release()
		return
	}
	p.block.Free()
	p.keyspace.arena.Discount(-int64(p.block.capacity))
}

// Offer lets Put take over an arena buffer in place of copying a value out of it, until
// the next call, which may be with nil.
func (t *Tx) Offer(p *ArenaBuffer) { t.arenaBuffer = p }

// take returns an object for content if that nearly fills the arena buffer, and otherwise nil.
func (p *ArenaBuffer) take(content []byte) *shared {
	if p == nil || p.stored != nil || p.block.size-len(content) > len(content)/32 {
		return nil
	}
	b := p.block
	if b.start, b.size = arena.Index(p.Bytes(), content), len(content); b.start < 0 {
		return nil
	}
	o := share(&b)
	p.stored = p.keyspace.pin(o)
	p.keyspace.arena.Discount(-int64(b.capacity))
	return o
}

func (p *ArenaBuffer) pins(o *shared) bool {
	return p != nil && p.stored != nil && p.stored.object == o
}

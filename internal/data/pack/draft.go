package pack

import (
	"slices"
	"sync"
)

// maxKeptDraft bounds the buffers that are kept for later drafts.
const maxKeptDraft = 128 << 10

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Draft edits bytes that it may overwrite but not extend, such as those of a
// key. They are changed in place until they must grow, and then move to a
// borrowed buffer. The zero Draft is empty.
type Draft struct {
	Bytes  []byte
	buffer *[]byte
}

// Splice replaces the removed bytes at an offset by a gap of size bytes. It
// returns the gap as an empty slice, for the caller to append exactly that many.
func (d *Draft) Splice(offset, removed, size int) (gap []byte) {
	if size != removed {
		old, total := d.Bytes, len(d.Bytes)-removed+size
		if size > removed && (d.buffer == nil || total > cap(old)) {
			if d.buffer == nil {
				d.buffer = buffers.Get().(*[]byte) //nolint:forcetypeassert // the pool holds nothing else
			}
			*d.buffer = slices.Grow((*d.buffer)[:0], total)
			d.Bytes = append(*d.buffer, old[:offset]...)
		}
		d.Bytes = d.Bytes[:total]
		copy(d.Bytes[offset+size:], old[offset+removed:])
	}
	return d.Bytes[offset : offset : offset+size]
}

// Release empties the draft and returns its buffer. Bytes must have been copied by then.
func (d *Draft) Release() {
	if d.buffer != nil && cap(*d.buffer) <= maxKeptDraft {
		buffers.Put(d.buffer)
	}
	*d = Draft{}
}

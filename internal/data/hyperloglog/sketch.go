// Package hyperloglog estimates how many distinct elements were added to a sketch.
// A sketch is a string with the same bytes that Redis would hold after the same
// additions. It imports nothing else of Shoal.
package hyperloglog

import (
	"encoding/binary"
	"errors"
)

const (
	indexBits     = 14
	registerCount = 1 << indexBits
	// maxRank is the rank of a hash whose bits beyond the index are all zero.
	maxRank = 64 - indexBits + 1
)

// The header is the magic, the encoding, three unused bytes and the cached count,
// little-endian, whose top bit says that it is stale.
const (
	magic      = "HYLL"
	encodingAt = 4
	cacheAt    = 8
	headerSize = 16
	staleBit   = 1 << 63

	dense, sparse = 0, 1
)

// ErrCorrupt means that the runs of a sparse sketch do not add up.
var ErrCorrupt = errors.New("corrupt HyperLogLog")

// Sketch is a HyperLogLog. A dense one is changed in place. A sparse one changes in
// length, so it must own its bytes.
type Sketch []byte

// New returns an empty sketch.
func New() Sketch {
	header := make([]byte, headerSize)
	copy(header, magic)
	header[encodingAt] = sparse
	return appendRun(header, run{length: registerCount})
}

// From returns a string as a sketch, if it has the form of one.
func From(b []byte) (Sketch, bool) {
	if len(b) < headerSize || string(b[:len(magic)]) != magic {
		return nil, false
	}
	return b, b[encodingAt] == sparse || b[encodingAt] == dense && len(b) == denseSize
}

// IsDense reports whether the sketch has its full, fixed size.
func (s Sketch) IsDense() bool { return s[encodingAt] == dense }

// Cached returns the count in the header, and whether it is up to date.
func (s Sketch) Cached() (uint64, bool) {
	count := binary.LittleEndian.Uint64(s[cacheAt:])
	return count, count&staleBit == 0
}

// SetCached stores a count in the header.
func (s Sketch) SetCached(count uint64) { binary.LittleEndian.PutUint64(s[cacheAt:], count) }

// Invalidate marks the count in the header as stale.
func (s Sketch) Invalidate() {
	count, _ := s.Cached()
	s.SetCached(count | staleBit)
}

// Add adds an element and reports whether the sketch changed. A sparse sketch
// becomes dense rather than grow past maxSparse bytes.
func (s *Sketch) Add(element []byte, maxSparse int) (changed bool, err error) {
	index, rank := place(element)
	if changed, err = s.raise(index, rank, maxSparse); changed {
		s.Invalidate()
	}
	return changed, err
}

// raise makes a register at least rank.
func (s *Sketch) raise(index int, rank uint8, maxSparse int) (changed bool, err error) {
	if !s.IsDense() {
		changed, err = s.raiseSparse(index, rank, maxSparse)
		if !errors.Is(err, errOutgrown) {
			return changed, err
		}
		if err := s.MakeDense(); err != nil {
			return false, err
		}
	}
	if s.register(index) >= rank {
		return false, nil
	}
	s.setRegister(index, rank)
	return true, nil
}

// MakeDense changes the sketch to the dense encoding.
func (s *Sketch) MakeDense() error {
	if s.IsDense() {
		return nil
	}
	registers := new(Registers)
	if err := registers.Include(*s); err != nil {
		return err
	}
	full := registers.sketch()
	copy(full, (*s)[:headerSize])
	full[encodingAt] = dense
	*s = full
	return nil
}

// RaiseTo gives the sketch the registers of a union that includes it.
func (s *Sketch) RaiseTo(union *Registers, maxSparse int) error {
	for index := 0; index < registerCount && !s.IsDense(); index += wordRegisters {
		for i, w := index, union.sketch().word(index); w != 0; i, w = i+1, w>>registerBits {
			if w&registerMask == 0 {
				continue
			}
			if _, err := s.raise(i, uint8(w&registerMask), maxSparse); err != nil {
				return err
			}
		}
	}
	if s.IsDense() {
		copy((*s)[headerSize:], union.packed[headerSize:])
	}
	s.Invalidate()
	return nil
}

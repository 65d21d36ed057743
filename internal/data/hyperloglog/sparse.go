package hyperloglog

import (
	"errors"
	"slices"
)

// A sparse sketch lists runs of equal registers, with each number one too low:
//
//	00llllll           up to 64 zeros
//	01llllll llllllll  up to 16,384 zeros
//	1rrrrrll           up to 4 registers of a rank up to 32
const (
	longZerosTag  = 0x40
	rankTag       = 0x80
	maxShortZeros = 64
	maxRankRun    = 4
	maxSparseRank = 32
	// joinSteps is how far Redis looks for runs to join after a change.
	joinSteps = 5
)

var errOutgrown = errors.New("the sketch cannot stay sparse")

type run struct {
	rank   uint8
	length int
}

// runAt decodes the run at an offset, and its size, which is 0 if there is none.
func (s Sketch) runAt(at int) (r run, size int) {
	switch {
	case at >= len(s):
		return run{}, 0
	case s[at] >= rankTag:
		return run{s[at]>>2&0x1f + 1, int(s[at]&3) + 1}, 1
	case s[at] < longZerosTag:
		return run{0, int(s[at]) + 1}, 1
	case at+1 < len(s):
		return run{0, int(s[at]-longZerosTag)<<8 + int(s[at+1]) + 1}, 2
	}
	return run{}, 0
}

func appendRun(b []byte, r run) []byte {
	switch last := r.length - 1; {
	case r.length == 0:
		return b
	case r.rank > 0:
		return append(b, rankTag|(r.rank-1)<<2|byte(last))
	case r.length <= maxShortZeros:
		return append(b, byte(last))
	default:
		return append(b, longZerosTag|byte(last>>8), byte(last))
	}
}

// raiseSparse splits the run that holds a register into up to three.
func (s *Sketch) raiseSparse(index int, rank uint8, maxSparse int) (changed bool, err error) {
	if rank > maxSparseRank {
		return false, errOutgrown
	}
	previous, at, first := headerSize, headerSize, 0
	old, size := s.runAt(at)
	for size > 0 && index >= first+old.length {
		previous, at, first = at, at+size, first+old.length
		old, size = s.runAt(at)
	}
	if size == 0 {
		return false, ErrCorrupt
	}
	if old.rank >= rank {
		return false, nil
	}
	split := appendRun(make([]byte, 0, 5), run{old.rank, index - first})
	split = appendRun(split, run{rank, 1})
	split = appendRun(split, run{old.rank, first + old.length - index - 1})
	if growth := len(split) - size; growth > 0 && len(*s)+growth > maxSparse {
		return false, errOutgrown
	}
	*s = slices.Replace(*s, at, at+size, split...)
	s.joinRuns(previous)
	return true, nil
}

// joinRuns joins neighbours of one rank, for a few steps from an offset.
func (s *Sketch) joinRuns(at int) {
	for range joinSteps {
		left, size := s.runAt(at)
		right, _ := s.runAt(at + size)
		if joined := (run{left.rank, left.length + right.length}); left.rank > 0 && left.rank == right.rank && joined.length <= maxRankRun {
			*s = slices.Replace(*s, at, at+2, appendRun(make([]byte, 0, 1), joined)...)
		} else {
			at += size
		}
	}
}

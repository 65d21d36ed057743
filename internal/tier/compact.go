package tier

import (
	"cmp"
	"io/fs"
	"slices"
	"time"

	"shoal/internal/persistence/disk"
)

const (
	// Compaction begins when the segments take this many hundredths of what is held, and leastDead more.
	sparsePercent = 135
	leastDead     = 2 * minSegment
	// A round frees one part in roundShare, since its caller must walk all keys for it.
	roundShare = 16
	// restAfterRound keeps a segment that a round could not empty out of the next ones.
	restAfterRound = time.Second
)

// Sparse returns the segments to compact, if any: the damaged ones, and the emptiest
// while too much is dead. tight means that any gain is wanted. Whoever moves their values
// elsewhere, and releases the old places, leaves them to Collect.
func (s *Store) Sparse(tight bool) (ids []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size, now := s.Size(), time.Now()
	var wanted int64
	if tight || size > s.held.Load()*sparsePercent/100+leastDead {
		wanted = size / roundShare
	}
	var sealed []*segment
	for _, seg := range s.segments {
		if seg.writer == nil && seg.held > 0 && now.After(seg.restUntil) && (wanted > 0 || seg.damage != nil) {
			sealed = append(sealed, seg)
		}
	}
	fill := func(seg *segment) float64 { return float64(seg.held) / float64(seg.size) }
	slices.SortFunc(sealed, func(a, b *segment) int { return cmp.Compare(fill(a), fill(b)) })
	for _, seg := range sealed {
		const tooFull = 0.9
		if wanted > 0 && fill(seg) < tooFull || seg.damage != nil {
			ids, wanted, seg.restUntil = append(ids, seg.id), wanted-(seg.size-seg.held), now.Add(restAfterRound)
		}
	}
	return ids
}

// Scanner reads the values of sealed segments in order, a megabyte at a time.
type Scanner struct {
	store  *Store
	buffer []byte
	// blocks are those of a segment from an offset on.
	blocks  []byte
	segment uint32
	from    int64
}

// NewScanner returns a Scanner for the goroutine that calls Collect.
func (s *Store) NewScanner() *Scanner {
	return &Scanner{store: s, buffer: aligned(bufferSize + blockSize)}
}

// Value reads the disk. The place need not be held. The value lasts until the next call.
func (sc *Scanner) Value(r Ref) (value []byte, err error) {
	s := sc.store
	s.mu.Lock()
	seg := s.segments[r.Segment]
	if s.mu.Unlock(); seg == nil {
		return nil, fs.ErrNotExist
	}
	if r.Segment != sc.segment || int64(r.Offset) < sc.from || r.end() > sc.from+int64(len(sc.blocks)) {
		sc.segment, sc.from = r.Segment, roundDown(int64(r.Offset))
		call := s.monitor.Begin(disk.Bulk, opRead, seg.path)
		sc.blocks, _ = seg.file.read(sc.buffer, sc.from) // a failure leaves none
		s.monitor.End(call)
		s.readBytes.Add(int64(len(sc.blocks)))
	}
	if value, err = valueIn(sc.blocks, sc.from, r, seg.path); err != nil {
		return s.FetchOnce(r).Wait() // one bad block must not lose its neighbours
	}
	return value, nil
}

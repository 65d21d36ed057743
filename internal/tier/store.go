// Package tier owns the segment files to which values go when memory is full. It knows
// only bytes and where they lie: the keyspace decides what goes there, and remembers the
// places. Of Shoal it imports only disk and base.
//
// The segments are a cache of the log and the snapshots. So they are never synced, and
// a start discards them. A record is a checksum and a value. It never changes, and its
// place is never used again. A segment is deleted once nobody holds a place in it.
package tier

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"shoal/internal/persistence/disk"
)

const (
	// MaxValue is the largest value that a record holds.
	MaxValue = 1<<20 + 64<<10
	// Patience is how long anyone waits for the disk before giving up with ErrSlow.
	Patience = 5 * time.Second

	// A new segment is for one part in segmentShare of what all take, within these bounds.
	segmentShare           = 32
	minSegment, maxSegment = 2 << 20, 1 << 30

	lockName, suffix = "segments.lock", ".segment"
)

// ErrSlow ends a wait for a disk that may yet answer.
var ErrSlow = fmt.Errorf("the disk has not kept up for %v", Patience)

// Ref is the place of a value. Whoever keeps one holds it: see Retain.
type Ref struct{ Segment, Offset, Size uint32 }

// Compare orders places as they lie on disk.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Segment, other.Segment), cmp.Compare(r.Offset, other.Offset))
}

func (r Ref) length() int64 { return checksumSize + int64(r.Size) }
func (r Ref) end() int64    { return int64(r.Offset) + r.length() }

// Store is the segments of one node. It is safe for concurrent use. Only the methods that say so use the disk.
type Store struct {
	dir     string
	lock    *flock.Flock
	monitor *disk.Monitor
	// size is what the segments take, and held what their holders keep.
	size, held                                 atomic.Int64
	reads, readBytes, readErrors, writtenBytes atomic.Int64

	// mu is never held while the disk is used.
	mu       sync.Mutex
	segments map[uint32]*segment
	lastID   uint32
	writers  []*Writer
	fetches  fetches
}

type segment struct {
	id   uint32
	path string
	// file is nil until the first flush.
	file *file
	// size counts the bytes that were appended, and flushed those of them that are in the file.
	size, flushed, held int64
	// writer is nil once it is sealed.
	writer *Writer
	// damage is why a value could not be read. restUntil keeps compaction away.
	damage    error
	restUntil time.Time
}

// Open takes a directory, which it makes if need be, and deletes the segments that it finds there.
func Open(dir string, monitor *disk.Monitor) (*Store, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("cannot make tier-dir: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockName))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot use tier-dir %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("another server keeps its values in %s; give each its own tier-dir", dir)
	}
	if err := discard(dir); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot empty tier-dir: %w", err), lock.Close())
	}
	s := &Store{dir: dir, lock: lock, monitor: monitor, segments: map[uint32]*segment{}}
	s.fetches = fetches{recent: map[Ref]*Read{}, turns: make(chan struct{}, maxReads)}
	s.fetches.ring = newRing(s)
	return s, nil
}

// WasUsed reports whether a Store has had a directory, and so may have left segments in it.
func WasUsed(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, lockName))
	return err == nil
}

func discard(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Close waits for the reads, and deletes the segments. Only Release may be called afterwards.
func (s *Store) Close() (err error) {
	if s.fetches.idle.Wait(); s.fetches.ring != nil {
		err = s.fetches.ring.close()
	}
	s.mu.Lock()
	all := s.segments
	s.segments = nil
	s.mu.Unlock()
	for _, seg := range all {
		err = errors.Join(err, s.remove(seg))
	}
	return errors.Join(err, s.lock.Close())
}

func (s *Store) remove(seg *segment) error {
	defer s.size.Add(-seg.size)
	if seg.file == nil {
		return nil
	}
	defer s.monitor.End(s.monitor.Begin(disk.Bulk, "remove", seg.path))
	err := os.Remove(seg.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, seg.file.Close())
}

// Retain adds a holder to a place that has one.
func (s *Store) Retain(r Ref) { s.count(r, r.length()) }

// Release takes a holder away.
func (s *Store) Release(r Ref) { s.count(r, -r.length()) }

func (s *Store) count(r Ref, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seg := s.segments[r.Segment]; seg != nil {
		s.hold(seg, bytes)
	}
}

func (s *Store) hold(seg *segment, bytes int64) {
	seg.held += bytes
	s.held.Add(bytes)
}

// Collect deletes from the disk the sealed segments that nobody holds.
func (s *Store) Collect() (err error) {
	var unused []*segment
	s.mu.Lock()
	for id, seg := range s.segments {
		if seg.held == 0 && seg.writer == nil {
			unused = append(unused, seg)
			delete(s.segments, id)
		}
	}
	if slices.ContainsFunc(unused, func(seg *segment) bool { return seg.damage != nil }) {
		s.report()
	}
	s.mu.Unlock()
	for _, seg := range unused {
		err = errors.Join(err, s.remove(seg))
	}
	return err
}

// report tells the monitor what is wrong, if anything. It needs s.mu.
func (s *Store) report() {
	fault := s.damage()
	for _, w := range s.writers {
		fault = cmp.Or(fault, w.Fault())
	}
	s.monitor.Report(disk.Tiering, fault)
}

func (s *Store) damage() error {
	for _, seg := range s.segments {
		if seg.damage != nil {
			return seg.damage
		}
	}
	return nil
}

// Size returns the bytes that the segments take. It takes no lock.
func (s *Store) Size() int64 { return s.size.Load() }

// ReadErrors is that of Status. It takes no lock.
func (s *Store) ReadErrors() int64 { return s.readErrors.Load() }

// Status describes a Store. Its counts are since the start.
type Status struct {
	Segments, Size                             int64
	Reads, ReadBytes, ReadErrors, WrittenBytes int64
	// Damage says why some value could not be read, until its segment has gone.
	Damage error
}

// Status returns the present one.
func (s *Store) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Status{
		Segments: int64(len(s.segments)), Size: s.Size(), Damage: s.damage(),
		Reads: s.reads.Load(), ReadBytes: s.readBytes.Load(), ReadErrors: s.readErrors.Load(), WrittenBytes: s.writtenBytes.Load(),
	}
}

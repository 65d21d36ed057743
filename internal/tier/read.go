package tier

import (
	"bytes"
	"sync"
	"time"

	"shoal/internal/persistence/disk"
)

const (
	// maxReads is how many reads the disk is given at once.
	maxReads = 128
	// maxRecent bounds the bytes of the reads that are kept for whoever else asks.
	maxRecent = 4 << 20
	// readMemory is about what a Read takes besides its value.
	readMemory = 256
	// smallRead is the size of the buffers that are used again.
	smallRead = 4 * blockSize

	opRead = "read"
)

// Read is the reading of one value, which any number may wait for.
type Read struct {
	ref     Ref
	segment *segment
	done    chan struct{}
	value   []byte
	err     error
	// These are set while the disk has it.
	buffer []byte
	call   disk.Call
}

// Done reports whether Wait would return at once.
func (r *Read) Done() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Wait returns the value, which must not be changed, or ErrSlow after Patience.
func (r *Read) Wait() ([]byte, error) {
	if !r.Done() {
		timeout := time.NewTimer(Patience)
		defer timeout.Stop()
		select {
		case <-r.done:
		case <-timeout.C:
			return nil, ErrSlow
		}
	}
	return r.value, r.err
}

// fetches is guarded by Store.mu.
type fetches struct {
	// recent has the reads of Fetch, and order has them with the oldest first.
	recent     map[Ref]*Read
	order      []*Read
	recentSize int
	// unfinished counts the reads that the disk has yet to answer, and idle waits for them.
	unfinished int
	idle       sync.WaitGroup
	// ring is nil without asynchronous I/O. Each read then takes a thread, and a turn.
	ring  *ring
	turns chan struct{}
}

// Fetch starts to read a value whose place is held, unless that has been done lately. It does not wait.
func (s *Store) Fetch(ref Ref) *Read {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.fetches
	if r := f.recent[ref]; r != nil {
		return r
	}
	r := s.start(ref)
	f.recent[ref], f.order = r, append(f.order, r)
	for f.recentSize += readMemory + int(ref.Size); f.recentSize > maxRecent; f.order = f.order[1:] {
		f.recentSize -= readMemory + int(f.order[0].ref.Size)
		f.forget(f.order[0])
		f.order[0] = nil
	}
	return r
}

func (f *fetches) forget(r *Read) {
	if f.recent[r.ref] == r {
		delete(f.recent, r.ref)
	}
}

// FetchOnce is Fetch for a value that nobody else is likely to want.
func (s *Store) FetchOnce(ref Ref) *Read {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.start(ref)
}

// Busy reports whether so many reads wait that none should be started on a guess.
func (s *Store) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fetches.unfinished >= 8*maxReads
}

func (s *Store) start(ref Ref) *Read {
	f, seg := &s.fetches, s.segments[ref.Segment]
	r := &Read{ref: ref, segment: seg, done: make(chan struct{})}
	if w := seg.writer; w != nil && ref.end() > seg.flushed {
		r.value = bytes.Clone(w.buffer[int64(ref.Offset)+checksumSize-w.base : ref.end()-w.base])
		close(r.done)
		return r
	}
	s.hold(seg, ref.length())
	f.unfinished++
	if f.idle.Add(1); f.ring != nil && !seg.file.cached {
		f.ring.add(r)
		return r
	}
	go func() {
		f.turns <- struct{}{}
		defer func() { <-f.turns }()
		s.begin(r)
		s.readPlainly(r)
	}()
	return r
}

var smallBuffers = sync.Pool{New: func() any { return (*[smallRead]byte)(aligned(smallRead)) }}

// begin comes just before the disk is asked to fill a buffer from an offset.
func (s *Store) begin(r *Read) (buffer []byte, offset int64) {
	offset = roundDown(int64(r.ref.Offset))
	size := roundUp(r.ref.end()) - offset
	if size > smallRead {
		r.buffer = aligned(size)
	} else {
		small, _ := smallBuffers.Get().(*[smallRead]byte)
		r.buffer = small[:size]
	}
	s.reads.Add(1)
	s.readBytes.Add(size)
	r.call = s.monitor.Begin(disk.Background, opRead, r.segment.path)
	return r.buffer, offset
}

func (s *Store) readPlainly(r *Read) {
	blocks, err := r.segment.file.read(r.buffer, roundDown(int64(r.ref.Offset)))
	s.end(r, len(blocks), err)
}

// end takes the disk's answer, of n bytes.
func (s *Store) end(r *Read, n int, err error) {
	s.monitor.End(r.call)
	if r.err = err; err == nil {
		r.value, r.err = valueIn(r.buffer[:n], roundDown(int64(r.ref.Offset)), r.ref, r.segment.path)
	}
	if cap(r.buffer) == smallRead {
		r.value = bytes.Clone(r.value)
		smallBuffers.Put((*[smallRead]byte)(r.buffer[:smallRead]))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hold(r.segment, -r.ref.length()); r.err != nil {
		s.fetches.forget(r)
		s.damaged(r.segment, r.err)
	}
	r.buffer, s.fetches.unfinished = nil, s.fetches.unfinished-1
	s.fetches.idle.Done()
	close(r.done)
}

// damaged needs s.mu.
func (s *Store) damaged(seg *segment, err error) {
	if s.readErrors.Add(1); seg.damage == nil {
		seg.damage = err
		s.report()
	}
}

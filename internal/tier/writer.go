package tier

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"shoal/internal/persistence/disk"
)

// bufferSize holds the largest record, after what is left of a block.
const bufferSize = MaxValue + 2*blockSize

// Writer appends to one segment at a time, for one goroutine at a time. A value has its place
// at once, and is read from the buffer until that has been flushed. So a write that fails loses nothing.
type Writer struct {
	store *Store
	open  *segment // nil between two
	// limit is the size at which open is sealed.
	limit int64
	// buffer holds open's bytes from base on. Only Append adds to it without Store.mu.
	buffer []byte
	base   int64
	// refused means that open had no room for a value.
	refused bool
	fault   atomic.Pointer[error]
}

// NewWriter returns a Writer with segments of its own.
func (s *Store) NewWriter() *Writer {
	w := &Writer{store: s, buffer: aligned(bufferSize)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers = append(s.writers, w)
	return w
}

// Append stores a value of at most MaxValue bytes without using the disk, and returns its
// place, with one holder. It reports false if Flush must come first.
func (w *Writer) Append(value []byte) (r Ref, ok bool) {
	s := w.store
	if w.open == nil {
		w.begin()
	}
	seg := w.open
	r = Ref{seg.id, uint32(seg.size), uint32(len(value))}
	if w.refused = r.end() > w.limit; w.refused || r.end()-w.base > bufferSize {
		return Ref{}, false
	}
	record := w.buffer[seg.size-w.base:]
	binary.LittleEndian.PutUint32(record, checksum(r, value))
	copy(record[checksumSize:], value)
	s.size.Add(r.length())
	s.mu.Lock()
	defer s.mu.Unlock()
	seg.size = r.end()
	s.hold(seg, r.length())
	return r, true
}

func (w *Writer) begin() {
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	w.open = &segment{id: s.lastID, path: filepath.Join(s.dir, fmt.Sprintf("%08d%s", s.lastID, suffix)), writer: w}
	w.base, w.limit = 0, roundDown(min(max(s.Size()/segmentShare, minSegment), maxSegment))
	s.segments[s.lastID] = w.open
}

// Flush writes the buffer to the disk, and leaves room for the value that Append last refused. After
// a failure it may be called again. It also seals a segment that is damaged or mostly dead, so that
// compaction can have it.
func (w *Writer) Flush() error {
	s, seg := w.store, w.open
	if seg == nil {
		return nil
	}
	s.mu.Lock()
	held, damaged := seg.held, seg.damage != nil
	s.mu.Unlock()
	var err error
	if held > 0 && seg.flushed < seg.size {
		err = w.write()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || w.Fault() != nil {
		failure := err // so that only this case allocates
		w.fault.Store(&failure)
		s.report()
	}
	switch {
	case err != nil:
	case w.refused, damaged, held == 0, seg.size >= minSegment && held < seg.size/2:
		seg.writer, w.open, w.refused = nil, nil, false
	default:
		// The last block is written again with what follows it.
		kept := roundDown(seg.size)
		copy(w.buffer, w.buffer[kept-w.base:seg.size-w.base])
		w.base, seg.flushed = kept, seg.size
	}
	return err
}

func (w *Writer) write() error {
	s, seg := w.store, w.open
	defer s.monitor.End(s.monitor.Begin(disk.Bulk, disk.OpWrite, seg.path))
	if seg.file == nil {
		created, err := os.OpenFile(seg.path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		seg.file = &file{File: created, fd: int(created.Fd())}
		seg.file.bypassCache()
	}
	blocks := w.buffer[:roundUp(seg.size)-w.base]
	err := seg.file.write(blocks, w.base)
	if err == nil {
		s.writtenBytes.Add(int64(len(blocks)))
	}
	return err
}

// Fault returns the error of the last Flush. Any goroutine may call it.
func (w *Writer) Fault() error {
	if fault := w.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

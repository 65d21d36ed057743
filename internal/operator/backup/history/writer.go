package history

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"shoal/internal/operator/feed"
	"shoal/internal/persistence/disk"
	"shoal/internal/wire/compact"
)

const (
	// blockBytes of changes are compressed together. A change is never split.
	blockBytes = 1 << 20
	// segmentBytes ends a segment, which from then on does not change.
	segmentBytes = 64 << 20
)

// Writer adds to a chain, for one goroutine. Nothing counts before Commit, which
// also returns the first failure of any call. After one, the Writer is only closed.
type Writer struct {
	// Chain has the head as it was last committed.
	*Chain
	next    Head
	file    disk.File
	encoder *zstd.Encoder
	// segmentBytes is small in tests.
	segmentBytes int64

	block          compact.Writer
	packed, record []byte
	// unwritten is a span that no record has yet. It gets one only when another must
	// follow, so that a chain does not grow while nothing changes.
	unwritten *Span
	unsynced  bool
	err       error
}

// Append returns a Writer that goes on from the chain's head, and deletes what lies beyond that.
func (c *Chain) Append() (*Writer, error) {
	if c.Fault != nil {
		return nil, c.Fault
	}
	path := segmentPath(c.Path, c.End.Segment)
	last, err := c.fsys.Open(path)
	if err != nil {
		return nil, err
	}
	if size := last.Size(); last.Close() != nil || size < c.End.Offset {
		return nil, fmt.Errorf("%s is cut short: it has %d bytes of %d", path, size, c.End.Offset)
	}
	w := &Writer{Chain: c, next: c.Head, segmentBytes: segmentBytes}
	if len(c.Spans) > 0 {
		w.unwritten = new(c.Spans[len(c.Spans)-1])
	}
	if w.encoder, err = newEncoder(nil); err != nil {
		return nil, err
	}
	if w.file, err = c.fsys.Append(path); err != nil {
		return nil, err
	}
	if err := cmp.Or(w.file.Truncate(c.End.Offset), c.removeUncommitted()); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (c *Chain) removeUncommitted() error {
	names, err := c.fsys.List(c.Path)
	for _, name := range names {
		if strings.HasPrefix(name, disk.TempPrefix) ||
			snapshotName.MatchString(name) && !slices.Contains(c.Snapshots, name) ||
			strings.HasPrefix(name, "changes-") && name > segmentName(c.End.Segment) {
			err = cmp.Or(err, c.fsys.Remove(filepath.Join(c.Path, name)))
		}
	}
	return err
}

// Change adds a change.
func (w *Writer) Change(change *feed.Change) {
	w.writeSpan()
	if writeChange(&w.block, change); len(w.block) >= blockBytes {
		w.writeBlock()
	}
}

// Snapshot adds a file that WriteSnapshot has made.
func (w *Writer) Snapshot(s Snapshot) {
	w.writeJSON(kindSnapshot, s)
	w.next.Snapshots = append(w.next.Snapshots, s.File)
	w.next.SnapshotBytes += s.Bytes
}

// Shared adds the cluster's users and settings.
func (w *Writer) Shared(s Shared) { w.writeJSON(kindShared, s) }

// Whole says that what was added so far gives the data of each moment from since to
// until. It keeps whole milliseconds, which are easier to type.
func (w *Writer) Whole(since, until time.Time) {
	span := Span{since.Add(time.Millisecond - 1).Truncate(time.Millisecond), until.Truncate(time.Millisecond)}
	if span.To.Before(span.From) || !span.To.After(w.next.Spans.Last()) {
		return
	}
	if w.unwritten != nil && span.From.After(w.unwritten.From) {
		w.writeSpan()
	}
	w.writeBlock()
	w.unwritten, w.next.Spans = &span, w.next.Spans.With(span)
}

func (w *Writer) writeSpan() {
	if w.unwritten == nil {
		return
	}
	var body compact.Writer
	writeTime(&body, w.unwritten.From)
	writeTime(&body, w.unwritten.To)
	w.unwritten = nil
	w.write(kindSpan, body)
}

func (w *Writer) writeBlock() {
	if len(w.block) == 0 {
		return
	}
	w.next.ChangeBytes += int64(len(w.block))
	w.packed = w.encoder.EncodeAll(w.block, w.packed[:0])
	w.write(kindChanges, w.packed)
	if w.block = w.block[:0]; cap(w.block) > 4*blockBytes {
		w.block, w.packed, w.record = nil, nil, nil
	}
}

func (w *Writer) writeJSON(k kind, value any) {
	w.writeSpan()
	w.writeBlock()
	body, err := json.Marshal(value)
	w.err = cmp.Or(w.err, err)
	w.write(k, body)
}

func (w *Writer) write(k kind, body []byte) {
	end := &w.next.End
	if w.err == nil && end.Offset >= w.segmentBytes {
		w.err = w.nextSegment()
	}
	if w.err != nil {
		return
	}
	w.record = appendRecord(w.record[:0], &end.Sum, k, body)
	_, w.err = w.file.Write(w.record)
	end.Offset, w.unsynced = end.Offset+int64(len(w.record)), true
}

func (w *Writer) nextSegment() error {
	end := &w.next.End
	path := segmentPath(w.Path, end.Segment+1)
	if err := w.file.Sync(); err != nil {
		return err
	}
	if err := disk.WriteFile(w.fsys, path, []byte(magic)); err != nil {
		return err
	}
	file, err := w.fsys.Append(path)
	if err != nil {
		return err
	}
	err = w.file.Close()
	w.file, end.Segment, end.Offset = file, end.Segment+1, int64(len(magic))
	return err
}

// Commit makes all that was added durable, with the place in the feed just after it.
func (w *Writer) Commit(cursor feed.Cursor, nodes []string) error {
	if w.writeBlock(); w.err == nil && w.unsynced {
		w.err, w.unsynced = w.file.Sync(), false
	}
	if w.next.Cursor, w.next.Nodes = cursor.String(), nodes; w.err == nil {
		w.err = w.next.write(w.fsys, w.Path)
	}
	if w.err == nil {
		w.Head = w.next
	}
	return w.err
}

// Close abandons what has not been committed.
func (w *Writer) Close() error { return w.file.Close() }

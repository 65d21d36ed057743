package replication

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"shoal/internal/config"
	"shoal/internal/replog"
)

// markLength is the length of the mark around a snapshot of unknown length.
const markLength = 40

// receiveSnapshot replaces the data with the master's, whose name is mark.
func (u *upstream) receiveSnapshot(mark replog.Mark) error {
	e := u.engine
	started := time.Now()
	u.syncRead.Store(0)
	body, size, err := OpenSnapshot(u.in)
	if err != nil {
		return err
	}
	u.syncSize.Store(size)
	body = countingReader{body, &u.syncRead}
	// The link's other reads and writes report a failure.
	defer every(keepAlivePeriod, func() {
		_ = u.conn.SetWriteDeadline(time.Now().Add(e.settings().ReplTimeout))
		_, _ = u.conn.Write([]byte("\n"))
	})()

	if !e.loadsFromSocket() {
		file, err := e.newSpool()
		if err != nil {
			return err
		}
		defer file.discard()
		if _, err := io.Copy(file, body); err != nil {
			return err
		}
		if _, err := file.rewind(); err != nil {
			return err
		}
		body = file
	}
	if err := u.replaceData(body, mark); err != nil {
		return err
	}
	e.Logger.Info("loaded the master's snapshot", "master", u.addr, "bytes", u.syncRead.Load(), "took", time.Since(started))
	if e.shard != nil {
		return u.send("REPLCONF", memberOption, e.shard.Token())
	}
	return nil
}

// loadsFromSocket reports whether the data may go before the whole snapshot is here.
func (e *Engine) loadsFromSocket() bool {
	mode := e.settings().ReplDisklessLoad
	return mode == config.LoadFlushing || mode != config.LoadFromDisk && e.Data.Empty()
}

func (u *upstream) replaceData(snapshot io.Reader, mark replog.Mark) error {
	e := u.engine
	if e.shard != nil {
		if err := e.shard.Discarding(u.ctx); err != nil {
			return err
		}
	}
	if err := e.discardFiles(); err != nil {
		return err
	}
	e.mu.Lock()
	e.incomplete = true
	e.dropReplicas(errHistoryChanged)
	e.mu.Unlock()
	e.Admission.SetLoading(true)
	defer e.Admission.SetLoading(false)
	e.Data.Barrier()
	e.Log.Adopt(replog.Mark{ID: replog.NewID()})
	e.Data.Clear()

	err := e.Data.Load(u.ctx, snapshot)
	if err == nil {
		_, err = io.Copy(io.Discard, snapshot) // up to the closing mark
	}
	if err != nil {
		e.Data.Clear()
		return err
	}
	e.mu.Lock()
	e.Log.Adopt(mark)
	e.incomplete = false
	e.mu.Unlock()
	e.rebase()
	return nil
}

// OpenSnapshot reads the line that announces a snapshot, and returns a reader
// of exactly its bytes. size is 0 if the master did not say.
func OpenSnapshot(in *bufio.Reader) (body io.Reader, size int64, err error) {
	var line []byte
	for len(line) == 0 {
		if line, err = in.ReadSlice('\n'); err != nil {
			return nil, 0, err
		}
		line = bytes.TrimRight(line, "\r\n")
	}
	if mark, ok := bytes.CutPrefix(line, []byte("$EOF:")); ok && len(mark) == markLength {
		return &markedReader{in: in, mark: bytes.Clone(mark)}, 0, nil
	}
	if digits, ok := bytes.CutPrefix(line, []byte("$")); ok {
		if size, err := strconv.ParseInt(string(digits), 10, 64); err == nil && size > 0 {
			return &sizedReader{io.LimitedReader{R: in, N: size}}, size, nil
		}
	}
	return nil, 0, fmt.Errorf("expected a snapshot, got %.100q", line)
}

// sizedReader reads N bytes, and fails if there are fewer.
type sizedReader struct{ io.LimitedReader }

func (r *sizedReader) Read(p []byte) (int, error) {
	n, err := r.LimitedReader.Read(p)
	if errors.Is(err, io.EOF) && r.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// markedReader reads up to a mark, consumes it, and leaves what follows unread.
type markedReader struct {
	in   *bufio.Reader
	mark []byte
	// clear is how many buffered bytes are known to come before the mark.
	clear int
	ended bool
}

func (r *markedReader) Read(p []byte) (int, error) {
	if r.clear == 0 && !r.ended {
		if _, err := r.in.Peek(len(r.mark)); err != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return 0, err
		}
		window, _ := r.in.Peek(r.in.Buffered())
		switch r.clear = bytes.Index(window, r.mark); r.clear {
		case -1:
			r.clear = len(window) - len(r.mark) + 1
		case 0:
			r.ended = true
			_, _ = r.in.Discard(len(r.mark)) // it is buffered
		}
	}
	if r.ended {
		return 0, io.EOF
	}
	n, err := r.in.Read(p[:min(len(p), r.clear)])
	r.clear -= n
	return n, err
}

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}

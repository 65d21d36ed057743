package replication

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"shoal/internal/config"
	"shoal/internal/replication/replog"
)

// receiveSnapshot replaces the data with the master's, whose name is mark.
func (u *upstream) receiveSnapshot(mark replog.Mark) error {
	repl := u.replicator
	started := time.Now()
	u.syncRead.Store(0)
	body, size, err := u.client.Snapshot()
	if err != nil {
		return err
	}
	u.syncSize.Store(size)
	var progress atomic.Int64
	defer u.keepAlive(&progress)()
	in := bufio.NewReaderSize(countingReader{countingReader{body, &u.syncRead}, &progress}, readSize)
	if err := repl.Data.CheckHeader(in); err != nil {
		return fmt.Errorf("keeping the present data: %w", u.blame(err))
	}
	snapshot := io.Reader(in)
	if !repl.loadsFromSocket() {
		stored := u.store(in, &progress)
		defer stored.Close()
		if snapshot, err = awaitFirstByte(stored); err != nil {
			return fmt.Errorf("keeping the present data: %w", u.blame(err))
		}
	}
	if err := u.replaceData(snapshot, mark); err != nil {
		return err
	}
	repl.Logger.Info("loaded the master's snapshot", "master", u.addr, "bytes", u.syncRead.Load(), "took", time.Since(started))
	if repl.shard != nil {
		return u.client.Send("REPLCONF", memberOption, repl.shard.Token())
	}
	return nil
}

// refusedSnapshotError says that a snapshot was arriving, and this node could not take it.
type refusedSnapshotError struct{ error }

func (e refusedSnapshotError) Unwrap() error { return e.error }

// blame marks a failure to take the snapshot as this node's own, unless the link broke.
func (u *upstream) blame(err error) error {
	if u.broken.Load() {
		return err
	}
	return refusedSnapshotError{err}
}

// keepAlive tells the master that this node is there, until stop is called. The
// master slows its writers for a replica that it hears each second, so that is
// only while progress grows.
func (u *upstream) keepAlive(progress *atomic.Int64) (stop func()) {
	last, lastAt := int64(0), time.Now()
	return every(keepAlivePeriod, func() {
		now, timeout := progress.Load(), u.replicator.settings().ReplTimeout
		if now == last && time.Since(lastAt) < timeout/4 {
			return
		}
		last, lastAt = now, time.Now()
		// The link's other reads and writes report a failure.
		_ = u.conn.SetWriteDeadline(lastAt.Add(timeout))
		_, _ = u.conn.Write([]byte("\n"))
	})
}

// store puts a snapshot in a file and, if there is data to lose, checks it there.
// Only then does the result yield its bytes. The disk is used by another
// goroutine, so that a follower can stop while it hangs.
func (u *upstream) store(snapshot io.Reader, progress *atomic.Int64) io.ReadCloser {
	repl := u.replicator
	out, in := io.Pipe()
	stop := context.AfterFunc(u.ctx, func() { in.CloseWithError(u.ctx.Err()) })
	store := func() error {
		file, err := repl.newTempFile()
		if err != nil {
			return err
		}
		defer file.discard()
		size, err := io.Copy(file, snapshot)
		stored := func() io.Reader { return countingReader{io.NewSectionReader(file, 0, size), progress} }
		if err == nil && !repl.Data.Empty() {
			err = repl.Data.Check(u.ctx, stored())
		}
		if err == nil {
			_, err = io.CopyBuffer(in, stored(), make([]byte, readSize))
		}
		return err
	}
	repl.workers.Go(func() {
		defer stop()
		in.CloseWithError(store())
	})
	return out
}

func awaitFirstByte(r io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(r, readSize)
	_, err := in.Peek(1)
	return in, err
}

// loadsFromSocket reports whether the data may go before the whole snapshot is here.
func (repl *Replicator) loadsFromSocket() bool {
	mode := repl.settings().ReplDisklessLoad
	return mode == config.LoadFlushing || mode != config.LoadFromDisk && repl.Data.Empty()
}

func (u *upstream) replaceData(snapshot io.Reader, mark replog.Mark) error {
	repl := u.replicator
	if err := repl.catchUp(u.ctx); err != nil {
		return err
	}
	if repl.shard != nil {
		if err := repl.shard.Discarding(u.ctx); err != nil {
			return err
		}
	}
	var err error
	select {
	case err = <-repl.discardFiles():
	case <-u.ctx.Done():
		err = u.ctx.Err()
	}
	if err != nil {
		if _, whole := repl.History(); whole {
			repl.rebase()
		}
		return err
	}
	repl.mu.Lock()
	repl.incomplete = true
	repl.dropReplicas(errHistoryChanged)
	repl.mu.Unlock()
	repl.Admission.SetLoading(true)
	defer repl.Admission.SetLoading(false)
	repl.Data.Barrier()
	repl.Log.Adopt(replog.Mark{ID: replog.NewID()})
	repl.Data.Clear()

	err = repl.Data.Load(u.ctx, snapshot)
	if err == nil {
		_, err = io.Copy(io.Discard, snapshot) // up to the closing mark
	}
	if err != nil {
		repl.Data.Clear()
		return u.blame(err)
	}
	repl.mu.Lock()
	repl.Log.Adopt(mark)
	repl.incomplete = false
	repl.mu.Unlock()
	repl.queue.diverged.Store(false)
	repl.rebase()
	return nil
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

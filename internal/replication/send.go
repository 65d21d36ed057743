package replication

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"shoal/internal/replication/replog"
)

// keepAlivePeriod is how often either side says that it is alive while it is
// busy with a snapshot.
const keepAlivePeriod = time.Second

// fullSync sends a snapshot, and leaves the reader at its cut.
func (r *replica) fullSync() error {
	repl := r.replicator
	started := time.Now()
	repl.Logger.Info("starting a full sync", "replica", r.name(), "its_id", r.From.ID, "its_offset", r.From.Offset)
	diskless := r.EOF && repl.settings().ReplDisklessSync
	send := r.sendWithLength
	if diskless {
		send = r.sendWithMark
	}
	if err := send(); err != nil {
		return err
	}
	repl.Logger.Info("sent a snapshot", "replica", r.name(), "bytes", r.sender.sent.Load(), "took", time.Since(started))
	r.heard.Store(uptime())
	r.phase.Store(int32(online))
	// Redis looks for the mark only at the end of a read, so nothing may follow
	// the mark until the replica has spoken.
	if diskless && r.Token == "" && !r.SnapshotOnly {
		select {
		case <-r.firstAck:
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
	return nil
}

func (r *replica) keepAlive() (stop func()) {
	// The link's other reads and writes report a failure.
	return every(keepAlivePeriod, func() { _, _ = r.sender.Write([]byte("\n")) })
}

func (r *replica) announceCut(cut replog.Position) error {
	r.sender.reader.SkipTo(cut)
	r.cut.Store(true)
	if r.Legacy {
		return nil
	}
	// The id may have changed within the queue. The present one covers the cut too.
	id := r.replicator.Log.History().Current.ID
	_, err := fmt.Fprintf(r.sender, "+FULLRESYNC %s %d\r\n", id, r.sender.reader.Mark().Offset)
	return err
}

// sendWithMark streams the snapshot between two copies of a random mark.
func (r *replica) sendWithMark() error {
	stop := r.keepAlive()
	defer stop()
	mark := replog.NewID()
	relay := newRelay(r.sender, r.replicator.newTempFile)
	err := r.replicator.Data.Dump(r.ctx, relay, r.Greeting, func(cut replog.Position) error {
		stop()
		if err := r.announceCut(cut); err != nil {
			return err
		}
		r.phase.Store(int32(sendingSnapshot))
		_, err := fmt.Fprintf(r.sender, "$EOF:%s\r\n", mark)
		return err
	})
	if err != nil {
		r.drop(err) // so that the relay does not wait for the replica
	}
	if err := cmp.Or(err, relay.Close()); err != nil {
		return err
	}
	_, err = io.WriteString(r.sender, mark)
	return err
}

// sendWithLength writes the snapshot to a file first, to learn its length.
func (r *replica) sendWithLength() error {
	stop := r.keepAlive()
	defer stop()
	file, err := r.replicator.newTempFile()
	if err != nil {
		return err
	}
	defer file.discard()
	if err := r.replicator.Data.Dump(r.ctx, file, r.Greeting, r.announceCut); err != nil {
		return err
	}
	size, err := file.rewind()
	if err != nil {
		return err
	}
	stop()
	r.phase.Store(int32(sendingSnapshot))
	if _, err := fmt.Fprintf(r.sender, "$%d\r\n", size); err != nil {
		return err
	}
	_, err = io.Copy(r.sender, file)
	return err
}

// tempFile is a file that holds a snapshot in transit.
type tempFile struct{ *os.File }

func (repl *Replicator) newTempFile() (tempFile, error) {
	file, err := os.CreateTemp(repl.settings().Dir, "temp-sync-*.rdb")
	if err != nil {
		return tempFile{}, fmt.Errorf("cannot hold the snapshot on disk: %w", err)
	}
	// Without a name it leaves nothing behind after a crash. Where an open file
	// cannot be removed, discard does it.
	_ = os.Remove(file.Name())
	return tempFile{file}, nil
}

func (f tempFile) rewind() (size int64, err error) {
	if size, err = f.Seek(0, io.SeekCurrent); err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	return size, err
}

func (f tempFile) discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

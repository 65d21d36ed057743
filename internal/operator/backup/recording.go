package backup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/observe/status"
	"shoal/internal/operator/backup/history"
	"shoal/internal/operator/feed"
	"shoal/internal/topology"
)

// commitInterval is the least time between two commits, each of which syncs three times.
const commitInterval = 200 * time.Millisecond

// A recording writes one feed into one chain.
type recording struct {
	follower *follower
	path     string
	// stop ends it, and done is closed when it has.
	stop context.CancelCauseFunc
	done chan struct{}
	// committed is the chain's head. whole says that the chain has a span, and that
	// this still grows, or will when every shard is in reach.
	committed atomic.Pointer[history.Head]
	whole     atomic.Bool

	// The rest is for its own goroutine, but for saved.
	reader *feed.Reader
	writer *history.Writer
	shared *history.Shared
	// lastWhole is from the last event that told.
	lastWhole bool
	copying   sync.WaitGroup
	mu        sync.Mutex
	saved     map[*feed.Copy]history.Snapshot
}

// record takes over the reader and the writer, and records until ctx ends.
func (f *follower) record(ctx context.Context, reader *feed.Reader, writer *history.Writer) *recording {
	r := &recording{follower: f, path: writer.Path, done: make(chan struct{}), reader: reader, writer: writer, saved: map[*feed.Copy]history.Snapshot{}}
	r.committed.Store(new(writer.Head))
	ctx, r.stop = context.WithCancelCause(ctx)
	f.tasks.Go(func() error {
		defer close(r.done)
		err := r.run(ctx)
		reader.Close()
		r.copying.Wait()
		return cmp.Or(err, writer.Close())
	})
	return r
}

func (r *recording) head() *history.Head { return r.committed.Load() }

func (r *recording) end() {
	r.stop(nil)
	<-r.done
}

// isLocal reports whether an error is that of a file, and so would come again.
func isLocal(err error) bool {
	return errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError))
}

func (r *recording) run(ctx context.Context) error {
	for ctx.Err() == nil {
		if shared := r.follower.shared.Load(); shared != r.shared {
			r.writer.Shared(*shared)
			r.shared = shared
		}
		took, err := r.takeSome(ctx)
		if took {
			err = cmp.Or(err, r.commit())
		}
		if err != nil {
			return err
		}
	}
	if cause := context.Cause(ctx); isLocal(cause) {
		return cause
	}
	return nil
}

// takeSome records the events of one interval.
func (r *recording) takeSome(ctx context.Context) (took bool, err error) {
	interval, cancel := context.WithTimeout(ctx, commitInterval)
	defer cancel()
	for interval.Err() == nil {
		event, err := r.reader.Next(interval)
		if err != nil && errors.Is(err, interval.Err()) {
			break
		} else if err != nil {
			return took, err
		}
		r.take(ctx, event)
		took = true
	}
	return took, nil
}

func (r *recording) commit() error {
	nodes := r.reader.Nodes()
	if err := r.writer.Commit(r.reader.Cursor(), nodes); err != nil {
		return err
	}
	r.follower.nodes.Store(&nodes)
	r.committed.Store(new(r.writer.Head))
	r.whole.Store(r.lastWhole && len(r.writer.Spans) > 0)
	return nil
}

func (r *recording) take(ctx context.Context, event feed.Event) {
	switch e := event.(type) {
	case *feed.Change:
		r.writer.Change(e)
	case *feed.Progress:
		if r.lastWhole = e.Whole; e.Whole {
			r.writer.Whole(e.Since, e.Time)
		}
	case *feed.Gap:
		r.lastWhole = false
		r.follower.Report.Say("Warning: changes to slots %s are missing, so the backup has a gap until they are copied again. %s", spellSlots(e.Slots), e.Reason)
	case *feed.Copy:
		r.copying.Go(func() {
			err := r.save(ctx, e)
			if e.Done(err); isLocal(err) {
				r.stop(err)
			}
		})
	case *feed.Copied:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.writer.Snapshot(r.saved[e.Copy])
		delete(r.saved, e.Copy)
	}
}

// save decodes the copy as it arrives, so that its file is known to load.
func (r *recording) save(ctx context.Context, from *feed.Copy) error {
	var c content
	name, err := r.writer.WriteSnapshot(func(file io.Writer) (err error) {
		c, err = scan(ctx, io.TeeReader(from.Body, file), topology.AllSlots(), unmetered, ignore)
		return err
	})
	if err != nil {
		return err
	}
	r.follower.Report.Say("Copied %s from %s.", status.Count(c.keys, "key"), from.Node)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.saved[from] = history.Snapshot{File: name, Slots: from.Slots, Bytes: c.bytes, SHA256: c.sha256}
	return nil
}

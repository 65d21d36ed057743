package cluster

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"shoal/cluster/internal/consensus"
	"shoal/internal/base/broadcast"
	"shoal/internal/persistence/disk"
)

// The consensus goroutine waits for a write for half a node timeout, within these
// bounds. A disk that has proved slow gets longer, or it could never be used again.
const (
	minWritePatience = time.Second
	maxWritePatience = 8 * time.Second
)

// stateWriter keeps a disk that hangs from hanging the consensus goroutine.
type stateWriter struct {
	write func(consensus.State) error
	// saved is the last state that reached the disk.
	saved atomic.Pointer[consensus.State]
	// wrote is sent when that changes.
	wrote broadcast.Wakeup
	// report hears how each attempt ended. It must not wait.
	report func(error)

	// overdue is the write that was given up on, and took how long the last one took.
	overdue <-chan written
	took    time.Duration
}

type written struct {
	err  error
	took time.Duration
}

// save fails if the write, or an earlier one, has not returned in time. Such a write
// may still take effect. Closing the file waits for it.
func (w *stateWriter) save(state consensus.State, patience time.Duration) error {
	patience = max(patience, min(2*w.took, maxWritePatience))
	errOverdue := func() error {
		return fmt.Errorf("%w: a write to the cluster-config-file has not returned in %v", disk.ErrHung, patience)
	}
	if w.overdue != nil {
		select {
		case result := <-w.overdue:
			w.overdue, w.took = nil, result.took
			return w.save(state, patience)
		default:
			return errOverdue()
		}
	}
	done := make(chan written, 1)
	go func() {
		began := time.Now()
		err := w.write(state)
		if err == nil {
			w.saved.Store(&state)
			w.wrote.Send()
		}
		done <- written{err, time.Since(began)}
	}()
	select {
	case result := <-done:
		w.took = result.took
		return result.err
	case <-time.After(patience):
		w.overdue = done
		return errOverdue()
	}
}

func (h host) Save(state consensus.State) error {
	patience := min(max(h.settings.Current().ClusterNodeTimeout/2, minWritePatience), maxWritePatience)
	if h.agreement.core == nil { // A starting node has nothing else to attend to.
		patience = time.Minute
	}
	w := &h.agreement.writer
	err := w.save(state, patience)
	w.report(err)
	return err
}

// SaveState writes the node's state to its file again.
func (c *Cluster) SaveState(ctx context.Context) error {
	failure, err := ask(ctx, c, (*consensus.Core).Save)
	if err = cmp.Or(err, failure); err != nil {
		return err
	}
	return c.file.SavePeers(c.bus.Peers())
}

package replication

import (
	"io"
	"sync/atomic"
	"time"
)

const (
	relayChunk  = 256 << 10
	relayChunks = 4
	// relayPatience is how long a snapshot waits for a replica that takes nothing.
	relayPatience = 200 * time.Millisecond
)

// relay carries a snapshot to a replica. The master's writers wait for a
// snapshot that falls behind, so if the replica stalls, the rest of the snapshot
// goes to a file and is sent from there.
type relay struct {
	newTempFile func() (tempFile, error)
	full, free  chan []byte
	// overflow is set before full is closed, if the replica stalled.
	overflow   tempFile
	overflowed atomic.Int64
	grown      chan struct{} // closed after the last write to overflow

	done chan struct{}
	err  error // set before done is closed
}

func newRelay(to io.Writer, newTempFile func() (tempFile, error)) *relay {
	r := &relay{
		newTempFile: newTempFile, full: make(chan []byte, relayChunks), free: make(chan []byte, relayChunks),
		grown: make(chan struct{}, 1), done: make(chan struct{}),
	}
	for range relayChunks {
		r.free <- nil
	}
	go func() {
		defer close(r.done)
		r.err = r.send(to)
	}()
	return r
}

func (r *relay) send(to io.Writer) error {
	for chunk := range r.full {
		if _, err := to.Write(chunk); err != nil {
			return err
		}
		r.free <- chunk
	}
	var sent int64
	for range r.grown {
		n, err := io.Copy(to, io.NewSectionReader(r.overflow, sent, r.overflowed.Load()-sent))
		if err != nil {
			return err
		}
		sent += n
	}
	return nil
}

func (r *relay) Write(p []byte) (total int, err error) {
	for total < len(p) && r.overflow.File == nil {
		select {
		case chunk := <-r.free:
			chunk = append(chunk[:0], p[total:min(total+relayChunk, len(p))]...)
			total += len(chunk)
			r.full <- chunk
		case <-r.done:
			return total, r.err
		case <-time.After(relayPatience):
			// Without a disk there is only waiting.
			if r.overflow, err = r.newTempFile(); err == nil {
				close(r.full)
			}
		}
	}
	if total == len(p) {
		return total, nil
	}
	n, err := r.overflow.Write(p[total:])
	r.overflowed.Add(int64(n))
	select {
	case r.grown <- struct{}{}:
	case <-r.done:
		err = r.err
	default:
	}
	return total + n, err
}

// Close waits until all that was written has been sent.
func (r *relay) Close() error {
	if r.overflow.File == nil {
		close(r.full)
	} else {
		defer r.overflow.discard()
	}
	close(r.grown)
	<-r.done
	return r.err
}

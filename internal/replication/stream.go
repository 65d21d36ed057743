package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"shoal/internal/replog"
)

const (
	readSize = 256 << 10
	// maxRecord bounds one command or transaction from the master.
	maxRecord int64 = 4 << 30
)

var errCannotApply = errors.New("cannot apply the master's stream")

// stream applies the master's log until the link fails.
func (u *upstream) stream(answer syncAnswer) error {
	e := u.engine
	e.Log.KeepBacklog(true)
	a := applier{engine: e, replayer: e.NewReplayer(), next: answer.begins}
	a.takeNextID()
	acker := newAcker(u)
	ctx, cancel := context.WithCancel(u.ctx)
	done := make(chan struct{})
	go func() { defer close(done); acker.run(ctx) }()
	defer func() { cancel(); _ = u.conn.Close(); <-done }()
	u.enter(Connected)
	acker.applied(true)

	buf := make([]byte, 0, readSize)
	for u.ctx.Err() == nil {
		if len(buf) == cap(buf) {
			if int64(len(buf)) >= maxRecord {
				return fmt.Errorf("%w: a command or transaction is over %d bytes", errCannotApply, maxRecord)
			}
			buf = slices.Grow(buf, len(buf))
		}
		n, err := u.readLog(buf[len(buf):cap(buf)])
		if err != nil {
			return err
		}
		buf = buf[:len(buf)+n]
		n, err = a.apply(buf)
		e.Log.Flush()
		if err != nil {
			return fmt.Errorf("%w at offset %d: %w", errCannotApply, e.Log.History().Current.Offset, err)
		}
		if n == 0 {
			continue
		}
		// A value that happens to hold the word costs only an acknowledgement.
		acker.applied(e.shard != nil || bytes.Contains(buf[:n], []byte("GETACK")))
		rest := buf[n:]
		if cap(buf) > readSize && len(rest) < readSize {
			buf = make([]byte, 0, readSize)
		}
		buf = append(buf[:0], rest...)
	}
	return u.ctx.Err()
}

// readLog goes around the buffer once that is empty, to save a copy.
func (u *upstream) readLog(p []byte) (int, error) {
	if u.in.Buffered() > 0 {
		return u.in.Read(p)
	}
	return u.Read(p)
}

// applier runs the master's stream, and takes the master's id at the offset
// where that id began.
type applier struct {
	engine   *Engine
	replayer Replayer
	next     replog.Mark // zero once it has been taken
}

func (a *applier) apply(p []byte) (int, error) {
	if a.next.ID == "" {
		return a.replayer.Apply(p)
	}
	left := a.next.Offset - a.engine.Log.History().Current.Offset
	n, err := a.replayer.Apply(p[:min(int64(len(p)), left)])
	if err != nil || int64(len(p)) < left {
		return n, err
	}
	if int64(n) < left {
		return n, errors.New("its id begins inside a command")
	}
	a.takeNextID()
	more, err := a.replayer.Apply(p[n:])
	return n + more, err
}

func (a *applier) takeNextID() {
	e := a.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	current := e.Log.History().Current
	if current.Offset < a.next.Offset {
		return
	}
	if current.ID != a.next.ID {
		e.dropReplicas(errHistoryChanged) // they resume, and so learn the id
		e.Log.Branch(a.next.ID)
	}
	a.next = replog.Mark{}
}

// Package load writes keys into a cluster of any shape, in pipelines, through
// redirections and failovers. Each write sets a whole key, so one whose outcome is
// unknown is sent again. It may import remote, rebuild, rdb and the packages below them.
package load

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"shoal/internal/persistence/rdb"
	"shoal/internal/persistence/rebuild"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

// A batch is sent when it reaches either size. With the number in flight they
// bound a Loader's memory, beside the value that it is given.
const (
	batchKeys   = 4096
	batchBytes  = 1 << 20
	maxInFlight = 4
)

var errInPieces = errors.New("the value takes several commands")

// Loader is for one goroutine. Keys arrive in no set order, so a Flush must come
// between two writes of one key. The first failure ends it.
type Loader struct {
	ctx      context.Context
	fail     context.CancelCauseFunc
	routes   *routes
	encoder  rebuild.Encoder
	payloads rdb.PayloadReader

	batch   []*write
	size    int
	room    chan struct{}
	sending sync.WaitGroup
}

// Open returns a Loader for the cluster of the node at address. It works until
// ctx ends. The caller closes it.
func Open(ctx context.Context, dialer *remote.Dialer, address string) (*Loader, error) {
	l := &Loader{routes: &routes{dialer: dialer, nodes: []string{address}}, room: make(chan struct{}, maxInFlight)}
	l.encoder.ForShoal = true
	if err := l.routes.refresh(ctx); err != nil {
		return nil, err
	}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	return l, nil
}

// Put gives a key its value and expiry, whatever it held. It keeps nothing of r.
// The key is certain to be there only after Flush.
func (l *Loader) Put(r storage.Record) error {
	var whole []byte
	err := l.encoder.Encode(r.Key, r.Value, func(command []byte) error {
		if whole != nil {
			return errInPieces
		}
		whole = bytes.Clone(command)
		return nil
	})
	if errors.Is(err, errInPieces) {
		err = l.putInPieces(r)
	} else if err == nil {
		err = l.queue(routeOf(r), whole)
	}
	if err != nil {
		l.fail(err)
	}
	return context.Cause(l.ctx)
}

// Delete removes a key of database 0, as surely as Put writes one.
func (l *Loader) Delete(key []byte) error {
	if err := l.queue(route{slot: slots.Of(key)}, resp.AppendCommand(nil, []byte("DEL"), key)); err != nil {
		l.fail(err)
	}
	return context.Cause(l.ctx)
}

func (l *Loader) queue(to route, command []byte) error {
	args, err := argumentsOf(command)
	if err != nil {
		return err
	}
	return l.enqueue(len(command), &write{args: args, route: to})
}

func (l *Loader) enqueue(size int, w *write) error {
	l.batch = append(l.batch, w)
	if l.size += size; l.size >= batchBytes || len(l.batch) >= batchKeys {
		l.dispatch()
	}
	return context.Cause(l.ctx)
}

func (l *Loader) dispatch() {
	batch := l.batch
	l.batch, l.size = nil, 0
	l.room <- struct{}{}
	l.sending.Go(func() {
		defer func() { <-l.room }()
		if err := l.deliver(batch); err != nil {
			l.fail(err)
		}
	})
}

// Flush returns when the cluster has acknowledged every key so far.
func (l *Loader) Flush() error {
	l.dispatch()
	l.sending.Wait()
	return context.Cause(l.ctx)
}

// Close abandons what has not been flushed.
func (l *Loader) Close() {
	l.fail(nil)
	l.sending.Wait()
	_ = l.payloads.Close() // it only unmaps memory
}

// argumentsOf splits a command for go-redis. The result points into it.
func argumentsOf(command []byte) ([]any, error) {
	parser := resp.Parser{MaxBulk: 1 << 30}
	words, _, err := parser.Parse(command, nil)
	return remote.Args(words), err
}

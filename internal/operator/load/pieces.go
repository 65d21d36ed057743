package load

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
	"shoal/storage"
)

var errPieceFailed = errors.New("a piece was not acknowledged")

// transfer is a value on its way in pieces. Sending a piece twice would repeat
// its elements, so any failure starts the value again, which empties the key.
type transfer struct {
	*Loader
	storage.Record
	route route
	// fences close the connections of earlier attempts. A node that was frozen
	// may still have their pieces to read.
	fences [][]any
	// failed is the command that ended the last attempt, and began when it was sent.
	failed *write
	began  time.Time
}

func (l *Loader) putInPieces(r storage.Record) error {
	t := transfer{Loader: l, Record: r, route: routeOf(r)}
	var wait backoff
	for {
		address := l.routes.address(t.route)
		if err := t.attempt(address); !errors.Is(err, errPieceFailed) {
			return err
		}
		if err := t.failed.follow(address); err != nil {
			return err
		}
		t.route = t.failed.route
		if err := l.recover(&wait, t.began, remote.Explain(address, t.failed.err)); err != nil {
			return err
		}
	}
}

func (t *transfer) attempt(address string) error {
	t.began = time.Now()
	var fence []any
	conn, err := t.routes.dialer.In(t.ctx, address, t.DB)
	if err == nil {
		defer func() { _ = conn.Close() }() // it only goes back to the pool
		fence, err = t.fenceOff(conn)
	}
	if err != nil {
		t.failed = &write{args: []any{"CLIENT", t.Key}, route: t.route, err: err}
		return errPieceFailed
	}
	var pieces []*write
	size := 0
	send := func() error {
		t.began = time.Now()
		t.exchange(conn.Pipeline(), pieces)
		if i := slices.IndexFunc(pieces, func(w *write) bool { return w.err != nil }); i >= 0 {
			t.failed = pieces[i]
			t.failed.args = []any{t.failed.args[0], t.Key}
			if _, answered := errors.AsType[redis.Error](pieces[len(pieces)-1].err); !answered && pieces[len(pieces)-1].err != nil {
				t.fences = append(t.fences, fence)
			}
			return errPieceFailed
		}
		pieces, size = nil, 0
		return nil
	}
	err = t.encoder.Encode(t.Key, t.Value, func(command []byte) error {
		args, err := argumentsOf(bytes.Clone(command))
		pieces = append(pieces, &write{args: args, route: t.route})
		if size += len(command); err == nil && size >= batchBytes {
			return send()
		}
		return err
	})
	if err != nil {
		return err
	}
	return send()
}

// fenceOff ends the earlier attempts, and returns the command that would end this one.
func (t *transfer) fenceOff(conn *redis.Conn) (fence []any, err error) {
	pipe := conn.Pipeline()
	for _, earlier := range t.fences {
		pipe.Do(t.ctx, earlier...)
	}
	self := pipe.Do(t.ctx, "CLIENT", "INFO")
	if _, err := pipe.Exec(t.ctx); err != nil {
		return nil, err
	}
	// After a restart, or on another node, the id alone would name a stranger.
	fence = []any{"CLIENT", "KILL"}
	text, err := self.Text()
	for field := range strings.FieldsSeq(text) {
		if name, value, _ := strings.Cut(field, "="); name == "id" || name == "addr" {
			fence = append(fence, name, value)
		}
	}
	return fence, err
}

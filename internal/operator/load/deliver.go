package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
)

const (
	// patience is how long a write may keep failing. A failover takes seconds.
	patience = time.Minute
	maxPause = 200 * time.Millisecond
)

// passing lists the refusals that a cluster gives while it changes.
var passing = []string{"TRYAGAIN", "CLUSTERDOWN", "LOADING", "READONLY", "MASTERDOWN", "NOREPLICAS", "BUSY"}

// errReplaced is the err of a write that has become another, yet to be sent.
var errReplaced = errors.New("the write has a next step")

// A write is a command that gives one key its whole value.
type write struct {
	args []any
	route
	// next, if set, reads the reply of each attempt that got one. It returns the command
	// that takes this one's place, or the attempt's error.
	next func(reply *redis.Cmd) (*write, error)
	// err is from the last attempt.
	err error
}

// deliver returns when every write has been acknowledged.
func (l *Loader) deliver(writes []*write) error {
	var wait backoff
	for len(writes) > 0 {
		began := time.Now()
		byNode := map[string][]*write{}
		for _, w := range writes {
			address := l.routes.address(w.route)
			byNode[address] = append(byNode[address], w)
		}
		var exchanges sync.WaitGroup
		for address, share := range byNode {
			exchanges.Go(func() { l.sendTo(address, share) })
		}
		exchanges.Wait()

		var last error
		for address, share := range byNode {
			for _, w := range share {
				if w.err == nil || errors.Is(w.err, errReplaced) {
					continue
				}
				if err := w.follow(address); err != nil {
					return err
				}
				last = cmp.Or(last, remote.Explain(address, w.err))
			}
		}
		if writes = slices.DeleteFunc(writes, func(w *write) bool { return w.err == nil }); last != nil {
			if err := l.recover(&wait, began, last); err != nil {
				return err
			}
		}
	}
	return nil
}

// sendTo sends writes to one node, a database at a time, and sets the err of each.
func (l *Loader) sendTo(address string, writes []*write) {
	byDatabase := map[database.ID][]*write{}
	for _, w := range writes {
		byDatabase[w.db] = append(byDatabase[w.db], w)
	}
	var failure error // after which the other databases are not waited for
	for db, share := range byDatabase {
		var conn *redis.Conn
		if failure == nil {
			conn, failure = l.routes.dialer.In(l.ctx, address, db)
		}
		if failure != nil {
			for _, w := range share {
				w.err = failure
			}
			continue
		}
		l.exchange(conn.Pipeline(), share)
		_ = conn.Close() // it only goes back to the pool
	}
}

// exchange sends writes over one connection, and sets the err of each.
func (l *Loader) exchange(pipe redis.Pipeliner, writes []*write) {
	replies := make([]*redis.Cmd, len(writes))
	for i, w := range writes {
		if w.asking {
			pipe.Do(l.ctx, "ASKING")
		}
		replies[i] = pipe.Do(l.ctx, w.args...)
	}
	_, err := pipe.Exec(l.ctx)
	for i, w := range writes {
		if w.err = replies[i].Err(); w.err == nil && replies[i].Val() == nil {
			w.err = err // no reply was read
		} else if w.next != nil {
			var next *write
			if next, w.err = w.next(replies[i]); next != nil {
				w.args, w.next, w.err = next.args, next.next, errReplaced
			}
		}
	}
}

// follow picks the route for the next attempt at a write that failed at address,
// or returns why none would succeed.
func (w *write) follow(address string) error {
	w.redirect, w.asking = "", false
	reply, isReply := errors.AsType[redis.Error](w.err)
	if !isReply {
		return nil
	}
	switch words := strings.Split(reply.Error(), " "); {
	case len(words) == 3 && (words[0] == "MOVED" || words[0] == "ASK"):
		w.redirect, w.asking = slotmap.Address(words[2], address), words[0] == "ASK"
	case !slices.Contains(passing, words[0]):
		return fmt.Errorf("%s refused the key %.100q: %w", address, w.args[1], reply)
	}
	return nil
}

// backoff counts the failures of one batch or value.
type backoff struct{ pause, spent time.Duration }

// recover waits after an attempt that began and failed, and looks at the cluster again.
func (l *Loader) recover(b *backoff, began time.Time, failure error) error {
	if err := pulse.Sleep(l.ctx, b.pause); err != nil {
		return err
	}
	b.pause = min(2*b.pause+time.Millisecond, maxPause)
	_ = l.routes.refresh(l.ctx) // the next one asks another node
	if b.spent += time.Since(began); b.spent > patience {
		return fmt.Errorf("a shard has taken no writes for %v: %w", patience, failure)
	}
	return nil
}

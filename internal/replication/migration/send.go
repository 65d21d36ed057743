package migration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shoal/internal/base/pulse"

	"golang.org/x/time/rate"
)

// window bounds the bytes that are sent and not confirmed. The target's own
// writes wait at its gate behind no more than this.
const window = 1 << 20

// errFinished stops the parts of a transfer that has succeeded.
var errFinished = errors.New("finished")

// write sends the snapshot, the writes after it, and the end.
func (t *Transfer) write(ctx context.Context) error {
	if err := t.link.send(hello, []byte(greeting)); err != nil {
		return err
	}
	t.start(ctx, func(ctx context.Context) error { return t.link.beat(ctx, t.checkFlushes) })
	if err := t.link.sendCount(need, t.migrator.Keyspace.NewTx().UsageOf(t.job.Slots)); err != nil {
		return err
	}
	if err := t.drain(ctx, &t.base); err != nil {
		return err
	}
	if err := t.drain(ctx, &t.tail); err != nil {
		return err
	}
	if err := t.checkFlushes(); err != nil {
		return err
	}
	t.ended.Store(true)
	return t.link.sendCount(end, t.sent.Load())
}

// drain sends a queue until it is complete and empty.
func (t *Transfer) drain(ctx context.Context, q *queue) error {
	for {
		changed, complete := t.changed.Next(), q.complete.Load()
		var next frame
		if t.sent.Load()-t.confirmed.Load() <= window-maxFrame {
			if next = q.take(); next.content == nil && complete {
				return nil
			}
		}
		if next.content == nil {
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := t.send(ctx, q, next); err != nil {
			return err
		}
	}
}

// send sends a frame of a queue within the rate limit. Only data can be cut.
func (t *Transfer) send(ctx context.Context, q *queue, f frame) error {
	for rest := f.content; len(rest) > 0; {
		n, err := t.allowance(ctx, len(rest))
		if err != nil {
			return err
		}
		if f.kind == data {
			t.sent.Add(int64(n))
			q.size.Add(-int64(n))
			err = t.link.send(data, rest[:n])
		} else if n == len(rest) {
			q.size.Add(-int64(len(f.content)))
			err = t.link.send(f.kind, f.content)
		}
		if rest = rest[n:]; err != nil {
			return err
		}
	}
	return nil
}

// allowance waits until the rate limit lets some of the wanted bytes go. It gives
// a tenth of a second's worth at most, so that a new limit is soon in force.
func (t *Transfer) allowance(ctx context.Context, wanted int) (int, error) {
	limit, limiter := t.migrator.Settings.Current().ClusterMigrationRateLimit, t.migrator.limiter
	if limit == 0 || isClosed(t.finishing) {
		return wanted, nil
	}
	n := int(min(int64(wanted), limit/10+1))
	limiter.SetLimit(rate.Limit(limit))
	return n, pulse.SleepUntil(ctx, limiter.ReserveN(time.Now(), n).Delay(), t.finishing)
}

// listen takes what the target says.
func (t *Transfer) listen(context.Context) error {
	for buffer := make([]byte, 0, 8); ; {
		k, content, err := t.link.receive(buffer)
		switch count := countIn(content); {
		case err != nil:
			return err
		case k == beat:
		case k == confirmed && count >= t.confirmed.Load() && count <= t.sent.Load():
			t.confirmed.Store(count)
			t.changed.Fire()
		case k == finished && t.ended.Load():
			t.confirmed.Store(t.sent.Load())
			return errFinished
		case k == refused:
			return fmt.Errorf("the target gave up: %.500s", content)
		default:
			return t.link.malformed(k)
		}
	}
}

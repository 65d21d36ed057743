package apps

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

const (
	lockKey = "{invoices}:lock"
	// counterKey is read and then written by the lock's holder, so it loses a count
	// if two hold the lock.
	counterKey = "{invoices}:number"
	// lockTTL outlasts a failover, so that a lock must survive one.
	lockTTL    = 20 * time.Second
	contenders = 4
	retryPause = 5 * time.Millisecond
)

var (
	renewScript = redis.NewScript(`
		if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end
		return redis.call("PEXPIRE", KEYS[1], ARGV[2])`)
	releaseScript = redis.NewScript(`
		if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end
		return redis.call("DEL", KEYS[1])`)
)

// contest is what the contenders know of each other, apart from the cluster.
type contest struct {
	holders, turns atomic.Int64
	over           atomic.Bool
}

type contender struct {
	*contest
	client *redis.ClusterClient
}

func TestLockIsNeverHeldTwice(t *testing.T) {
	logging.Disable() // of each failure to dial a killed node
	c := start(t)
	// One master is told the scripts, once. They must follow the lock from there.
	master, _ := c.MustShard(t, lockKey)
	first := redis.NewClient(&redis.Options{Addr: master.Addr()})
	rig.Check(t, errors.Join(renewScript.Load(t.Context(), first).Err(), releaseScript.Load(t.Context(), first).Err(), first.Close()))

	var (
		shared  contest
		running sync.WaitGroup
	)
	t.Cleanup(running.Wait)
	for id := range contenders {
		running.Go(func() {
			// By default go-redis may send to a dead master for a minute.
			client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs(), ClusterStateReloadInterval: 200 * time.Millisecond})
			defer client.Close()
			for turn := 0; !shared.over.Load(); turn++ {
				err := contender{&shared, client}.takeTurn(t.Context(), fmt.Sprintf("%d:%d", id, turn))
				if err != nil && !shared.over.Swap(true) {
					t.Errorf("contender %d: %v", id, err)
				}
				time.Sleep(retryPause)
			}
		})
	}
	defer shared.over.Store(true)
	upheave(t, c, lockKey, 50, func() (int64, error) { return shared.turns.Load(), nil })
	shared.over.Store(true)
	running.Wait()

	master, _ = c.MustShard(t, lockKey)
	if counted, _ := master.Must(t, "INCRBY", counterKey, "0").Int(); counted != shared.turns.Load() {
		t.Errorf("the counter is %d after %d turns", counted, shared.turns.Load())
	}
	if left, _ := master.Must(t, "EXISTS", lockKey).Int(); left != 0 {
		t.Error("the last holder's release left the lock")
	}
}

// takeTurn tries for the lock. If it gets it, it counts, renews and releases.
func (c contender) takeTurn(ctx context.Context, token string) error {
	// With GET, an attempt whose reply was lost finds its own token when it is repeated.
	holder, err := insist(ctx, func() (string, error) {
		return c.client.Do(ctx, "SET", lockKey, token, "NX", "PX", lockTTL.Milliseconds(), "GET").Text()
	})
	if err != nil {
		return err
	}
	if holder != "" && holder != token {
		return c.release(ctx, token, false)
	}
	if c.holders.Add(1) > 1 {
		return errors.New("the lock is held twice")
	}
	err = c.count(ctx, token)
	c.holders.Add(-1)
	return errors.Join(err, c.release(ctx, token, true))
}

func (c contender) count(ctx context.Context, token string) error {
	number, err := insist(ctx, func() (int64, error) { return c.client.Get(ctx, counterKey).Int64() })
	if err != nil {
		return err
	}
	if turns := c.turns.Load(); number != turns {
		return fmt.Errorf("the counter is %d after %d turns", number, turns)
	}
	if err := c.renew(ctx, token); err != nil {
		return err
	}
	_, err = insist(ctx, func() (string, error) { return c.client.Set(ctx, counterKey, number+1, 0).Result() })
	c.turns.Add(1)
	return err
}

func (c contender) renew(ctx context.Context, token string) error {
	const longer = 2 * lockTTL
	due := time.Now().Add(lockTTL + lockTTL/2).UnixMilli()
	renewed, err := insist(ctx, func() (bool, error) {
		return renewScript.EvalSha(ctx, c.client, []string{lockKey}, token, longer.Milliseconds()).Bool()
	})
	if err != nil || !renewed {
		return errors.Join(errors.New("the holder cannot renew the lock"), err)
	}
	expiry, err := insist(ctx, func() (int64, error) { return c.client.Do(ctx, "PEXPIRETIME", lockKey).Int64() })
	if err == nil && expiry < due {
		err = fmt.Errorf("the renewed lock expires at %d, before %d", expiry, due)
	}
	return err
}

// release runs the script, which must do nothing for one who does not hold the lock.
func (c contender) release(ctx context.Context, token string, held bool) error {
	released, err := insist(ctx, func() (bool, error) {
		return releaseScript.EvalSha(ctx, c.client, []string{lockKey}, token).Bool()
	})
	if released && !held {
		return errors.New("it released another's lock")
	}
	return err
}

// insist repeats a request while the cluster is out of reach. A null gives the zero value.
func insist[T any](ctx context.Context, request func() (T, error)) (result T, err error) {
	var refusal error
	err = proc.Poll(proc.Patience, func() (err error) {
		result, err = request()
		var reply redis.Error
		switch {
		case errors.Is(err, redis.Nil):
		case ctx.Err() == nil && (!errors.As(err, &reply) || redis.IsClusterDownError(err) || redis.HasErrorPrefix(err, "MOVED")):
			return err
		default:
			refusal = err
		}
		return nil
	})
	return result, errors.Join(err, refusal)
}

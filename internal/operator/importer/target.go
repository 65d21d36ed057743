package importer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/pulse"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

const (
	// stateKey marks a target whose import has not finished, and holds the source's address.
	stateKey = "shoal:import"
	// sweepKeys is how many key names a sweep asks for at once.
	sweepKeys = 10_000
)

// target is the cluster that is written to.
type target struct {
	dialer  *remote.Dialer
	address string
	// layout is as it was at the start. Each writer keeps its own up to date.
	layout *slotmap.Map
	// commands is the answer to COMMAND, by lower-case name.
	commands map[string]*redis.CommandInfo
}

func openTarget(ctx context.Context, dialer *remote.Dialer, address string) (*target, error) {
	client, err := dialer.Node(ctx, address)
	if err != nil {
		return nil, err
	}
	t := &target{dialer: dialer, address: address}
	if t.commands, err = client.Command(ctx).Result(); err != nil {
		return nil, remote.Explain(address, err)
	}
	if t.layout, err = readLayout(ctx, dialer, address); err != nil {
		return nil, err
	}
	return t, checkCovered(t.layout, address)
}

// survey counts the keys.
func (t *target) survey(ctx context.Context) (keys int64, err error) {
	for _, address := range t.layout.Masters() {
		n, err := t.dialer.Client(address).DBSize(ctx).Result()
		if err != nil {
			return 0, remote.Explain(address, err)
		}
		keys += n
	}
	return keys, nil
}

// onState runs a command on stateKey, and returns its reply if that is a string.
func (w *writer) onState(ctx context.Context, name string, args ...any) (string, error) {
	s := onKey(name, stateKey, args...)
	if err := w.run(ctx, []*step{s}); err != nil {
		return "", err
	}
	return s.replies[0].Text(), nil
}

// sweep shows visit all the keys in some slots but stateKey, a part at a time.
// It starts again if the target changes shape, so visit may see a key twice.
func (w *writer) sweep(ctx context.Context, set topology.SlotSet, visit func(keys []string) error) error {
	for deadline := time.Now().Add(targetPatience); ; {
		var err error
		before := w.layout
		for _, shard := range before.Shards {
			if err = w.sweepMaster(ctx, before, shard.Master.Address, set, visit); err != nil {
				w.refresh(ctx, shard.Slots[0].First)
				break
			}
		}
		if err == nil || isFatal(err) {
			return err
		}
		if time.Now().After(deadline) {
			return fatalf("cannot list the target's keys: %w", err)
		}
		if err := pulse.Sleep(ctx, retryPause); err != nil {
			return fatalError{err}
		}
	}
}

func (w *writer) sweepMaster(ctx context.Context, l *slotmap.Map, master string, set topology.SlotSet, visit func(keys []string) error) error {
	for cursor := uint64(0); ; {
		keys, next, err := w.dialer.Client(master).Scan(ctx, cursor, "", sweepKeys).Result()
		if err != nil {
			return remote.Explain(master, err)
		}
		if err := visit(slices.DeleteFunc(keys, func(key string) bool { return key == stateKey || !set.Has(slots.Of([]byte(key))) })); err != nil {
			return err
		}
		if cursor = next; cursor == 0 {
			break
		}
	}
	now, err := readLayout(ctx, w.dialer, master)
	if err != nil {
		return err
	}
	moving, err := movesKeys(ctx, w.dialer, master)
	if err != nil || (!moving && sameOwners(now, l)) {
		return err
	}
	if checkCovered(now, master) == nil {
		w.layout = now
	}
	return fmt.Errorf("slots are moving on %s", master)
}

func onKey(name, key string, args ...any) *step {
	return &step{slot: slots.Of([]byte(key)), requests: []request{append(request{name, key}, args...)}}
}

func onEach(name string, keys []string) []*step {
	steps := make([]*step, len(keys))
	for i, key := range keys {
		steps[i] = onKey(name, key)
	}
	return steps
}

// clear deletes the keys in some slots.
func (w *writer) clear(ctx context.Context, set topology.SlotSet) error {
	return w.sweep(ctx, set, func(keys []string) error { return w.run(ctx, onEach("UNLINK", keys)) })
}

// isOwn reports whether a key is the import's: stateKey, a receipt or a passing copy.
func isOwn(key string) bool { return key == stateKey || strings.HasPrefix(key, stateKey+":{") }

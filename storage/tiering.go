package storage

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/tier"
)

// Memory fills up to a mark, a little below its limit. From there a spiller moves the least used
// values to disk, and writers wait only if they reach the limit before it. The disk adds its
// room to the limit: nothing is evicted or refused while that lasts.

// TierOptions connects a keyspace to its segments.
type TierOptions struct {
	Settings *config.Store
	// Limit returns the memory that the keyspace may use. It must be quick.
	Limit  func() int64
	Logger *slog.Logger
}

// tiering is what a keyspace has once values may go to disk.
type tiering struct {
	TierOptions
	keyspace *Keyspace
	store    *tier.Store
	spiller  spiller
	repacker repacker
	warmer   warmer
	kept     kept
	// These sum up the stubs of the keyspace.
	keys, stored, size atomic.Int64
	spilled, warmed    atomic.Int64
	// flushedErrors is the store's count of read errors at the last Flush.
	flushedErrors atomic.Int64

	// ceiling is where writers wait. After the limit was lowered it comes down as values go.
	ceiling, ceilingFor atomic.Int64
	// progress fires when writers may be able to go on, and progressAt is when the spiller was last not stuck.
	progress   broadcast.Signal
	progressAt atomic.Int64
	origin     time.Time
}

// StartTier lets values go to a store. It is called at most once. After stop, no cold value may be read.
func (k *Keyspace) StartTier(store *tier.Store, o TierOptions) (stop func()) {
	t := &tiering{TierOptions: o, keyspace: k, store: store, origin: time.Now()}
	t.spiller.init(t)
	t.repacker.init(t)
	t.warmer.init(t)
	k.tiering.Store(t)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range []func(context.Context){t.spiller.run, t.repacker.run, t.warmer.run} {
		running.Go(func() { run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// repeat calls step at each pulse and when woken, until ctx ends.
func repeat(ctx context.Context, wake broadcast.Wakeup, step func()) {
	for ctx.Err() == nil {
		step()
		select {
		case <-ctx.Done():
		case <-wake:
		case <-pulse.Next(pulse.Period):
		}
	}
}

// pace rests after about each millisecond of a walk, so that on a core that it shares with an event loop
// no request waits longer than that. It counts keys, since on a crowded host the clock would make it rest at each step.
type pace int

// step follows a look at some keys of a table.
func (p *pace) step(keys int) {
	const perTable, burst, rest = 4, 32 << 10, 100 * time.Microsecond
	if *p += pace(perTable + keys); *p >= burst {
		*p = 0
		time.Sleep(rest)
	}
}

func (t *tiering) count(c coldCounts, sign int64) {
	t.keys.Add(sign * c.keys)
	t.stored.Add(sign * c.stored)
	t.size.Add(sign * c.size)
}

// mark is the use of memory from which values go to disk, and step how far below it they take that.
func (t *tiering) mark() (mark, step int64) {
	limit := t.Limit()
	return limit / 100 * int64(t.Settings.Current().TierSpillPercent), min(limit/128, 4<<20)
}

// capacity is what cold values may take. The rest of the disk's share is for dead space, which compaction needs.
func (t *tiering) capacity() int64 { return t.Settings.Current().TierMaxSize / 4 * 3 }

// room is what the disk can still take off the memory.
func (t *tiering) room() int64 {
	if t.spiller.keysFillMemory() {
		return 0
	}
	// Each record has a checksum too.
	return max(0, t.capacity()-t.stored.Load()-tier.Overhead*t.keys.Load())
}

// DiskRoom returns how far the keyspace can grow past its limit, since values will go to disk. It takes no lock.
func (k *Keyspace) DiskRoom() int64 {
	if t := k.tiering.Load(); t != nil {
		return t.room()
	}
	return 0
}

// MayGoCold reports whether a value of that size in memory can go to disk.
func (k *Keyspace) MayGoCold(size int) bool {
	t := k.tiering.Load()
	return t != nil && size <= MaxCold && int64(size) >= t.Settings.Current().TierMinValueSize
}

// Spill has values go to disk if memory is past the mark. It does not wait, and takes no lock.
func (k *Keyspace) Spill() {
	if t := k.tiering.Load(); t != nil && t.spiller.due() {
		t.spiller.wake.Send()
	}
}

// Behind reports whether writers must wait for values to go to disk, or says why none do. It takes no lock.
func (k *Keyspace) Behind() (bool, error) {
	t := k.tiering.Load()
	if t == nil {
		return false, nil
	}
	used, limit := k.Used(), t.Limit()
	if was := t.ceilingFor.Load(); was != limit {
		t.ceiling.Store(max(limit, used+limit/64))
		t.ceilingFor.Store(limit)
	}
	if used <= t.ceiling.Load() || !t.spiller.due() {
		return false, nil
	}
	t.spiller.wake.Send()
	err := t.fault()
	return err == nil, err
}

func (t *tiering) fault() error {
	err := t.spiller.writer.Fault()
	if err == nil && t.spiller.due() && time.Since(t.origin)-time.Duration(t.progressAt.Load()) > tier.Patience {
		err = tier.ErrSlow
	}
	if err != nil {
		return fmt.Errorf("values cannot go to disk: %w", err)
	}
	return nil
}

// progressed belongs to the spiller.
func (t *tiering) progressed() {
	limit := t.Limit()
	if ceiling := t.ceiling.Load(); ceiling > limit {
		t.ceiling.CompareAndSwap(ceiling, max(limit, min(ceiling, t.keyspace.Used()+limit/64)))
	}
	t.progressAt.Store(int64(time.Since(t.origin)))
	t.progress.Fire()
}

// AwaitSpill returns once Behind is false, with its error. The caller must hold no slot.
func (k *Keyspace) AwaitSpill() error {
	behind, err := k.Behind()
	for behind {
		progress := k.tiering.Load().progress.Next()
		if behind, err = k.Behind(); behind {
			_ = pulse.SleepUntil(context.Background(), pulse.Period, progress) // that context never ends
		}
	}
	return err
}

// admits reports whether a cold value that has that recency is worth the memory.
func (t *tiering) admits(recency int64) bool {
	used := t.keyspace.Used()
	mark, step := t.mark()
	return used < mark-2*step || mark > 0 && used < t.Limit() && recency >= t.spiller.horizon.Load()>>tieBits
}

// ReadErrors returns that of Tier, and how many of them came before all keys were last flushed. It takes no lock.
func (k *Keyspace) ReadErrors() (all, flushed int64) {
	if t := k.tiering.Load(); t != nil {
		return t.store.ReadErrors(), t.flushedErrors.Load()
	}
	return 0, 0
}

// TierState says whether more values can go to disk.
type TierState string

// The states.
const (
	TierOff TierState = "off"
	TierOK  TierState = "ok"
	// TierFull means that the disk's share is used up.
	TierFull TierState = "full"
	// TierKeysFillMemory means that what cannot go to disk fills the memory.
	TierKeysFillMemory TierState = "keys-fill-memory"
	// TierFailing means that writes to the disk fail or hang.
	TierFailing TierState = "failing"
	// TierDamaged means that some value could not be read.
	TierDamaged TierState = "damaged"
)

// TierStatus describes the values on disk. Its counts are since the start.
type TierStatus struct {
	tier.Status
	State TierState
	// Cause is set for TierFailing and TierDamaged.
	Cause error
	// Keys are those with a cold value. Stored is what their values take on disk, Capacity the
	// most that they may, and Room is DiskRoom. InMemory is what they would take in memory.
	Keys, Stored, Capacity, Room, InMemory int64
	// Spilled and Warmed count the values that have gone to disk and come back, and Repacked the bytes that compaction has moved.
	Spilled, Warmed, Repacked int64
}

// Tier returns the present status. It waits for no slot.
func (k *Keyspace) Tier() TierStatus {
	t := k.tiering.Load()
	if t == nil {
		return TierStatus{State: TierOff}
	}
	s := TierStatus{
		Status: t.store.Status(), State: TierOK, Cause: t.fault(),
		Keys: t.keys.Load(), Capacity: t.capacity(), Room: t.room(), InMemory: t.size.Load(),
		Spilled: t.spilled.Load(), Warmed: t.warmed.Load(), Repacked: t.repacker.moved.Load(),
	}
	s.Stored = t.stored.Load() + tier.Overhead*s.Keys
	switch _, step := t.mark(); {
	case s.Damage != nil:
		s.State, s.Cause = TierDamaged, s.Damage
	case s.Capacity == 0:
		s.State, s.Cause = TierOff, nil
	case s.Cause != nil:
		s.State = TierFailing
	case t.spiller.keysFillMemory():
		s.State = TierKeysFillMemory
	case s.Room < max(step, s.Capacity/64):
		s.State = TierFull
	}
	return s
}

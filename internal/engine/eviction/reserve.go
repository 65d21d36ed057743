package eviction

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/config"
)

// roomPoll is the pause between two looks at how far eviction has come.
const roomPoll = time.Millisecond

// Reserve holds room for keys that are about to arrive, or refuses. Until Release the
// room counts as used: keys are evicted for it, and writes that would take it are refused.
func (l *Limit) Reserve(bytes int64) error {
	l.reserving.Lock()
	defer l.reserving.Unlock()
	limit := l.governor.Budgets().Keys
	room := limit - l.Claimed()
	if bytes > room {
		// An eighth stays, for the error of the estimate and for clients' writes meanwhile.
		room += l.evictable((bytes-room)/7*8+8) / 8 * 7
	}
	if bytes > max(0, room) {
		return fmt.Errorf("the slots need about %d bytes, and its maxmemory or memory limit of %d leaves room for %d: raise it, or move fewer slots",
			bytes, limit, max(0, room))
	}
	l.reserved.Add(bytes)
	l.Changed.Fire()
	return nil
}

// Release ends the reservation of so many bytes, which have arrived or never will.
func (l *Limit) Release(bytes int64) { l.reserved.Add(-bytes) }

// Claimed returns the bytes that are used or reserved, less those that can still go to disk.
func (l *Limit) Claimed() int64 { return l.pressing() + l.reserved.Load() }

// AwaitRoom returns once keys that are arriving do not outrun eviction, as a client's write
// does. They cannot be evicted yet, so it fails if no other key can.
func (l *Limit) AwaitRoom(ctx context.Context) error {
	for l.evicts() && l.Outrun(l.governor.Budgets().Keys, Unfinished) {
		if l.evictable(1) == 0 && l.pressing() > l.governor.Budgets().Keys {
			return errors.New("the slots have outgrown its maxmemory, and it has nothing left to evict: raise it, or move fewer slots")
		}
		l.Changed.Fire()
		if err := pulse.Sleep(ctx, roomPoll); err != nil {
			return err
		}
	}
	return nil
}

func (l *Limit) evicts() bool {
	s := l.settings.Current()
	return s.MaxMemory > 0 && s.MaxMemoryPolicy != config.NoEviction
}

func (l *Limit) evictable(enough int64) int64 {
	if !l.evicts() {
		return 0
	}
	return l.keyspace.NewTx().Evictable(l.settings.Current().MaxMemoryPolicy.Volatile(), enough)
}

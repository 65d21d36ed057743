package node

import (
	"fmt"
	"sync"

	"shoal/internal/config"
	"shoal/internal/tier"
	"shoal/storage"
)

// tiers starts the values on disk when tier-max-size is first set. They outlast its return to 0.
type tiers struct {
	mu    sync.Mutex
	store *tier.Store
	stop  func()
	// closed keeps a late CONFIG SET from starting them.
	closed bool
}

// startTier comes before the files are loaded.
func (a *assembly) startTier() error {
	settings := a.Settings.Current()
	a.Settings.Check(func(_, next *config.Settings) error { return a.openTier(next) })
	if dir := settings.Path(settings.TierDir); settings.TierMaxSize == 0 && tier.WasUsed(dir) {
		// Opening deletes what a crash has left. If that fails, another node has the directory now.
		if store, err := tier.Open(dir, a.files.Disk()); err == nil {
			return store.Close()
		}
	}
	return a.openTier(settings)
}

func (a *assembly) openTier(settings *config.Settings) (err error) {
	t := &a.tiers
	t.mu.Lock()
	defer t.mu.Unlock()
	if settings.TierMaxSize == 0 || t.store != nil || t.closed {
		return nil
	}
	if t.store, err = tier.Open(settings.Path(settings.TierDir), a.files.Disk()); err != nil {
		return err
	}
	t.stop = a.Keyspace.StartTier(t.store, storage.TierOptions{
		Settings: a.Settings, Logger: a.logger, Limit: func() int64 { return a.engine.Memory.Budgets().Keys },
	})
	return nil
}

// closeTier comes after the last snapshot.
func (a *assembly) closeTier() error {
	t := &a.tiers
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed = true; t.store == nil {
		return nil
	}
	t.stop()
	if err := t.store.Close(); err != nil {
		return fmt.Errorf("deleting the values on disk: %w", err)
	}
	return nil
}

package dumpcmd

import "shoal/internal/engine"

// Info returns what MIGRATE adds to INFO.
func (l *Links) Info() engine.InfoSection {
	return engine.InfoSection{Name: "Stats", Write: func(info *engine.Info) {
		l.mu.Lock()
		defer l.mu.Unlock()
		info.Int("migrate_cached_sockets", int64(len(l.idle)))
	}}
}

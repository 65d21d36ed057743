package sharing

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/config"
	"shoal/internal/topology"
)

// settingsRecord is the part of the record on settings.
type settingsRecord struct {
	// Given is what the file, the environment and the flags named at the last start.
	Given map[string]string `json:"given,omitempty"`
	// Kept are the cluster's settings, as the node last took them.
	Kept map[string]topology.Setting `json:"kept,omitempty"`
	// Own are those of Kept that an operator has changed in this node's files since. They
	// keep the node's value until the cluster sets them again.
	Own []string `json:"own,omitempty"`
}

// settings puts a cluster's settings in force on one node.
type settings struct {
	store  *config.Store
	log    *slog.Logger
	file   *recordFile
	loaded atomic.Bool

	mu      sync.Mutex
	refused map[string]string
}

func (s *settings) start(store *config.Store, logger *slog.Logger, file *recordFile) {
	s.store, s.log, s.file, s.refused = store, logger, file, map[string]string{}
	last := file.read().Settings
	next, wanted := settingsRecord{Given: map[string]string{}, Kept: last.Kept}, map[string]string{}
	for _, name := range store.Named() {
		if config.Shareable(name) {
			next.Given[name] = store.AtStart().Text(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(last.Kept)) {
		kept := last.Kept[name].Value
		given, named := next.Given[name]
		before, wasNamed := last.Given[name]
		switch {
		case !named || given == kept:
		case !wasNamed || given != before || slices.Contains(last.Own, name):
			logger.Warn("A setting was changed for this node, and holds here until it is set for the cluster again", "setting", name, "value", given, "cluster", kept)
			next.Own = append(next.Own, name)
			continue
		default:
			logger.Info("The cluster's setting stands, since this node's has not changed", "setting", name, "value", kept, "ignored", given)
		}
		wanted[name] = kept
	}
	s.apply(wanted, next)
}

func (s *settings) followLatest(cluster Cluster) {
	if !s.loaded.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, t := cluster.Self() // under the lock, so that no older one comes after it
	last, kept := s.file.read().Settings, t.Shared.Settings
	if maps.Equal(last.Kept, kept) {
		return
	}
	wanted := map[string]string{}
	for name := range last.Kept {
		if _, stays := kept[name]; !stays {
			wanted[name] = s.store.AtStart().Text(name)
			s.log.Info("The cluster no longer keeps a setting, so this node's own applies", "setting", name, "value", wanted[name])
		}
	}
	for name, setting := range kept {
		if last.Kept[name] != setting {
			wanted[name] = setting.Value
			s.log.Info("Taking a setting from the cluster", "setting", name, "value", setting.Value)
		}
	}
	own := slices.DeleteFunc(slices.Clone(last.Own), func(name string) bool { return last.Kept[name] != kept[name] })
	s.apply(wanted, settingsRecord{Given: last.Given, Kept: kept, Own: own})
}

// apply sets what it can. One value that the node refuses must not keep it from the others.
func (s *settings) apply(wanted map[string]string, next settingsRecord) {
	var pairs []config.Pair
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		pairs = append(pairs, config.Pair{Name: name, Value: wanted[name]})
		delete(s.refused, name)
	}
	s.store.SetKept(values(next.Kept))
	if s.store.Set(pairs...) != nil {
		for _, pair := range pairs {
			if err := s.store.Set(pair); err != nil {
				s.refused[pair.Name] = err.Error()
				s.log.Error("This node cannot take a setting, and keeps its value", "setting", pair.Name, "error", err)
			}
		}
	}
	s.file.update(func(r *record) { r.Settings = next })
}

func values(kept map[string]topology.Setting) map[string]string {
	texts := map[string]string{}
	for name, setting := range kept {
		texts[name] = setting.Value
	}
	return texts
}

func (s *settings) report(r *topology.SharedReport, t *topology.Topology) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.store.Current()
	r.Kept, r.InForce, r.Refused = values(t.Shared.Settings), current.Comparable(), maps.Clone(s.refused)
	for name := range r.Kept {
		r.InForce[name] = current.Text(name)
	}
	maps.DeleteFunc(r.Refused, func(name, _ string) bool {
		kept, isKept := r.Kept[name]
		return !isKept || kept == r.InForce[name]
	})
}

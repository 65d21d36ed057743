package sharing

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/config"
	"shoal/internal/engine/acl"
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

// Configure is CONFIG SET on a node of a cluster. requirepass is always the cluster's. The other
// settings are this node's alone, or with everywhere the cluster's, if no node in reach refuses them.
func (n *Node) Configure(ctx context.Context, everywhere bool, pairs ...config.Pair) error {
	change, local := Change{Everywhere: everywhere}, pairs
	at := slices.IndexFunc(pairs, func(p config.Pair) bool { return config.Name(p.Name) == config.RequirePass })
	_, err := n.store.Try(pairs...)
	if everywhere && err == nil {
		local = nil
		change.along, err = n.planSettings(ctx, pairs)
	}
	switch {
	case err != nil:
	case at >= 0:
		change.Edit = func(draft *acl.Users) error { draft.RequirePassword(pairs[at].Value); return nil }
		if err = n.ChangeUsers(ctx, change); everywhere {
			local = pairs[at : at+1]
		}
	case everywhere:
		err = n.change(ctx, change.along...)
	}
	if err == nil {
		err = n.store.Set(local...)
	}
	if at >= 0 {
		n.users.mu.Lock()
		defer n.users.mu.Unlock()
		n.users.dropOutdatedPassword() // Another rotation may have come since.
	}
	return err
}

func (n *Node) planSettings(ctx context.Context, pairs []config.Pair) ([]topology.Change, error) {
	texts, err := n.store.TryShared(pairs...)
	if err != nil || len(texts) == 0 {
		return nil, err
	}
	change := topology.EditSettings{Set: texts}
	_, t := n.cluster.Self()
	if err := t.CheckLevel(change); err != nil {
		return nil, err
	}
	return []topology.Change{change}, n.check(ctx, t, question{Settings: texts})
}

// Unset makes the cluster keep some settings no longer. Each node goes back to what it was started with.
func (n *Node) Unset(ctx context.Context, names ...string) error {
	var change topology.EditSettings
	for _, name := range names {
		if !config.Shareable(name) {
			return fmt.Errorf("'%.64s' is no setting that a cluster can keep", name)
		}
		change.Unset = append(change.Unset, config.Name(name))
	}
	return n.change(ctx, change)
}

// change returns once changes to the settings hold on every node in reach.
func (n *Node) change(ctx context.Context, changes ...topology.Change) error {
	if err := n.commit(ctx, changes...); err != nil {
		return err
	}
	n.spread(ctx)
	return nil
}

package sharing

import (
	"maps"
	"slices"

	"shoal/internal/config"
	"shoal/internal/engine/acl"
	"shoal/internal/topology"
)

// fileEdit is an operator's change to one user in a node's files, environment or flags.
type fileEdit struct{ name, was, now string }

// digest is the same on each node that is given the same change, so that a cluster takes it once.
func (e fileEdit) digest() string {
	if e.now == "" {
		return digest("deleted", e.name, e.was)
	}
	return digest("given", e.name, e.now)
}

// readFiles finds what an operator has changed since the last start.
func (u *users) readFiles(given topology.Definitions) {
	changed := u.Given.Changes(given)
	if u.store.ForcesUsers() {
		changed = maps.Clone(given)
		u.log.Warn("Forcing this node's definitions on the cluster, whatever it has stored; leave out "+config.ForceUsersFlag+" at the next start", "users", names(given))
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if name != acl.DefaultName || u.definesDefault(given) {
			u.pending = append(u.pending, fileEdit{name, u.Given[name], given[name]})
		} else if !acl.Split(u.Stored[name]).Open() {
			u.log.Warn(`The settings give the default user no password, but its stored one stands; to open the cluster on purpose, give requirepass ""`)
		}
	}
}

// definesDefault is false if the default user is open only because nothing was said of it. One
// node that has lost a variable or a line must not open the whole cluster.
func (u *users) definesDefault(given topology.Definitions) bool {
	return !acl.Split(given[acl.DefaultName]).Open() || u.register.DefaultIsDefined() || slices.Contains(u.store.Named(), config.RequirePass)
}

// merge is what the pending edits come to.
type merge struct {
	changed topology.Definitions
	taken   topology.Past
	// notTaken are the users for which some of the edit is set aside.
	notTaken []string
}

func (u *users) mergePending() merge {
	m := merge{changed: topology.Definitions{}}
	for _, e := range u.pending {
		stored := u.Stored[e.name]
		merged, whole := acl.Merge(e.was, e.now, stored, func(hash string) bool { return u.withdrawn(e.name, hash) })
		_, own := u.Own[e.name]
		switch {
		case u.store.ForcesUsers():
			merged, whole = e.now, true
		case u.past(e.digest()) && !own:
			merged, whole = stored, whole && merged == stored
		default:
			m.taken = append(m.taken, e.digest())
		}
		if merged != stored {
			m.changed[e.name] = merged
		}
		if !whole {
			m.notTaken = append(m.notTaken, e.name)
		}
	}
	return m
}

func (u *users) hasPending() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.pending) > 0
}

// settlePending follows the storing of what the pending edits came to.
func (u *users) settlePending(m merge) {
	given := topology.Definitions{}
	for _, e := range u.pending {
		given[e.name] = e.now
		switch _, changed := m.changed[e.name]; {
		case slices.Contains(m.notTaken, e.name):
			u.notTaken = append(u.notTaken, e.name)
			u.log.Warn("A change to a user in this node's settings is set aside, since it would bring back a password or a definition that has been replaced; "+
				"use ACL SETUSER, or start with "+config.ForceUsersFlag, "user", e.name)
		case changed:
			u.log.Info("Took a change to a user from this node's settings", "user", e.name)
		default:
			u.log.Info("A change to a user in this node's settings was in force already", "user", e.name)
		}
	}
	u.Given, u.pending = u.Given.With(given), nil
}

// explainStart logs the users that are not as the node's files define them.
func (u *users) explainStart() {
	if differing := u.Given.Changes(u.Stored); len(differing) > 0 {
		u.log.Info("The stored users stand where this node's settings have not changed since its last start", "users", names(differing))
	}
	if len(u.pending) > 0 {
		u.log.Info("This node's settings change some users, which holds here at once, and elsewhere once the cluster has taken it", "users", len(u.pending))
	}
}

// Saving runs save, which writes the users in force to the node's files. The next start then does
// not take them for an operator's change, and so undo what came after. n is nil outside a cluster.
func (n *Node) Saving(save func() error) error {
	return n.saving(save, func(_, saved topology.Definitions) topology.Definitions { return saved })
}

// SavingPassword is Saving for one that writes only requirepass. A password in it needs no
// note, since it is withdrawn before it can do harm. An empty one does.
func (n *Node) SavingPassword(save func() error) error {
	return n.saving(save, func(given, saved topology.Definitions) topology.Definitions {
		standard := acl.Split(given[acl.DefaultName])
		if acl.Split(saved[acl.DefaultName]).NoPassword {
			standard.NoPassword, standard.Hashes = true, nil
		}
		return given.With(topology.Definitions{acl.DefaultName: standard.String()})
	})
}

func (n *Node) saving(save func() error, nowGiven func(given, saved topology.Definitions) topology.Definitions) error {
	if n == nil {
		return save()
	}
	u := &n.users
	u.mu.Lock()
	saved := u.inForce
	u.mu.Unlock()
	if err := save(); err != nil {
		return err
	}
	u.mu.Lock()
	u.Given = nowGiven(u.Given, saved)
	u.enforce()
	u.mu.Unlock()
	return n.file.flush()
}

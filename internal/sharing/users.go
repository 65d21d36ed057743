package sharing

import (
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"shoal/internal/config"
	"shoal/internal/engine/acl"
	"shoal/internal/topology"
)

// usersRecord is the part of the record on users.
type usersRecord struct {
	// Node is whose record this is. A node with a new identity has none.
	Node topology.NodeID `json:"node"`
	// Given is what the files, the environment and the flags defined when they were last heeded.
	Given topology.Definitions `json:"given"`
	// Stored are the node's users, whether or not they came from a cluster: it keeps them if it leaves.
	Stored topology.Definitions `json:"stored"`
	// Past is of the changes that were made on this node alone.
	Past topology.Past `json:"past,omitempty"`

	// Follows names the users of a cluster that the node has adopted, and Own has those in which it differs.
	Follows source               `json:"follows,omitzero"`
	Own     topology.Definitions `json:"own,omitempty"`
	// Arrival is what the node was when it was last alone, until that no longer matters.
	Arrival arrival `json:"arrival,omitempty"`
}

// source is a cluster and the revision of its topology.Origin.
type source struct {
	Cluster  topology.ClusterID `json:"cluster"`
	Revision uint64             `json:"revision"`
}

type arrival string

const (
	// empty has no clients yet, so it takes the users of the cluster that it joins.
	empty arrival = "empty"
	// serving brings slots along, whose clients must not be locked out.
	serving arrival = "serving"
)

// users puts a cluster's users in force on one node.
type users struct {
	store    *config.Store
	log      *slog.Logger
	file     *recordFile
	register *acl.Users
	clients  Clients

	mu sync.Mutex
	usersRecord
	// seen is the topology that was last followed.
	seen *topology.Topology
	// current is set once the node has caught up with its cluster, since its start.
	current bool
	// pending are the changes to the node's files that are in force here, and not yet stored.
	pending  []fileEdit
	notTaken []string
	// inForce is what the register was last given, of which it could not read unreadable.
	inForce    topology.Definitions
	unreadable map[string]bool
}

func (u *users) start(store *config.Store, logger *slog.Logger, file *recordFile, register *acl.Users, clients Clients, cluster Cluster) {
	self, t := cluster.Self()
	u.store, u.log, u.file, u.register, u.clients = store, logger, file, register, clients
	u.inForce, u.unreadable = register.Definitions(), map[string]bool{}
	if u.usersRecord = file.read().Users; u.Node != self {
		u.usersRecord = usersRecord{Node: self, Given: u.inForce, Stored: u.inForce}
		if shared := t.Shared.Users; shared != nil { // It has lost its record, and its files may be older than the cluster's users.
			u.Follows = source{t.Cluster, shared.Origin.Revision}
		}
	}
	u.readFiles(u.inForce)
}

// guarded reports whether there is any password that could have been rotated.
func (u *users) guarded(t *topology.Topology) bool {
	return t.Shared.Users != nil || len(u.Stored) > 1 || !acl.Split(u.Stored[acl.DefaultName]).Open()
}

// followLatest reads the topology under the lock, so that no older one comes after it.
func (u *users) followLatest(cluster Cluster) *topology.Topology {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.follow(cluster.Self())
	return u.seen
}

// follow needs the lock.
func (u *users) follow(self topology.NodeID, t *topology.Topology) {
	last, shared, before := u.seen, t.Shared.Users, u.Arrival
	u.seen = t
	switch {
	case len(t.Nodes) == 1 && t.Anchored():
		u.Arrival = serving
	case len(t.Nodes) == 1:
		u.Arrival = empty
	case shared == nil && (u.Arrival == serving || !t.Anchored() || !t.Speaks(topology.LevelShared)):
		u.Arrival = "" // There are no users for it to take, so it is a member like the others.
	}
	if last != nil && last.Shared.Users == shared && u.Node == self && u.Arrival == before {
		return
	}
	late, was := !u.current || before != "" && len(t.Nodes) > 1 || slices.Contains(t.Shared.Behind, self), u.inForce
	if u.Node = self; shared == nil {
		u.Follows, u.Own = source{}, nil
	} else {
		u.adopt(t)
	}
	u.enforce()
	if last == nil {
		u.explainStart()
	} else if late {
		u.closeLapsed(was)
	}
}

// closeLapsed closes the connections that may have logged in here after the rest of the cluster had stopped letting them.
func (u *users) closeLapsed(was topology.Definitions) {
	var lapsed []string
	for name, rules := range was.Changes(u.inForce) {
		old, now := acl.Split(was[name]), acl.Split(rules)
		lost := old.NoPassword || slices.ContainsFunc(old.Hashes, func(hash string) bool { return !slices.Contains(now.Hashes, hash) })
		if old.Enabled && (!now.Enabled || lost && !now.NoPassword) {
			lapsed = append(lapsed, name)
		}
	}
	if len(lapsed) > 0 {
		u.clients.CloseAll(lapsed)
	}
}

func (u *users) adopt(t *topology.Topology) {
	shared := t.Shared.Users
	own, from := maps.Clone(u.Own), source{t.Cluster, shared.Origin.Revision}
	first := u.Follows != from
	if first {
		own = u.keptAtFirstContact(t)
	}
	for name, rules := range own {
		if !u.store.ForcesUsers() {
			own[name] = withoutWithdrawn(shared, name, rules)
		}
	}
	maps.DeleteFunc(own, func(name, rules string) bool { return shared.Defined[name] == rules })
	switch {
	case !first:
	case len(own) > 0:
		u.log.Warn("Following the cluster's users, except those in which this node differs; settle that with shoal cluster share-users", "kept", names(own))
	default:
		u.log.Info("Following the cluster's users", "changed", names(u.Stored.Changes(shared.Defined)))
	}
	u.Follows, u.Own, u.Stored, u.Arrival = from, own, shared.Defined.With(own), ""
}

// withoutWithdrawn takes from a node's own definition the passwords that the cluster has withdrawn.
func withoutWithdrawn(shared *topology.Users, name, rules string) string {
	if rules == "" {
		return ""
	}
	parts, valid := acl.Split(rules), acl.Split(shared.Defined[name]).Hashes
	parts.Hashes = slices.DeleteFunc(parts.Hashes, func(hash string) bool {
		return !slices.Contains(valid, hash) && slices.Contains(shared.Past, passwordDigest(name, hash))
	})
	return parts.String()
}

// keptAtFirstContact returns the users that the node does not give up when it meets a cluster's.
func (u *users) keptAtFirstContact(t *topology.Topology) topology.Definitions {
	shared := t.Shared.Users
	member := slices.Contains(shared.Origin.Members, t.Node(u.Node).Origin)
	switch standard := u.Stored[acl.DefaultName]; {
	case member && shared.Origin.Overrules:
		return nil
	case member && u.Arrival != empty:
		return u.differingFrom(shared.Origin.Digests)
	case u.Arrival == serving:
		return shared.Defined.Changes(u.Stored)
	case acl.Split(shared.Defined[acl.DefaultName]).Open() && !acl.Split(standard).Open():
		return topology.Definitions{acl.DefaultName: standard} // Joining never opens a node.
	}
	return nil
}

// differingFrom returns the node's side of each user that does not have its digest.
func (u *users) differingFrom(theirs topology.Definitions) topology.Definitions {
	own := theirs.Changes(digests(u.Stored))
	for name := range own {
		own[name] = u.Stored[name]
	}
	return own
}

// enforce puts the stored users in force, with the pending changes, and has them recorded.
func (u *users) enforce() {
	u.file.update(func(r *record) { r.Users = u.usersRecord })
	next := u.Stored.With(u.mergePending().changed)
	changed := u.inForce.Changes(next)
	u.inForce = next
	if len(changed) == 0 {
		return
	}
	maps.DeleteFunc(u.unreadable, func(name string, _ bool) bool { _, again := changed[name]; return again })
	for name, err := range u.register.Adopt(changed) {
		u.unreadable[name] = true
		u.log.Error("This node cannot read the rules of a user, who can do nothing here", "user", name, "error", err)
	}
	u.dropOutdatedPassword()
	u.clients.CloseBarred(slices.Collect(maps.Keys(changed)))
}

// dropOutdatedPassword empties a requirepass that has been rotated away, which
// CONFIG REWRITE and ACL LOAD would otherwise go on using.
func (u *users) dropOutdatedPassword() {
	standard, current := acl.Split(u.inForce[acl.DefaultName]), u.store.Current()
	password := current.RequirePass
	if hash := sha256.Sum256([]byte(password)); !slices.Contains(standard.Hashes, hex.EncodeToString(hash[:])) {
		password = ""
	}
	if unknown := password == "" && !standard.NoPassword; password != current.RequirePass || unknown != current.PasswordUnknown {
		u.store.Record(func(s *config.Settings) { s.RequirePass, s.PasswordUnknown = password, unknown })
	}
}

// past reports whether a digest is in the node's past or its cluster's.
func (u *users) past(digest string) bool {
	shared := u.seen.Shared.Users
	return slices.Contains(u.Past, digest) || shared != nil && slices.Contains(shared.Past, digest)
}

func (u *users) withdrawn(name, hash string) bool { return u.past(passwordDigest(name, hash)) }

func (u *users) report(r *topology.SharedReport, admin bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.seen.Shared.Users == nil {
		r.UsersDigest = digestOfAll(u.inForce, admin)
	}
	r.OwnUsers = slices.AppendSeq(slices.Collect(maps.Keys(u.Own)), maps.Keys(u.unreadable))
	slices.Sort(r.OwnUsers)
	r.NotTaken, r.Forced = slices.Clone(u.notTaken), u.store.ForcesUsers()
	if !admin {
		clear(r.OwnUsers)
		clear(r.NotTaken)
	}
}

// names lists the first few users, for a log or an error.
func names(users topology.Definitions) string {
	const most = 20
	sorted := slices.Sorted(maps.Keys(users))
	if len(sorted) > most {
		sorted = append(sorted[:most], "...")
	}
	return strings.Join(sorted, " ")
}

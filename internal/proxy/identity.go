package proxy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/engine/acl"
	"shoal/internal/wire/resp"
)

const (
	// An identity without clients keeps its links for identityIdle, unless the
	// loop has more than maxIdentities.
	identityIdle  = 10 * time.Second
	maxIdentities = 256
	// maxSpareLeases bounds the unused links for patient requests, to one node.
	maxSpareLeases = 64
	// A node's refusal of a greeting stands for refusalMemory.
	refusalMemory = time.Second
)

// login is what clients must have in common to share a link, besides their database.
type login struct {
	// named is false for a client that has not sent AUTH.
	named          bool
	user, password string
	resp3, noTouch bool
	// lockings parts the clients that came without a password before the nodes wanted
	// one from those that came after. The links of the first stay logged in.
	lockings int64
	// checks is set only for the links that carry AUTH.
	checks bool
}

// ownLogin is the user that reads the slot map.
func (p *Proxy) ownLogin() login {
	dialer := p.options.Dialer
	if dialer.Password == "" {
		return login{}
	}
	return login{named: true, user: cmp.Or(dialer.User, acl.DefaultName), password: dialer.Password}
}

// identity owns the links of one login on one loop.
type identity struct {
	login
	loop   *loop
	shared map[linkKey]*link
	// masters holds those of shared that were last used on the masterLane, by shard.
	masters  []*link
	leases   map[linkKey][]*link
	refusals map[linkKey]refusal
	clients  int
	used     time.Duration
}

// linkKey is where a link leads. One that is shared never leaves the database that it
// selected in its greeting, so no failure can make a request run in another.
type linkKey struct {
	address string
	lane    lane
	db      database.ID
}

type refusal struct {
	reply resp.Frame
	at    time.Duration
}

// join returns the identity of a login, which lasts until leave.
func (l *loop) join(of login) *identity {
	id := l.identities[of]
	if id == nil {
		id = &identity{
			login: of, loop: l, masters: make([]*link, len(l.routes.Shards)),
			shared: map[linkKey]*link{}, leases: map[linkKey][]*link{}, refusals: map[linkKey]refusal{},
		}
		l.identities[of] = id
	}
	id.clients++
	return id
}

// become changes the identity of a client that has no request under way.
func (c *client) become(of login) {
	old := c.identity
	if c.identity = c.loop.join(of); old != nil {
		old.leave()
	}
}

func (id *identity) leave() {
	id.clients--
	if id.used = id.loop.Now; id.clients == 0 && len(id.loop.identities) > maxIdentities {
		id.close()
	}
}

// link returns the shared link to a node, which may still be connecting, or nil.
func (id *identity) link(key linkKey) *link {
	k := id.shared[key]
	if k != nil {
		return k
	}
	if _, refused := id.refusals[key]; !refused {
		if k = id.dial(key); k != nil {
			id.shared[key] = k
		}
	}
	return k
}

// lend returns a link for one request, which may still be connecting, or nil.
func (id *identity) lend(key linkKey) *link {
	spare := id.leases[key]
	if len(spare) == 0 {
		return id.dial(key)
	}
	k := spare[len(spare)-1]
	id.leases[key], k.spare = spare[:len(spare)-1], false
	return k
}

// giveBack ends a lease.
func (k *link) giveBack() {
	id := k.identity
	if k.closed || k.retired || k.inFlight.size > 0 || len(id.leases[k.linkKey]) >= maxSpareLeases {
		k.Close()
		return
	}
	id.leases[k.linkKey], k.spare = append(id.leases[k.linkKey], k), true
}

func (id *identity) forget(k *link) {
	if id.shared[k.linkKey] == k {
		delete(id.shared, k.linkKey)
	}
	if k.spare {
		id.leases[k.linkKey] = slices.DeleteFunc(id.leases[k.linkKey], func(other *link) bool { return other == k })
	}
}

// refuse takes a node's error in reply to a greeting.
func (id *identity) refuse(k *link, frame resp.Frame) {
	key := linkKey{k.address, masterLane, k.db}
	switch {
	case k.lane.aside():
		key.lane = k.lane // the user may not use this lane, which the master's replaces
	case k.db != 0 && k.greetings == 1: // the node lacks the database, or the user may not select it
	case !isLoginError(frame):
		k.fail(k.address + " answered: " + string(frame.Text()))
		return
	}
	id.refusals[key] = refusal{slices.Clone(frame), id.loop.Now}
	k.Close()
	id.loop.retryHeld()
}

// refusedBy returns the error with which a node has lately refused the login or the database, or nil.
func (id *identity) refusedBy(address string, db database.ID) resp.Frame {
	return id.refusals[linkKey{address, masterLane, db}].reply
}

func (id *identity) sweep() {
	for key, r := range id.refusals {
		if age := id.loop.Now - r.at; age > linkIdle || age > refusalMemory && !key.lane.aside() {
			delete(id.refusals, key)
		}
	}
	maps.DeleteFunc(id.leases, func(_ linkKey, spare []*link) bool { return len(spare) == 0 })
	if id.clients == 0 && id.loop.Now-id.used > identityIdle {
		id.close()
	}
}

func (id *identity) close() {
	delete(id.loop.identities, id.login)
	for k := range id.loop.links {
		if k.identity == id {
			k.Close()
		}
	}
}

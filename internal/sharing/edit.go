package sharing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"shoal/internal/engine/acl"
	"shoal/internal/topology"
)

// Change is a command's change to the users.
type Change struct {
	// Edit makes it on a draft. It may be called again, if another change comes first.
	Edit func(draft *acl.Users) error
	// Everywhere refuses a change that some node in reach would not take. Without it,
	// a change that the cluster cannot keep holds on this node alone.
	Everywhere bool
	// FromFile says that the users are now those of the node's ACL file, and DefinesDefault that the default user is among them.
	FromFile, DefinesDefault bool

	// overrules makes this node's users those of every node.
	overrules bool
	// along commits with it.
	along []topology.Change
}

// plan is what a Change comes to on one topology.
type plan struct {
	topology *topology.Topology
	// shared is for the voters. It is nil if the change is for this node alone.
	shared *topology.EditUsers
	// own has the users that change on this node alone, and past what that adds to its past.
	own  topology.Definitions
	past topology.Past
	// edited has the users that the command changed, and merged what the pending edits came to.
	edited topology.Definitions
	merged merge
	// given, if set, is what the node's files now define.
	given topology.Definitions
}

// ChangeUsers returns once a change holds on every node in reach.
func (n *Node) ChangeUsers(ctx context.Context, change Change) error {
	if err := n.edit(ctx, change); err != nil {
		return err
	}
	n.spread(ctx)
	return nil
}

// ShareUsers makes this node's users those of every node, whatever they have.
func (n *Node) ShareUsers(ctx context.Context) error {
	return n.ChangeUsers(ctx, Change{Everywhere: true, overrules: true})
}

// edit stores a change, and the pending edits with it.
func (n *Node) edit(ctx context.Context, change Change) error {
	// The time runs while it waits its turn, so that a queue is answered at once when there is no majority.
	ctx, cancel := context.WithTimeout(ctx, 2*n.cluster.Patience())
	defer cancel()
	n.editing.Lock()
	defer n.editing.Unlock()
	for {
		n.cluster.CatchUp(ctx)
		p, err := n.users.plan(n.cluster, change)
		if err != nil {
			return err
		}
		changes := slices.Clone(change.along)
		if p.shared != nil {
			changes = append(changes, *p.shared)
		}
		if change.Everywhere && !change.overrules && p.shared != nil && len(p.edited) > 0 {
			err = n.check(ctx, p.topology, question{Users: digests(p.edited), Digests: p.shared.Digests})
		}
		if err == nil && len(changes) > 0 {
			err = n.commit(ctx, changes...)
		}
		switch {
		case errors.Is(err, topology.ErrStale) && ctx.Err() == nil:
			continue
		case err != nil:
			return err
		}
		n.users.conclude(n.cluster, p)
		if len(p.own) == 0 {
			n.wake.Send()
		} else if err := n.file.flush(); err != nil {
			return fmt.Errorf("the change is in force on this node, but a restart would undo it: %w", err)
		}
		return nil
	}
}

func (u *users) plan(cluster Cluster, change Change) (p plan, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.follow(cluster.Self())
	p.topology, p.merged = u.seen, u.mergePending()
	if p.edited, err = u.try(change); err != nil {
		return p, err
	}
	next := u.inForce.With(p.edited)
	changed := u.Stored.Changes(next)
	past := slices.Concat(p.merged.taken, withdrawals(u.Stored, changed))
	if change.FromFile {
		p.given = next
		if !change.DefinesDefault {
			p.given = next.With(topology.Definitions{acl.DefaultName: u.Given[acl.DefaultName]})
		}
		for _, name := range slices.Sorted(maps.Keys(p.edited)) {
			past = append(past, fileEdit{name, u.Given[name], next[name]}.digest())
		}
	}
	shared, obstacle := u.seen.Shared.Users, u.obstacle()
	switch {
	case obstacle != nil && change.Everywhere:
		return p, obstacle
	case obstacle != nil, shared == nil && len(u.seen.Nodes) == 1:
		// A node on its own may yet join a cluster, in either direction, and must not impose its users there.
		p.own, p.past = changed, past
		if obstacle != nil && len(changed) > 0 {
			u.log.Warn("A change to users holds on this node alone", "users", names(changed), "cause", obstacle)
		}
	case shared == nil:
		p.shared = &topology.EditUsers{Changed: next, Past: u.Past.With(past), Digests: digests(u.Stored), Overrules: change.overrules}
	case change.overrules:
		past = slices.Concat(u.Past, past, withdrawals(shared.Defined, shared.Defined.Changes(next)))
		p.shared = &topology.EditUsers{Revision: shared.Revision, Changed: shared.Defined.Changes(next), Past: past, Overrules: true}
	default:
		err = u.divide(&p, changed, past, change.Everywhere)
	}
	return p, err
}

// try returns the users that a command changes.
func (u *users) try(change Change) (topology.Definitions, error) {
	if change.Edit == nil {
		return topology.Definitions{}, nil
	}
	draft := u.register.Draft(u.withdrawn)
	before := topology.Definitions(draft.Definitions())
	if err := change.Edit(draft); err != nil {
		return nil, err
	}
	edited := before.Changes(draft.Definitions())
	if change.FromFile {
		return edited, u.refuseStale(before, edited)
	}
	return edited, nil
}

// refuseStale keeps an ACL file that has not heard of a rotation from undoing it.
func (u *users) refuseStale(before, edited topology.Definitions) error {
	const remedy = "bring the file up to date, or use ACL SETUSER if that is meant"
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		held, loaded := acl.Split(before[name]), acl.Split(edited[name])
		switch {
		case slices.ContainsFunc(loaded.Hashes, func(hash string) bool { return !slices.Contains(held.Hashes, hash) && u.withdrawn(name, hash) }):
			return fmt.Errorf("the file would give user '%.128s' back a password that was withdrawn; %s", name, remedy)
		case loaded.NoPassword && len(held.Hashes) > 0 && acl.Split(u.Given[name]).NoPassword:
			return fmt.Errorf("the file would take away the password that user '%.128s' was given after it was written; %s", name, remedy)
		}
	}
	return nil
}

// obstacle says why the cluster cannot keep users, if so.
func (u *users) obstacle() error {
	if u.seen.Shared.Users != nil || len(u.seen.Nodes) == 1 {
		return nil
	}
	if !u.Stored.Fits() {
		return topology.ErrUsersTooLarge
	}
	return u.seen.CheckLevel(topology.EditUsers{})
}

// divide leaves to this node the users in which it differs from the cluster: a change that was
// worked out from its own definition could lock out the clients of the others.
func (u *users) divide(p *plan, changed topology.Definitions, past topology.Past, everywhere bool) error {
	shared := u.seen.Shared.Users
	p.own, p.shared = topology.Definitions{}, &topology.EditUsers{Revision: shared.Revision, Changed: topology.Definitions{}, Past: past}
	for name, rules := range changed {
		if _, own := u.Own[name]; own {
			p.own[name] = rules
		} else {
			p.shared.Changed[name] = rules
		}
	}
	if len(p.own) == 0 {
		return nil
	}
	if everywhere {
		return errDisputed(p.own)
	}
	u.log.Warn("A change to users holds on this node alone, since the nodes differ in them; settle that with shoal cluster share-users", "users", names(p.own))
	if p.past = past; len(p.shared.Changed) == 0 {
		p.shared = nil
	}
	return nil
}

func errDisputed(users topology.Definitions) error {
	return fmt.Errorf("the nodes differ in user %s; settle that first, with shoal cluster share-users", names(users))
}

// conclude follows the commit of a plan.
func (u *users) conclude(cluster Cluster, p plan) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.settlePending(p.merged)
	if p.given != nil {
		u.Given = p.given
	}
	u.Stored, u.Past = u.Stored.With(p.own), u.Past.With(p.past)
	if u.Follows != (source{}) && len(p.own) > 0 {
		own := topology.Definitions{}
		maps.Copy(own, u.Own)
		maps.Copy(own, p.own)
		u.Own = own
	}
	if u.follow(cluster.Self()); u.seen.Shared.Users != nil {
		u.adopt(u.seen)
	}
	u.enforce()
}

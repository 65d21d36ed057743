package sharing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"shoal/internal/config"
	"shoal/internal/topology"
)

const (
	// pipe names the connections of the bus that carry a question and its answer.
	pipe = "shared-1"
	// maxAsked bounds the nodes that one change asks at a time.
	maxAsked = 256
)

// question is what one node asks another. Its answer is a JSON string: empty, or the reason for a no.
type question struct {
	// Settings and Users ask whether the node would take those values, and a change to those users.
	// Digests is set if that change would be the cluster's first.
	Settings map[string]string    `json:"settings,omitempty"`
	Users    topology.Definitions `json:"users,omitempty"`
	Digests  topology.Definitions `json:"digests,omitempty"`
	// Adopt asks it to answer once it has put that revision in force.
	Adopt uint64 `json:"adopt,omitempty"`
	// Newcomer has the digest of the users of a node that has just joined. Unless the node
	// that is asked has the same, it makes its own the cluster's.
	Newcomer string `json:"newcomer,omitempty"`
}

var errOutOfReach = errors.New("it does not answer")

func (n *Node) ask(ctx context.Context, node topology.NodeID, q question) error {
	encoded, err := json.Marshal(q)
	if err != nil {
		return err
	}
	var refusal string
	if json.Unmarshal(n.cluster.Ask(ctx, node, pipe, encoded), &refusal) != nil {
		return errOutOfReach
	}
	if refusal != "" {
		return errors.New(refusal)
	}
	return nil
}

// askAll returns an answer for each of the topology's nodes. It waits for none that the voters give up on.
func (n *Node) askAll(ctx context.Context, t *topology.Topology, q question) []error {
	ctx, cancel := context.WithTimeout(ctx, n.cluster.Patience())
	defer cancel()
	self, _ := n.cluster.Self()
	answers := make([]error, len(t.Nodes))
	var asking errgroup.Group
	asking.SetLimit(maxAsked)
	for i := range t.Nodes {
		if id := t.Nodes[i].ID; id != self {
			asking.Go(func() error {
				ctx, stop := context.WithCancel(ctx)
				var watching errgroup.Group
				watching.Go(func() error { defer stop(); return n.await(ctx, lost(id)) })
				answers[i] = n.ask(ctx, id, q)
				stop()
				return watching.Wait()
			})
		}
	}
	_ = asking.Wait() // The answers say what failed.
	return answers
}

func lost(id topology.NodeID) func(*topology.Topology) bool {
	return func(t *topology.Topology) bool { return t.Node(id) == nil || t.Node(id).Failed }
}

func (n *Node) await(ctx context.Context, condition func(*topology.Topology) bool) error {
	for {
		moved := n.moved.Next()
		if _, t := n.cluster.Self(); condition(t) {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// check returns the refusal of any node in reach.
func (n *Node) check(ctx context.Context, t *topology.Topology, q question) error {
	for i, err := range n.askAll(ctx, t, q) {
		if err != nil && !errors.Is(err, errOutOfReach) {
			return fmt.Errorf("Nothing was changed, since %s refuses: %w", t.Nodes[i].Address(), err)
		}
	}
	return nil
}

// spread waits until the nodes in reach have put the latest users and settings in force, and records the others.
func (n *Node) spread(ctx context.Context) {
	t := n.follow()
	mark := topology.MarkBehind{Revision: t.Shared.Revision, Behind: true}
	if mark.Revision == 0 {
		return
	}
	for i, err := range n.askAll(ctx, t, question{Adopt: mark.Revision}) {
		if id := t.Nodes[i].ID; err != nil && !slices.Contains(t.Shared.Behind, id) {
			mark.Nodes = append(mark.Nodes, id)
			n.log.Warn("A node has yet to adopt the cluster's users and settings", "node", id, "address", t.Nodes[i].Address(), "cause", err)
		}
	}
	if len(mark.Nodes) > 0 {
		_ = n.cluster.Propose(ctx, mark) // It is only a report, and the change stands without it.
	}
}

// askForUsers gets a newcomer the users of a cluster that keeps none yet.
func (n *Node) askForUsers(ctx context.Context) error {
	u := &n.users
	u.mu.Lock()
	t, isNew := u.seen, u.Arrival == empty && len(u.seen.Nodes) > 1
	var q question
	if isNew {
		q.Newcomer = digestOfAll(u.Stored, true)
	}
	u.mu.Unlock()
	if !isNew {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, n.cluster.Patience())
	defer cancel()
	self, _ := n.cluster.Self()
	var err error
	for i := range t.Shards {
		if shard := &t.Shards[i]; len(shard.Slots) > 0 && shard.Master != self {
			if err = errOutOfReach; !t.Node(shard.Master).Failed {
				err = n.ask(ctx, shard.Master, q)
				break
			}
		}
	}
	if err == nil {
		err = n.cluster.Propose(ctx)
	}
	if err != nil {
		return fmt.Errorf("ask a master for the cluster's users: %w", err)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.follow(n.cluster.Self()); u.seen.Cluster == t.Cluster && len(u.seen.Nodes) > 1 {
		u.Arrival = ""
		u.enforce()
	}
	n.wake.Send()
	return nil
}

func (n *Node) answer(ctx context.Context, encoded json.RawMessage) json.RawMessage {
	var q question
	err := json.Unmarshal(encoded, &q)
	if err == nil {
		err = n.consider(ctx, q)
	}
	var refusal string
	if err != nil {
		refusal = err.Error()
	}
	answer, _ := json.Marshal(refusal) //nolint:errchkjson // a string always has a form
	return answer
}

func (n *Node) consider(ctx context.Context, q question) error {
	switch {
	case q.Adopt != 0:
		err := n.await(ctx, func(t *topology.Topology) bool { return t.Shared.Revision >= q.Adopt })
		if n.follow(); err == nil && !n.settings.loaded.Load() {
			return errors.New("it is loading its data")
		}
		return err
	case q.Newcomer != "":
		if !n.users.wouldGive(q.Newcomer) {
			return nil
		}
		n.log.Info("A node with other users has joined, so this node's become the cluster's")
		return n.ChangeUsers(ctx, Change{})
	case len(q.Users) > 0:
		return n.users.wouldTake(q)
	}
	var pairs []config.Pair
	for _, name := range slices.Sorted(maps.Keys(q.Settings)) {
		pairs = append(pairs, config.Pair{Name: name, Value: q.Settings[name]})
	}
	_, err := n.store.Try(pairs...)
	return err
}

// wouldGive reports whether a newcomer lacks users that only a first change would bring it.
func (u *users) wouldGive(theirs string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.seen.Shared.Users == nil && u.obstacle() == nil && digestOfAll(u.Stored, true) != theirs
}

// wouldTake refuses a change to users of which the node keeps its own.
func (u *users) wouldTake(q question) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	own := maps.Clone(u.Own)
	if u.seen.Shared.Users == nil && len(q.Digests) > 0 && u.Arrival != empty {
		own = u.differingFrom(q.Digests)
	}
	maps.DeleteFunc(own, func(name, _ string) bool { return q.Users[name] == "" })
	if len(own) > 0 {
		return errDisputed(own)
	}
	return nil
}

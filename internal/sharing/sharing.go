// Package sharing keeps a node's users and settings in step with those that its cluster
// keeps in the topology. It owns the rules for whose word counts (the cluster's, the node's
// own, or that of a file that has changed), and the node's record of them. It imports engine
// for its errors, and acl, config and topology.
//
// A cluster keeps no users until the first change to them, so that an upgrade commits no
// feature level. That change makes the users of one node the cluster's. Each other member
// then keeps, as its own, the users in which it differed, until they agree or an operator overrules it.
package sharing

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/acl"
	"shoal/internal/topology"
)

const (
	// retryPace is the time between attempts at what has failed in the background.
	retryPace = 200 * time.Millisecond
	// firstContact is how long a starting node waits to hear of passwords that were rotated while it was down.
	firstContact = 500 * time.Millisecond
)

// Cluster is a node's membership of a cluster.
type Cluster interface {
	Self() (topology.NodeID, *topology.Topology)
	Changes() <-chan struct{}
	// CatchUp waits briefly for what has been committed.
	CatchUp(ctx context.Context)
	// Propose returns once this node has applied the changes. With none, it has then caught up.
	Propose(ctx context.Context, changes ...topology.Change) error
	// Patience is how long a change may take.
	Patience() time.Duration
	Ask(ctx context.Context, node topology.NodeID, pipe string, question json.RawMessage) json.RawMessage
	Answer(pipe string, patience time.Duration, answer func(context.Context, json.RawMessage) json.RawMessage)
}

// Clients are the connections that act as the users.
type Clients interface {
	// CloseBarred closes those that a change to some users has barred, and CloseAll all of those users'.
	CloseBarred(names []string)
	CloseAll(names []string)
}

// Node is one node's part in its cluster's users and settings. It is safe for concurrent use.
type Node struct {
	store   *config.Store
	log     *slog.Logger
	file    *recordFile
	cluster Cluster
	changes <-chan struct{}
	// wake makes Run look again, and moved tells of each topology that it has seen.
	wake  broadcast.Wakeup
	moved broadcast.Signal

	// editing lets one change of users at a time wait for the voters.
	editing  sync.Mutex
	users    users
	settings settings
}

// Open reads the node's record, and puts in force the cluster's settings that it last ran
// with. Call it before anything else reads them: appendonly says which files hold the data.
func Open(store *config.Store, logger *slog.Logger) (*Node, error) {
	s := store.Current()
	file, err := openRecord(s.Path(s.ClusterConfigFile)+recordSuffix, logger)
	if err != nil {
		return nil, err
	}
	n := &Node{store: store, log: logger, file: file, wake: broadcast.NewWakeup()}
	n.settings.start(store, logger, file)
	return n, nil
}

// Start takes over the users, which must be as the settings define them. No client may have been served yet.
func (n *Node) Start(ctx context.Context, cluster Cluster, register *acl.Users, clients Clients) {
	n.cluster, n.changes = cluster, cluster.Changes()
	n.users.start(n.store, n.log, n.file, register, clients, cluster)
	if _, t := cluster.Self(); len(t.Nodes) == 1 {
		n.users.current = true
	} else if n.users.guarded(t) {
		ctx, cancel := context.WithTimeout(ctx, firstContact)
		defer cancel()
		n.users.current = cluster.Propose(ctx) == nil // Without a majority, what the node has stored stands.
	}
	n.users.followLatest(cluster)
	cluster.Answer(pipe, cluster.Patience(), n.answer)
	_ = n.file.flush() // Run tries again.
}

// Loaded says that the data is loaded, so that the settings may follow the cluster's.
func (n *Node) Loaded() {
	n.settings.loaded.Store(true)
	n.follow()
	n.wake.Send()
}

// Run follows the topology until ctx ends.
func (n *Node) Run(ctx context.Context) {
	var errands sync.WaitGroup
	defer errands.Wait()
	// What waits for the voters or the disk runs aside, so that it holds up no change.
	due := broadcast.NewWakeup()
	errands.Go(func() { n.runErrands(ctx, due) })
	errands.Go(func() { n.catchUp(ctx) })
	for ctx.Err() == nil {
		n.follow()
		n.moved.Fire()
		due.Send()
		select {
		case <-n.changes:
		case <-n.wake:
		case <-ctx.Done():
		}
	}
	_ = n.file.flush() // It logs a failure.
}

// catchUp notes when the node has first had all that was committed while it was down.
func (n *Node) catchUp(ctx context.Context) {
	u := &n.users
	u.mu.Lock()
	current := u.current
	u.mu.Unlock()
	for !current && n.cluster.Propose(ctx) != nil {
		if pulse.Sleep(ctx, retryPace) != nil {
			return
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.follow(n.cluster.Self())
	u.current = true
}

func (n *Node) runErrands(ctx context.Context, due <-chan struct{}) {
	for reported := false; ctx.Err() == nil; {
		unsaved, err := n.file.flush(), n.proposeOwn(ctx)
		if err != nil && !reported && ctx.Err() == nil {
			n.log.Warn("Cannot bring this node's users and the cluster's in step yet; will try again", "error", err)
		}
		if reported = err != nil; reported || unsaved != nil {
			_ = pulse.Sleep(ctx, retryPace)
			continue
		}
		select {
		case <-due:
		case <-ctx.Done():
		}
	}
}

// follow puts the latest topology in force, and returns it.
func (n *Node) follow() *topology.Topology {
	t := n.users.followLatest(n.cluster)
	n.settings.followLatest(n.cluster)
	return t
}

// proposeOwn tells the cluster what only this node knows.
func (n *Node) proposeOwn(ctx context.Context) error {
	if n.users.hasPending() {
		if err := n.edit(ctx, Change{}); err != nil {
			return err
		}
	}
	if err := n.askForUsers(ctx); err != nil {
		return err
	}
	self, t := n.cluster.Self()
	if !slices.Contains(t.Shared.Behind, self) || !n.settings.loaded.Load() {
		return nil
	}
	return n.cluster.Propose(ctx, topology.MarkBehind{Nodes: []topology.NodeID{self}, Revision: n.follow().Shared.Revision})
}

// commit returns a topology.Refusal if the changes did not apply. After any other error they still may.
func (n *Node) commit(ctx context.Context, changes ...topology.Change) error {
	err := n.cluster.Propose(ctx, changes...)
	if _, refused := errors.AsType[topology.Refusal](err); err != nil && !refused {
		return engine.Error("CLUSTERDOWN The cluster's users and settings cannot be changed now: " + err.Error())
	}
	return err
}

// Report says how the node stands. Only an admin is told users' names, or anything that depends on their passwords.
func (n *Node) Report(admin bool) topology.SharedReport {
	t := n.follow()
	report := topology.SharedReport{Format: topology.SharedReportFormat, Revision: t.Shared.Revision, Behind: t.Shared.Behind}
	n.settings.report(&report, t)
	n.users.report(&report, admin)
	return report
}

// Package engine runs commands. Every request takes one path: look up, check the
// user, lock, admit, run the handler, append to the log (see attempt and enter).
//
// A handler sees only its Call, and knows nothing of sockets, locks or replicas.
// What outlives a request has an owner in a subpackage: clients, blocking, watch,
// cachelease, tracking, pubsub, eviction, acl and admission.
package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"shoal/internal/base/memory"
	"shoal/internal/config"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/blocking"
	"shoal/internal/engine/cachelease"
	"shoal/internal/engine/crossshard"
	"shoal/internal/engine/eviction"
	"shoal/internal/engine/pubsub"
	"shoal/internal/engine/tracking"
	"shoal/internal/engine/watch"
	"shoal/internal/replication/replog"
	"shoal/slots"
	"shoal/storage"
)

// Parts are what commands run on.
type Parts struct {
	Settings *config.Store
	Keyspace *storage.Keyspace
	Log      *replog.Log
	Gate     *replog.Gate
	Control  *admission.Control
}

// Engine is what all the workers of one node share.
type Engine struct {
	Parts
	// Port is the node's own.
	*Port
	Memory *memory.Governor
	Limit  *eviction.Limit
	// Levels is set in a cluster, before any client is served.
	Levels Levels
	// FollowOwner is set with it. It puts what is logged next for a slot that is being
	// imported after all that its owner has logged so far.
	FollowOwner func(context.Context, slots.Slot) error
	// Across is set by Span.
	Across        *crossshard.Service
	spareBranches sync.Pool
	scratch       scratch
	// Refusals is the ACL LOG of all ports.
	Refusals acl.Log

	// These hear of each change to a key.
	Watches     watch.Table
	CacheLeases cachelease.Table
	Tracking    tracking.Table
	blocked     blocking.Queues[*Task]
	// settled is each slot's last status other than Held, for stateChanged.
	settled [slots.Count]admission.Status

	// anyOrder is held by the one script that may keep its slots while it waits for any other. Everyone
	// else locks in ascending order, or lets go before a long wait (see storage.Tx.Lock).
	anyOrder sync.Mutex
	// abandonedWaits counts the goroutines that awaitLocks has left behind.
	abandonedWaits atomic.Int32
	busy           busy
	contended      contended

	localExpiries localExpiries

	changes atomic.Int64
	noSweep atomic.Bool
	// publisher stands for the node, in the events of expiry and eviction.
	publisher pubsub.Publisher
}

// New returns an engine that can run nothing until Install is called.
func New(parts Parts) *Engine {
	e := &Engine{Parts: parts, Memory: newGovernor(parts)}
	e.Port, e.Limit = e.newPort(acl.NewUsers()), eviction.New(e.Settings, e.Keyspace, e.Memory, e.Control)
	e.CacheLeases.Ended = e.offerLease
	e.Control.Observe(e.stateChanged)
	e.Control.Observe(e.forgetSlotLoads)
	e.Control.Observe(e.signalBlocked)
	return e
}

// Changes counts the changes to keys since the start. It lags by a batch at most.
func (e *Engine) Changes() int64 { return e.changes.Load() }

package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/memory"
	"shoal/internal/config"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/pubsub"
	"shoal/internal/observe/activity"
	"shoal/internal/observe/bigkeys"
	"shoal/internal/replication/replog"
	"shoal/storage"
)

// Engine is what all the workers of one node share.
type Engine struct {
	Parts
	Clients Clients
	Stats   Stats
	PubSub  *pubsub.Hub
	Users   *acl.Users
	Memory  *memory.Governor
	// Activity records what commands do, and BigKeys ranks what they have stored.
	Activity *activity.Activity
	BigKeys  *bigkeys.Finder
	// Refusals is the ACL LOG, and DescribeClient gives it a line of CLIENT LIST.
	Refusals       acl.Log
	DescribeClient func(c *Client, now time.Time) string

	// table has the commands by their declared names, as logs do, and offered by
	// the names that clients use.
	table, offered *Table
	changes        atomic.Int64
	waiting        waiting
	leases         leases
	spare          sync.Pool // of workers, for tasks
	noSweep        atomic.Bool
	busy           busy
	room           room
	monitors       monitors
	contended      contended
	// reach is held by the one command that may wait for slots in any order.
	reach sync.Mutex
	// host is set on an annex, and annex on a host that shares its users with one.
	host, annex *Engine
	// publisher stands for the sweeper.
	publisher pubsub.Publisher
}

// Parts are what commands run on.
type Parts struct {
	Settings *config.Store
	Keyspace *storage.Keyspace
	Log      *replog.Log
	Gate     *replog.Gate
	Control  *admission.Control
}

// Stats count from the start, or from the last Reset.
type Stats struct {
	Commands, Errors          atomic.Int64
	Hits, Misses, Expired     atomic.Int64
	Accepted, Rejected        atomic.Int64
	BytesIn, BytesOut         atomic.Int64
	InputCutoff, OutputCutoff atomic.Int64
	EvictedClients, Evicted   atomic.Int64
}

// Reset sets every count to zero.
func (s *Stats) Reset() {
	for _, count := range []*atomic.Int64{
		&s.Commands, &s.Errors, &s.Hits, &s.Misses, &s.Expired, &s.Accepted, &s.Rejected,
		&s.BytesIn, &s.BytesOut, &s.InputCutoff, &s.OutputCutoff, &s.EvictedClients, &s.Evicted,
	} {
		count.Store(0)
	}
}

// NewEngine returns an engine that can run nothing until Install is called.
func NewEngine(parts Parts) *Engine {
	e := newEngine(parts, newGovernor(parts))
	e.watchMemory()
	return e
}

func newEngine(parts Parts, governor *memory.Governor) *Engine {
	e := &Engine{Parts: parts, PubSub: pubsub.NewHub(parts.Gate), Users: acl.NewUsers(), DescribeClient: func(*Client, time.Time) string { return "" }}
	e.Activity, e.BigKeys = activity.New(), bigkeys.NewFinder(parts.Keyspace)
	e.Clients.users, e.Clients.settings = e.Users, parts.Settings
	e.Clients.byID = map[int64]*Client{}
	e.waiting.queues = map[string]*queue{}
	e.busy.holders = map[*Worker]hold{}
	e.Memory, e.Clients.memory = governor, governor
	e.spare.New = func() any { return e.NewWorker() }
	return e
}

// Install sets the commands, and adds those of transactions. Call it once, before any runs.
func (e *Engine) Install(specs []*Spec) {
	e.table = NewTable(append(transactionCommands(), specs...))
	e.offered, e.Users.Catalog = e.table, e.table.enumerate()
	for _, command := range e.Users.Catalog.Commands {
		e.Activity.Name(command.Name)
	}
}

// Table returns the commands as clients know them.
func (e *Engine) Table() *Table { return e.offered }

// Changes counts the changes to keys since the start. It lags by a batch at most.
func (e *Engine) Changes() int64 { return e.changes.Load() }

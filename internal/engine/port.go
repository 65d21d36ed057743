package engine

import (
	"net/netip"
	"sync"
	"sync/atomic"

	"shoal/internal/engine/acl"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/pubsub"
	"shoal/internal/observe/activity"
)

// Port is what the clients of one listening port share. A node has its own, and
// may have a Sentinel's too.
type Port struct {
	Clients  *clients.Registry
	Users    *acl.Users
	PubSub   *pubsub.Hub
	Activity *activity.Activity
	Stats    Stats

	engine   *Engine
	sentinel bool
	// table has the commands by their declared names, as logs do, and offered by
	// the names that clients use.
	table, offered *Table
	spare          sync.Pool // of workers, for tasks
}

// Stats count from the start, or from the last Reset.
type Stats struct {
	Commands, Errors          atomic.Int64
	Hits, Misses, Expired     atomic.Int64
	ExpiredFields             atomic.Int64
	Accepted, Rejected        atomic.Int64
	BytesIn, BytesOut         atomic.Int64
	InputCutoff, OutputCutoff atomic.Int64
	EvictedClients, Evicted   atomic.Int64
}

// Reset sets every count to zero.
func (s *Stats) Reset() {
	for _, count := range []*atomic.Int64{
		&s.Commands, &s.Errors, &s.Hits, &s.Misses, &s.Expired, &s.ExpiredFields, &s.Accepted, &s.Rejected,
		&s.BytesIn, &s.BytesOut, &s.InputCutoff, &s.OutputCutoff, &s.EvictedClients, &s.Evicted,
	} {
		count.Store(0)
	}
}

func (e *Engine) newPort(users *acl.Users) *Port {
	p := &Port{engine: e, Clients: clients.NewRegistry(users, e.Settings, e.Memory), Users: users, PubSub: pubsub.NewHub(e.Gate), Activity: activity.New()}
	p.spare.New = func() any { return p.NewWorker() }
	return p
}

// NewSentinelPort returns a port whose commands use no key, and are answered whatever
// the node's role or load. Its users may be the node's.
func (e *Engine) NewSentinelPort(users *acl.Users) *Port {
	p := e.newPort(users)
	p.sentinel = true
	return p
}

// Install sets the commands, and lets users' rules name them. On the node's own port it
// adds those of transactions. Call it once, before any command runs or user is defined.
func (p *Port) Install(specs []*Spec) {
	if !p.sentinel {
		specs = append(transactionCommands(), specs...)
	}
	p.table = NewTable(specs)
	p.offered = p.table
	p.table.enumerate(&p.Users.Catalog)
	for _, command := range p.Users.Catalog.Commands {
		p.Activity.Name(command.Name)
	}
}

// Table returns the commands as clients know them.
func (p *Port) Table() *Table { return p.offered }

// Connect registers a client. kill must not wait.
func (p *Port) Connect(remote, local netip.AddrPort, kill func()) *Session {
	c := new(Session)
	p.Clients.Add(&c.Client, remote, local, kill)
	return c
}

func (p *Port) spareWorker() *Worker {
	return p.spare.Get().(*Worker) //nolint:forcetypeassert // the pool holds only workers
}

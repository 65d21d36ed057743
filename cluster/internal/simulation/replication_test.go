package simulation

import (
	"fmt"
	"slices"

	"shoal/cluster/internal/shard"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// record is one entry of a log: a write of a value, an edit of a key, or with
// neither the start of a term.
type record struct {
	id    string // the replication id
	value int
	edit  *edit
	// serial is unique, so two logs that share a record share all before it.
	serial uint64
}

// replication models a process's log, its append-only file and PSYNC. The data is
// the list of records itself, and a position counts records.
type replication struct {
	records []record
	// base is the position before records[0].
	base     replog.Position
	fileHold *replog.Hold
	flushing bool

	historyID, previousID string // of a master
	feeds                 []*connection

	master   topology.NodeID // empty for none
	upstream *connection
	// loading is set from discarding the data until a full sync is complete.
	loading bool
	// needsFullSync stands for a backlog that has moved on.
	needsFullSync bool

	ranked     shard.Rank
	rankedAt   replog.Position
	rankedFrom topology.ShardID
}

// connection is a replication link. It delivers in order or not at all.
type connection struct {
	master, replica *process
	link            *shard.Link
	streaming       bool
}

func (p *process) logEnd() replog.Position { return p.base + replog.Position(len(p.records)) }

func (p *process) rank() shard.Rank {
	if len(p.records) == 0 {
		return shard.Rank{}
	}
	if id := p.view.Node(p.id).Shard; p.rankedAt != p.logEnd() || p.rankedFrom != id {
		mark := replog.Mark{ID: p.records[len(p.records)-1].id, Offset: int64(len(p.records))}
		p.ranked, p.rankedAt, p.rankedFrom = shard.RankOf(id, mark, true), p.logEnd(), id
	}
	return p.ranked
}

func (p *process) replaceData(records []record) {
	p.base, p.records = p.logEnd(), slices.Clip(records)
	p.file = p.records
	p.fileHold.Advance(p.logEnd())
}

func (p *process) appendRecord(r record) {
	p.serial++
	r.id, r.serial = p.historyID, p.serial
	p.records = append(p.records, r)
	p.flush()
	for _, c := range p.feeds {
		c.feed()
	}
}

// flush soon writes the file, after which a replica acknowledges.
func (p *process) flush() {
	if p.flushing {
		return
	}
	p.flushing = true
	p.after(p.latency(), func() {
		p.flushing = false
		if p.stalled[appends] {
			p.after(retryInterval, p.flush)
		} else if !p.loading {
			p.file = p.records
			p.fileHold.Advance(p.logEnd())
			p.passGate()
			p.acknowledge()
		}
	})
}

func (p *process) lead(term shard.Term) {
	p.previousID = ""
	if len(p.records) > 0 {
		p.previousID = p.records[len(p.records)-1].id
	}
	p.historyID = term.ReplicationID(fmt.Sprintf("%040x", p.rand.Uint64()))
	p.loading = false
	p.appendRecord(record{})
	p.acks.Open(term)
}

func (p *process) halt() {
	p.acks.Close()
	p.master = ""
	p.hangUp()
	for _, c := range p.feeds {
		c.toReplica(c.replica.hangUp)
	}
	p.feeds = nil
}

func (p *process) follow(master topology.NodeID) {
	p.master = master
	p.after(0, p.connect)
}

// hangUp closes the link to the master, and connects again if it still has one.
func (p *process) hangUp() {
	c := p.upstream
	if c == nil {
		return
	}
	p.upstream = nil
	c.toMaster(func() {
		c.master.feeds = slices.DeleteFunc(c.master.feeds, func(other *connection) bool { return other == c })
		if c.link != nil {
			c.link.Close()
		}
	})
	p.after(retryInterval, p.connect)
}

func (p *process) connect() {
	if p.master == "" || p.upstream != nil {
		return
	}
	master := p.world.node(p.master)
	if master.process == nil || !p.talksWith(master) {
		p.after(retryInterval, p.connect)
		return
	}
	c := &connection{master: master.process, replica: p}
	p.upstream = c
	token, has := p.machine.Status().Token, p.records
	if p.needsFullSync {
		has = nil
	}
	c.toMaster(func() {
		switch {
		case !c.admit(token):
		case c.master.canResume(has):
			c.streaming = true
			c.feed()
		default:
			c.toReplica(c.fullSync)
		}
	})
}

func (p *process) canResume(has []record) bool {
	if len(has) == 0 || len(has) > len(p.records) {
		return false
	}
	id := has[len(has)-1].id
	return (id == p.historyID || id == p.previousID) && id == p.records[len(has)-1].id
}

func (c *connection) admit(token shard.Token) bool {
	if c.link != nil {
		c.link.Close()
	}
	var err error
	if c.link, err = c.master.acks.Admit(token); err != nil || c.replica.upstream != c {
		c.toReplica(c.replica.hangUp)
		return false
	}
	if !slices.Contains(c.master.feeds, c) {
		c.master.feeds = append(c.master.feeds, c)
	}
	return true
}

func (c *connection) fullSync() {
	p := c.replica
	if p.machine.Discard() != nil {
		p.after(retryInterval, func() { c.toReplica(c.fullSync) })
		return
	}
	p.setAside()
	p.step()
	c.replaceData()
}

// replaceData discards the replica's data once its new incarnation is stored.
func (c *connection) replaceData() {
	p := c.replica
	if !p.machine.Status().Stored {
		p.after(p.pollInterval(), func() { c.toReplica(c.replaceData) })
		return
	}
	p.tally.fullSyncs++
	p.base, p.records, p.loading, p.needsFullSync = p.logEnd(), nil, true, false
	p.waiveIfGone()
	p.step()
	token := p.machine.Status().Token
	c.toMaster(func() {
		if c.admit(token) {
			c.streaming = true
			c.feed()
		}
	})
}

func (c *connection) feed() {
	if !c.streaming {
		return
	}
	records := c.master.records
	c.toReplica(func() {
		p := c.replica
		if p.loading {
			p.loading = false
			p.replaceData(records)
		} else if len(records) > len(p.records) {
			p.records = append(p.records, records[len(p.records):]...)
		}
		p.flush()
	})
}

func (p *process) acknowledge() {
	if c := p.upstream; c != nil && c.streaming {
		count := len(p.file)
		c.toMaster(func() {
			if c.link != nil {
				c.link.Acked(c.master.base + replog.Position(count))
				c.master.passGate()
			}
		})
	}
}

func (c *connection) toMaster(run func()) {
	w := c.master.world
	w.after(w.latency(), func() {
		switch {
		case !c.master.isAlive():
			c.toReplica(c.replica.hangUp)
		case c.replica.displaced:
		case !c.master.talksWith(c.replica.node):
			w.after(4*retryInterval, func() { c.toMaster(run) })
		default:
			c.master.after(0, run)
		}
	})
}

func (c *connection) toReplica(run func()) {
	p := c.replica
	p.after(p.latency(), func() {
		switch {
		case p.upstream != c:
		case !p.talksWith(c.master.node) || p.stalled[stream]:
			p.after(4*retryInterval, func() { c.toReplica(run) })
		default:
			run()
		}
	})
}

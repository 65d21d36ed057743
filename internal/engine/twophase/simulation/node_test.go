package simulation

import (
	"fmt"
	"iter"
	"slices"

	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/compact"
)

type keySet uint8

func (s keySet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for key := range len(keyNames) {
			if s&(1<<key) != 0 && !yield(key) {
				return
			}
		}
	}
}

// changes has a value for each key: the numbers of the requests that wrote it, a byte each.
// A write is logged as the whole value, so one that is stale or repeated loses others.
type changes [len(keyNames)]string

func (c changes) encode(keys keySet) []byte {
	var w compact.Writer
	for key := range keys.all() {
		w.Count(key)
		w.Text(c[key])
	}
	return w
}

// entry is one transaction of a log.
type entry struct{ record, effects []byte }

type snapshot struct {
	data     changes
	records  [][]byte
	position int
}

// gated is what waits for the gate to pass a position. A message waits for the lease too.
type gated struct {
	position   int
	needsLease bool
	run        func()
}

type node struct {
	*world
	name       string
	shard      int
	up, inSync bool
	// The faults: it hears no topology, takes no log, cannot renew its lease, or may not write.
	blind, stalled, unleased, paused bool
	needsFullSync                    bool
	view                             view

	// The disk has base, and the log after it. The log before it is kept to compare histories.
	base    snapshot
	log     []*entry
	data    changes
	ledger  twophase.Ledger
	machine twophase.Machine
	// follows is the epoch whose master's log this one is a start of.
	follows uint64

	// epoch is the one in which it takes itself for the master, or 0. The rest is a master's.
	epoch uint64
	// holds has how much of the log each replica that the gate waits for has.
	holds    map[*node]int
	released int
	written  [len(keyNames)]int
	gated    []gated
	held     keySet
	locks    [len(keyNames)]*branch
	attempts []*attempt
}

func (w *world) newNode(shard, index int) *node {
	n := &node{world: w, name: fmt.Sprint(shardID(shard), index+1), shard: shard, up: true, holds: map[*node]int{}}
	n.machine = twophase.Machine{Ledger: &n.ledger, Host: n, Patience: w.patience}
	return n
}

func (n *node) isCurrent() bool {
	shard := n.committed.shards[n.shard]
	return shard.master == n && shard.epoch == n.epoch
}

func (n *node) leased() bool { return n.isCurrent() && !n.unleased }

// lead tells the machine of a change of role or of a pause.
func (n *node) lead() {
	if n.epoch != 0 && !n.paused {
		n.machine.Lead(shardID(n.shard), n.epoch)
		return
	}
	n.machine.Lead("", 0)
	clear(n.locks[:])
}

// resign leaves the clients that wait for the gate without an answer.
func (n *node) resign() {
	n.epoch, n.gated, n.attempts, n.follows = 0, nil, nil, 0
	clear(n.holds)
	n.lead()
}

func (n *node) hear() {
	if n.up && !n.blind {
		n.learn()
	}
}

func (n *node) learn() {
	if n.view = n.committed; n.epoch != 0 && !n.isCurrent() {
		n.resign()
	}
	n.lead()
}

func (n *node) tick() {
	n.after(n.patience/4, n.tick)
	if n.hear(); n.epoch != 0 {
		n.machine.Tick(n.now)
		n.flush()
	}
}

// crash costs a master some of what has not passed the gate.
func (n *node) crash() {
	n.note("%s crashes", n.name)
	if kept := max(n.released, n.base.position); n.epoch != 0 {
		n.log = slices.Clip(n.log[:kept+n.rand.IntN(len(n.log)-kept+1)])
	}
	n.up = false
	n.resign()
}

func (n *node) start() {
	if !n.up && n.committed.shards[n.shard].master != nil {
		n.note("%s starts", n.name)
		n.up = true
		n.load()
	}
}

func (n *node) cut() snapshot {
	s := snapshot{data: n.data, position: len(n.log)}
	if !n.flaw.snapshotWithoutLedger {
		for _, record := range n.ledger.Records() {
			s.records = append(s.records, record.Append(nil))
		}
	}
	return s
}

func (n *node) load() {
	var records []twophase.Record
	for _, text := range n.base.records {
		records = append(records, n.parse(text))
	}
	n.tally.loadedRecords += len(records)
	n.data = n.base.data
	n.ledger.Load(records)
	n.replay(n.log[n.base.position:])
}

func (n *node) parse(text []byte) twophase.Record {
	record, err := twophase.ParseRecord(text)
	if err != nil {
		n.fail("%s cannot read %q: %v", n.name, text, err)
	}
	return record
}

func (n *node) replay(entries []*entry) {
	for _, e := range entries {
		if n.apply(e.effects); e.record != nil {
			n.ledger.Apply(n.parse(e.record))
		}
	}
}

func (n *node) apply(effects []byte) {
	for in := (compact.Reader{Rest: effects}); len(in.Rest) > 0; {
		key := in.Below(len(keyNames))
		n.data[key], n.written[key] = in.Text(), len(n.log)
	}
}

func (n *node) append(record, effects []byte) {
	n.log = append(n.log, &entry{record, effects})
	n.apply(effects)
	n.flush()
}

// flush hands the log to the replicas that lack some, and to the disk.
func (n *node) flush() {
	epoch, log := n.epoch, slices.Clip(n.log)
	for _, replica := range n.nodes {
		if has, inSet := n.holds[replica]; replica.shard == n.shard && replica != n && (!inSet || has < len(log)) {
			n.after(n.latency(), func() { replica.follow(n, epoch, log) })
		}
	}
	if n.released < len(log) || len(n.gated) > 0 {
		n.after(n.latency(), n.passGate)
	}
}

func (n *node) follow(master *node, epoch uint64, log []*entry) {
	if !n.up || n.stalled || n.view.shards[n.shard].epoch != epoch || master.epoch != epoch {
		return
	}
	diverged := n.follows != epoch && (len(n.log) > len(log) || !slices.Equal(n.log, log[:len(n.log)]))
	if n.follows = epoch; diverged || n.needsFullSync {
		n.note("%s syncs in full", n.name)
		n.tally.fullSyncs++
		n.base, n.log, n.needsFullSync = master.cut(), slices.Clip(master.log), false
		n.load()
	} else if had := len(n.log); had < len(log) {
		n.log = log
		n.replay(log[had:])
	}
	has := len(n.log)
	n.after(n.latency(), func() {
		before, inSet := master.holds[n]
		if master.epoch == epoch && (inSet || master.isCurrent() && has >= master.released) {
			master.holds[n], n.inSync = max(before, has), n.inSync || !inSet
			master.passGate()
		}
	})
}

// evict takes a replica out of the in-sync set.
func (n *node) evict() {
	if master := n.committed.shards[n.shard].master; master != nil && master != n && master.isCurrent() {
		n.note("%s leaves the in-sync set", n.name)
		delete(master.holds, n)
		n.inSync = false
	}
}

func (n *node) atGate(g gated) {
	n.gated = append(n.gated, g)
	n.after(n.latency(), n.passGate)
}

func (n *node) passGate() {
	if n.epoch == 0 {
		return
	}
	n.released = len(n.log)
	for _, has := range n.holds {
		n.released = min(n.released, has)
	}
	waiting := n.gated
	n.gated = nil
	for _, g := range waiting {
		switch {
		case g.position > n.released, g.needsLease && !n.leased():
			n.gated = append(n.gated, g)
		case !g.needsLease || !n.paused:
			g.run()
		}
	}
}

// Log is part of twophase.Host, as are Send, Epoch and LeftEmpty.
func (n *node) Log(r *twophase.Record, share *twophase.Share, _ logmark.Time) {
	var record, effects []byte
	if r.Kind != twophase.NoRecord {
		record = r.Append(nil)
	}
	if share != nil {
		effects = share.Effects
	}
	n.note("%s logs %s of %s, with the effects %v", n.name, recordNames[r.Kind], r.ID, effects)
	n.append(record, effects)
}

var (
	recordNames = map[twophase.RecordKind]string{
		twophase.NoRecord: "no record", twophase.Prepared: "prepared", twophase.Resolved: "resolved",
		twophase.Committed: "committed", twophase.Forgotten: "forgotten",
	}
	messageNames = map[twophase.MessageKind]string{
		twophase.VoteYes: "vote", twophase.VoteRead: "vote", twophase.VoteNo: "no", twophase.Commit: "commit",
		twophase.Abort: "abort", twophase.Done: "done", twophase.Inquiry: "inquiry",
	}
)

func (n *node) Send(to topology.ShardID, m twophase.Message, isGated bool) {
	kind := messageNames[m.Kind]
	send := func() { n.send(shardOf(to), kind, m.ID, true, func(peer *node) { peer.receive(m) }) }
	if m.Kind == twophase.Inquiry {
		n.tally.inquiries++
	}
	if !isGated {
		send()
		return
	}
	waived := kind == "vote" && n.flaw.voteWithoutLease || m.ID.Home == shardID(n.shard) && n.outcomesNeedNoLease
	n.atGate(gated{len(n.log), !waived, send})
}

func (n *node) Epoch(id topology.ShardID) (uint64, bool) {
	shard := n.view.shards[shardOf(id)]
	return shard.epoch, shard.master != nil
}

func (n *node) LeftEmpty(id topology.ShardID) bool { return n.view.shards[shardOf(id)].master == nil }

func (n *node) receive(m twophase.Message) {
	if n.machine.Receive(m); m.Kind == twophase.Abort {
		n.giveUp(n.branchOf(m.ID))
	}
	for _, a := range slices.Clone(n.attempts) {
		if a.id == m.ID {
			a.proceed()
		}
	}
}

package simulation

import (
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/engine/twophase"
	"shoal/internal/topology"
)

// What a client knows of its request.
const (
	unanswered = "waits"
	answered   = "OK"
	refused    = "refused"
)

// request reads some keys, and adds its number to the values of some of those.
type request struct {
	number       byte
	keys, writes keySet
	// stepwise is as a script runs: all is read, and then the home works out what to write.
	stepwise bool
	outcome  string
	saw      changes
	// began and ended are serials of the world.
	began, ended uint64
}

func (r *request) effects(saw changes, keys keySet) []byte {
	for key := range keys.all() {
		saw[key] += string([]byte{r.number})
	}
	return saw.encode(keys & r.writes)
}

// submit sends a request to a node, which runs it by itself if it has just one key.
func (n *node) submit(r *request) {
	n.requests = append(n.requests, r)
	r.number, r.outcome, r.began = byte(len(n.requests)), unanswered, n.next()
	n.note("%s gets request %d, on the keys %06b, to write %06b", n.name, r.number, r.keys, r.writes)
	if r.keys&(r.keys-1) == 0 {
		n.runAlone(r, n.now+n.timeout())
	} else {
		n.begin(r)
	}
}

// timeout bounds an attempt, a branch and a client's wait.
func (w *world) timeout() time.Duration { return 4 * w.patience }

func (n *node) answer(r *request, outcome string) {
	n.note("%s answers request %d: %s", n.name, r.number, outcome)
	r.outcome, r.ended = outcome, n.next()
}

func (n *node) answerAtGate(r *request, position int) {
	if n.flaw.ungatedReply {
		position = 0
	}
	n.atGate(gated{position: position, run: func() { n.answer(r, answered) }})
}

func (n *node) runAlone(r *request, deadline time.Duration) {
	switch {
	case n.epoch == 0, n.view.keysOf(n.shard)&r.keys == 0, n.now > deadline:
		n.answer(r, refused)
	case !n.mayUse(r.keys, r.writes):
		n.after(n.patience/100+time.Millisecond, func() { n.runAlone(r, deadline) })
	default:
		if r.saw = n.data; r.writes != 0 {
			n.append(nil, r.effects(r.saw, r.keys))
		}
		for key := range r.keys.all() {
			n.answerAtGate(r, n.written[key])
		}
	}
}

func (n *node) marks(keys keySet) (marked keySet) {
	for key := range keys.all() {
		if n.ledger.OnKey(0, []byte{keyNames[key]}) != nil {
			marked |= 1 << key
		}
	}
	return marked
}

// mayUse reports whether some keys are served here, and neither locked nor marked.
func (n *node) mayUse(keys, writes keySet) bool {
	if !n.machine.Leads() || !n.leased() || keys&^n.view.keysOf(n.shard) != 0 || keys&n.held != 0 {
		return false
	}
	for key := range keys.all() {
		if n.locks[key] != nil {
			return false
		}
	}
	marked := n.marks(keys)
	return (marked&writes == 0 || n.flaw.writesPassMarks) && (marked&^writes == 0 || n.flaw.readsPassMarks)
}

// branch is an attempt's hold on some of a node's locks.
type branch struct{ id twophase.ID }

func (n *node) branchOf(id twophase.ID) *branch {
	for _, b := range n.locks {
		if b != nil && b.id == id {
			return b
		}
	}
	return nil
}

// lock gives an attempt its keys. Only its first step joins it: whether it may vote after
// it has lost its locks and got them again is left to the machine.
func (n *node) lock(id twophase.ID, keys, writes keySet, first bool) bool {
	if n.branchOf(id) != nil {
		return true
	}
	if !n.mayUse(keys, writes) || first && !n.machine.Join(id) {
		return false
	}
	b := &branch{id}
	for key := range keys.all() {
		n.locks[key] = b
	}
	n.after(n.timeout(), func() { n.giveUp(b) })
	return true
}

func (n *node) giveUp(b *branch) {
	for key, holder := range n.locks {
		if b != nil && holder == b {
			n.locks[key] = nil
			n.machine.Leave(b.id)
		}
	}
}

func (r *request) share(saw changes, keys keySet) *twophase.Share {
	if keys&r.writes == 0 {
		return nil
	}
	share := &twophase.Share{Effects: r.effects(saw, keys)}
	for key := range keys.all() {
		share.Keys = append(share.Keys, database.Key{Name: keyNames[key : key+1]})
	}
	return share
}

// work is what a home asks of a participant. Like the real one, it may be lost or late, but never comes twice.
type work struct {
	keys                 keySet
	first, prepare, last bool
	saw                  changes
}

func (n *node) work(a *attempt, m work) (result work, ok bool) {
	if !n.lock(a.id, m.keys, m.keys&a.writes, m.first) {
		return m, false
	}
	if m.first {
		m.saw = n.data
	}
	if m.prepare = m.prepare && (m.last || m.keys&a.writes != 0); m.prepare {
		n.machine.Prepare(n.now, a.id, a.share(m.saw, m.keys))
		n.giveUp(n.branchOf(a.id))
	}
	return m, true
}

// attempt is a request at its home, in the rounds of package crossshard. Unlike that, it
// is tried only once, and does not give up when it hears of a participant's failover.
type attempt struct {
	*request
	home  *node
	id    twophase.ID
	own   keySet
	parts []*part
}

type part struct {
	shard                  int
	keys                   keySet
	begun, awaited, voting bool
}

func (n *node) begin(r *request) {
	id, open := n.machine.Begin(n.next())
	a := &attempt{request: r, home: n, id: id, own: r.keys & n.view.keysOf(n.shard)}
	n.attempts = append(n.attempts, a)
	if !open || a.own != 0 && !n.lock(id, a.own, a.own&r.writes, true) {
		a.abort()
		return
	}
	r.saw = n.data
	for shard := range n.view.shards {
		if keys := r.keys & n.view.keysOf(shard); keys != 0 && shard != n.shard {
			a.parts = append(a.parts, &part{shard: shard, keys: keys})
		}
	}
	n.after(n.timeout(), a.abort)
	a.proceed()
}

func (a *attempt) isUnderWay() bool { return slices.Contains(a.home.attempts, a) }

func (a *attempt) close() {
	n := a.home
	n.attempts = slices.DeleteFunc(n.attempts, func(other *attempt) bool { return other == a })
	n.giveUp(n.branchOf(a.id))
}

func (a *attempt) abort() {
	if a.isUnderWay() {
		a.home.machine.Abort(a.id, a.others())
		a.close()
		a.home.answer(a.request, refused)
	}
}

func (a *attempt) others() (shards []topology.ShardID) {
	for _, p := range a.parts {
		shards = append(shards, shardID(p.shard))
	}
	return shards
}

// proceed begins the next round, or commits, if the last one is over.
func (a *attempt) proceed() {
	machine := &a.home.machine
	switch {
	case !a.isUnderWay():
	case !machine.IsOpen(a.id):
		a.abort()
	case slices.ContainsFunc(a.parts, func(p *part) bool { return p.awaited || p.voting && !machine.HasVoted(a.id, shardID(p.shard)) }):
	case slices.ContainsFunc(a.parts, func(p *part) bool { return !p.voting }):
		a.round()
	default:
		a.commit()
	}
}

func (a *attempt) round() {
	n, first := a.home, !a.parts[0].begun
	m := work{first: first, prepare: !first || !a.stepwise, last: !first || len(a.parts) == 1 || n.flaw.earlyReadVote, saw: a.saw}
	kind := map[bool]string{false: "steps", true: "prepare"}[m.prepare]
	for _, p := range a.parts {
		if p.voting {
			continue
		}
		m := m
		m.keys, p.begun, p.awaited = p.keys, true, true
		n.send(p.shard, kind+"-to-"+string(shardID(p.shard)), a.id, false, func(peer *node) {
			result, ok := peer.work(a, m)
			peer.send(n.shard, "results", a.id, false, func(home *node) {
				if home == n && a.isUnderWay() {
					a.take(p, result, ok)
				}
			})
		})
	}
}

func (a *attempt) take(p *part, result work, ok bool) {
	if !ok {
		a.abort()
		return
	}
	for key := range p.keys.all() {
		a.saw[key] = result.saw[key]
	}
	p.awaited, p.voting = false, result.prepare
	a.proceed()
}

func (a *attempt) commit() {
	n := a.home
	if !n.leased() || n.view.keysOf(n.shard) == 0 || a.own != 0 && !n.machine.Joined(a.id) ||
		!n.machine.Commit(n.now, a.id, a.others(), a.share(a.saw, a.own)) {
		a.abort()
		return
	}
	n.tally.commits++
	a.close()
	n.answerAtGate(a.request, len(n.log))
}

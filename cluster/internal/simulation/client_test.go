package simulation

import (
	"slices"
	"strconv"

	"shoal/cluster/internal/shard"
	"shoal/internal/replication/replog"
)

// promise is what a shard's clients have been told so far.
type promise struct {
	// told is the longest log that a reply has vouched for.
	told []record
	// waivers counts the promotions that may lose writes. After a forced one, the
	// old master may go on serving too, and nothing more is checked.
	waivers int
	void    bool
	// restored says that one of the shard's nodes has had an older directory put back.
	restored bool
	losses   []loss
}

// loss is the first acknowledged record that a recorded promotion lost: its index and
// its serial. version is that of the topology which records it.
type loss struct {
	version uint64
	first   int
	serial  uint64
}

func (p *promise) waive(forced bool) {
	p.told, p.void = nil, p.void || forced
	p.waivers++
}

func agree(a, b []record) bool {
	shorter := min(len(a), len(b))
	return shorter == 0 || a[shorter-1].serial == b[shorter-1].serial
}

// request is a client's command. Its outcome is "held" while the gate has it.
type request struct {
	outcome string
	reply   string
	ticket  replog.Ticket
	saw     []record
	waivers int
	onReply func() // may be nil
}

func (p *process) promise() *promise { return p.promises[p.view.Node(p.id).Shard] }

func (p *process) isChecked() bool { return !p.config.Async && !p.promise().void }

// refusal is what keeps the dispatcher from running a command now, or "".
func (p *process) refusal() string {
	own := p.view.ShardOf(p.id)
	switch {
	case p.service.State == shard.Down:
		return "CLUSTERDOWN"
	case p.service.State == shard.Holding:
		return "waits"
	case own.Master != p.id:
		return "MOVED"
	case p.service.Epoch != own.Epoch || p.clock() >= p.lease:
		return "waits"
	}
	return ""
}

// command writes a value or, given 0, reads the last one written.
func (p *process) command(value int) *request {
	r := &request{outcome: p.refusal()}
	switch {
	case r.outcome != "":
		return r
	case value != 0 && p.refusing:
		return &request{outcome: "NOREPLICAS"}
	case value != 0 && p.paused:
		return &request{outcome: "waits"}
	}
	p.checkOneOwner()
	if told := p.promise().told; p.isChecked() && !holdsAll(p.records, told) {
		p.fail("%s serves without an acknowledged write", p.id)
	}
	if value != 0 {
		p.appendRecord(record{value: value})
		r.reply = "OK"
	} else {
		r.reply = p.lastValue()
	}
	return p.hold(r)
}

// hold puts the reply of a command that has just run before the gate.
func (p *process) hold(r *request) *request {
	r.outcome, r.saw, r.waivers = "held", p.records, p.promise().waivers
	r.ticket = replog.Ticket{Era: p.gate.Era(), After: p.logEnd()}
	p.held = append(p.held, r)
	p.passGate()
	return r
}

func (p *process) lastValue() string {
	for _, r := range slices.Backward(p.records) {
		if r.value != 0 {
			return strconv.Itoa(r.value)
		}
	}
	return "nil"
}

func (p *process) passGate() {
	if len(p.held) == 0 {
		return
	}
	p.held = slices.DeleteFunc(p.held, func(r *request) bool {
		switch p.gate.Check(r.ticket) {
		case replog.Passed:
			p.reply(r)
		case replog.Abandoned:
			r.outcome = "closed"
			p.tally.abandoned++
		case replog.Held:
		}
		return r.outcome != "held"
	})
}

func (p *process) reply(r *request) {
	if r.outcome = r.reply; r.reply == "OK" {
		p.tally.writes++
	} else {
		p.tally.reads++
	}
	if r.onReply != nil {
		r.onReply()
	}
	promise := p.promise()
	if !p.isChecked() || r.waivers != promise.waivers {
		return
	}
	if !agree(r.saw, promise.told) {
		p.fail("%s acknowledges a write that is lost", p.id)
	}
	if len(r.saw) > len(promise.told) {
		promise.told = r.saw
	}
}

// checkOneOwner fails if this process and another would both serve a slot now.
func (p *process) checkOneOwner() {
	if !p.isChecked() || p.refusal() != "" {
		return
	}
	for _, n := range p.nodes {
		if other := n.process; other != nil && other != p && other.promise() == p.promise() && other.refusal() == "" {
			p.fail("%s and %s both serve", p.id, other.id)
		}
	}
}

// Package twophase is the protocol by which a transaction commits on several shards, or
// on none: two-phase commit over the shards' own logs. The rules that its comments
// cite are stated in docs/across-shards.md.
//
// A Machine is pure: the time, the log and the network are its parameters, so a
// simulation runs the code that a server does. What must outlive a master is in the Ledger.
package twophase

import (
	"cmp"
	"slices"
	"time"

	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
)

// MessageKind is what a message says.
type MessageKind uint8

// The kinds of message.
const (
	// VoteYes is from a participant that has prepared, and VoteRead from one that only read.
	VoteYes MessageKind = iota + 1
	VoteRead
	VoteNo
	// Commit and Abort are the home's outcome.
	Commit
	Abort
	// Done answers Commit, and Inquiry asks for the outcome.
	Done
	Inquiry
	// MessageKinds is above all of these.
	MessageKinds
)

// Message goes from one shard's master to another's. It may be lost, repeated or late.
type Message struct {
	Kind MessageKind
	ID   ID
	From topology.ShardID
	// Time, in a vote or a commit, is at or after that of its record in the sender's log. The Host sets it.
	Time logmark.Time
}

// Host is what a Machine works through. Its methods do not call the Machine.
type Host interface {
	// Log appends a record, in one transaction with effects if those are not nil.
	// The keys then get the effects before anyone else can see them. decided is the Time
	// of the Commit that brought them, or 0.
	Log(r *Record, effects *Share, decided logmark.Time)
	// Send sends a message to a shard's present master. A gated one leaves only under the
	// lease, once the gate has passed the whole log as it stands now (rule 1).
	Send(to topology.ShardID, m Message, gated bool)
	// Epoch returns a shard's epoch, as far as this node knows, and whether there is such a shard.
	Epoch(shard topology.ShardID) (uint64, bool)
	// LeftEmpty reports whether a shard has left the cluster after declaring that it kept no outcome (rule 7).
	LeftEmpty(shard topology.ShardID) bool
}

// Safeguard is one clause of the protocol. Tests switch each off, to show that they notice.
type Safeguard uint16

// The safeguards. Those of rule 3 are kept by whoever looks at the marks.
const (
	GatedVote Safeguard = 1 << iota
	GatedOutcome
	GatedDone
	// HeldLocks lets only a participant vote that has held its locks since its first step.
	HeldLocks
	// Fence keeps an attempt from committing once its home has said that it aborted.
	Fence
	// OwnEpoch keeps a home from answering for an epoch later than its own.
	OwnEpoch
	// AppliedOnce applies a commit only while the attempt is prepared.
	AppliedOnce
	// NoTimeout keeps a prepared participant waiting for as long as it takes.
	NoTimeout
)

// gatedInPatience is how many bytes are expected to pass the gate within a Machine's
// Patience. An inquiry that overtook the vote for a larger share would abort it every time.
const gatedInPatience = 8 << 20

// Machine is one master's part in attempts, as their home and as a participant.
type Machine struct {
	Ledger *Ledger
	Host   Host
	// Patience is how long a message may take before it is asked for, or sent again.
	Patience time.Duration
	// Off is for tests.
	Off Safeguard

	shard topology.ShardID // "" unless it leads
	epoch uint64
	// open has the votes for each attempt that may yet commit here.
	open map[ID]map[topology.ShardID]MessageKind
	// joined are the attempts for which this master has held its locks throughout.
	joined map[ID]bool
	// waiting has, for each outcome, the participants that have yet to say Done.
	waiting map[ID][]topology.ShardID
	// sent is when each attempt in the ledger last had a message.
	sent map[ID]time.Duration
	// resolved is used only without AppliedOnce.
	resolved map[ID]*InDoubt
}

func (m *Machine) keeps(s Safeguard) bool { return m.Off&s == 0 }

// Lead says which epoch of which shard this node may write to the log of, or with ""
// that it may not. A change ends every attempt that has not prepared or committed (rule 2).
func (m *Machine) Lead(shard topology.ShardID, epoch uint64) {
	if shard == m.shard && epoch == m.epoch {
		return
	}
	m.shard, m.epoch = shard, epoch
	m.open, m.joined = map[ID]map[topology.ShardID]MessageKind{}, map[ID]bool{}
	m.waiting, m.sent, m.resolved = map[ID][]topology.ShardID{}, map[ID]time.Duration{}, map[ID]*InDoubt{}
}

// Leads reports whether the last Lead named a shard. If not, the Machine does nothing.
func (m *Machine) Leads() bool { return m.shard != "" }

func (m *Machine) send(to topology.ShardID, kind MessageKind, id ID, gated bool) {
	m.Host.Send(to, Message{Kind: kind, ID: id, From: m.shard}, gated)
}

func (m *Machine) log(r Record, effects *Share, decided logmark.Time) {
	m.Ledger.Apply(r)
	m.Host.Log(&r, effects, decided)
}

// Begin opens an attempt, with a number that this epoch has not used.
func (m *Machine) Begin(seq uint64) (id ID, ok bool) {
	if id = (ID{m.shard, m.epoch, seq}); m.Leads() {
		m.open[id] = map[topology.ShardID]MessageKind{}
	}
	return id, m.Leads()
}

// IsOpen reports whether an attempt of this home may yet commit.
func (m *Machine) IsOpen(id ID) bool { return m.open[id] != nil }

// HasVoted reports whether a participant has voted for an open attempt.
func (m *Machine) HasVoted(id ID, shard topology.ShardID) bool { return m.open[id][shard] != 0 }

// Commit commits an open attempt for which all the other shards that it used have voted,
// with the home's own effects (rule 4). The client may be answered once the log has passed the gate.
func (m *Machine) Commit(now time.Duration, id ID, others []topology.ShardID, own *Share) bool {
	if !m.IsOpen(id) || slices.ContainsFunc(others, func(shard topology.ShardID) bool { return !m.HasVoted(id, shard) }) {
		return false
	}
	writers := slices.DeleteFunc(slices.Clone(others), func(shard topology.ShardID) bool { return m.open[id][shard] == VoteRead })
	delete(m.open, id)
	switch {
	case len(writers) > 0:
		m.log(Record{Kind: Committed, ID: id, Participants: writers}, own, 0)
		m.announce(now, id)
	case own != nil:
		m.log(Record{}, own, 0)
	}
	return true
}

// Abort ends an attempt of this node that has not committed, and tells the other shards
// that it used. That needs no gate: nobody else could have committed it.
func (m *Machine) Abort(id ID, others []topology.ShardID) {
	delete(m.open, id)
	for _, shard := range others {
		m.Host.Send(shard, Message{Kind: Abort, ID: id, From: id.Home}, false)
	}
}

// Join says that an attempt's first step here has come, and that its locks will be kept.
func (m *Machine) Join(id ID) bool {
	if m.Leads() {
		m.joined[id] = true
	}
	return m.Leads()
}

// Joined reports whether an attempt may yet prepare here.
func (m *Machine) Joined(id ID) bool { return m.joined[id] }

// Leave says that the locks of an attempt have been given up.
func (m *Machine) Leave(id ID) { delete(m.joined, id) }

// Prepare votes on an attempt, whose locks the caller still holds and then gives up.
// share is nil if it only read, and every other participant must then hold its locks (rules 2 and 3).
func (m *Machine) Prepare(now time.Duration, id ID, share *Share) {
	switch {
	case !m.Leads():
	case !m.joined[id] && m.keeps(HeldLocks):
		m.send(id.Home, VoteNo, id, false)
	case share == nil:
		m.send(id.Home, VoteRead, id, m.keeps(GatedVote))
	default:
		m.log(Record{Kind: Prepared, ID: id, Share: *share}, nil, 0)
		m.sent[id] = now + m.Patience*time.Duration(len(share.Effects)/gatedInPatience)
		m.send(id.Home, VoteYes, id, m.keeps(GatedVote))
	}
	m.Leave(id)
}

// Receive takes a message. For Commit the caller holds the slots of what the attempt has marked.
func (m *Machine) Receive(message Message) {
	if !m.Leads() {
		return
	}
	switch id := message.ID; message.Kind {
	case VoteYes, VoteRead:
		if m.IsOpen(id) {
			m.open[id][message.From] = message.Kind
		}
	case VoteNo:
		delete(m.open, id)
	case Inquiry:
		m.answer(id, message.From)
	case Commit:
		m.settle(id, true, message.Time)
		m.send(id.Home, Done, id, m.keeps(GatedDone))
	case Abort:
		m.Settle(id, false)
	case Done:
		m.dismiss(id, message.From)
	default:
	}
}

// answer tells a participant in doubt what the log says, and makes that final (rule 5).
func (m *Machine) answer(id ID, to topology.ShardID) {
	if id.Home != m.shard || id.Epoch > m.epoch && m.keeps(OwnEpoch) {
		return
	}
	if m.HasVoted(id, to) { // Only another shard is slow, and the outcome follows unasked.
		return
	}
	outcome := Abort
	if m.Ledger.Outcome(id) != nil {
		outcome = Commit
	} else if m.keeps(Fence) {
		delete(m.open, id)
	}
	m.send(to, outcome, id, m.keeps(GatedOutcome))
}

// Settle ends the doubt about an attempt (rule 6). An operator may call it in the home's place.
func (m *Machine) Settle(id ID, committed bool) { m.settle(id, committed, 0) }

func (m *Machine) settle(id ID, committed bool, decided logmark.Time) {
	m.Leave(id)
	attempt := m.Ledger.Get(id)
	if !m.keeps(AppliedOnce) && committed {
		attempt = cmp.Or(attempt, m.resolved[id])
		m.resolved[id] = attempt
	}
	if attempt == nil || !m.Leads() {
		return
	}
	delete(m.sent, id)
	if committed {
		m.log(Record{Kind: Resolved, ID: id}, &attempt.Share, decided)
	} else {
		m.log(Record{Kind: Resolved, ID: id}, nil, 0)
	}
}

func (m *Machine) awaited(id ID) []topology.ShardID {
	if shards, known := m.waiting[id]; known {
		return shards
	}
	return m.Ledger.Outcome(id)
}

func (m *Machine) announce(now time.Duration, id ID) {
	m.sent[id] = now
	for _, shard := range m.awaited(id) {
		if _, exists := m.Host.Epoch(shard); exists {
			m.send(shard, Commit, id, m.keeps(GatedOutcome))
		} else { // A master's topology is no older than its log, so the shard has been removed.
			m.dismiss(id, shard)
		}
	}
}

// dismiss forgets an outcome once no participant can ask for it any more (rule 6).
func (m *Machine) dismiss(id ID, done topology.ShardID) {
	if m.Ledger.Outcome(id) == nil {
		return
	}
	if m.waiting[id] = slices.DeleteFunc(slices.Clone(m.awaited(id)), func(shard topology.ShardID) bool { return shard == done }); len(m.waiting[id]) == 0 {
		delete(m.waiting, id)
		delete(m.sent, id)
		m.log(Record{Kind: Forgotten, ID: id}, nil, 0)
	}
}

// Tick repeats what may have been lost. What this master has inherited is due at once.
func (m *Machine) Tick(now time.Duration) {
	if !m.Leads() {
		return
	}
	due := func(id ID) bool {
		sent, known := m.sent[id]
		return !known || now-sent >= m.Patience
	}
	for _, attempt := range m.Ledger.InDoubt() {
		id := attempt.ID
		switch epoch, _ := m.Host.Epoch(id.Home); {
		// A home that had committed would have kept the outcome until this shard knew (rules 6 and 7).
		case m.Host.LeftEmpty(id.Home), due(id) && !m.keeps(NoTimeout):
			m.Settle(id, false)
		case due(id) || epoch > id.Epoch:
			m.sent[id] = now
			m.send(id.Home, Inquiry, id, false)
		}
	}
	for _, id := range m.Ledger.Outcomes() {
		if due(id) {
			m.announce(now, id)
		}
	}
}

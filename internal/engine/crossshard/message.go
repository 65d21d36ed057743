package crossshard

import (
	"math"

	"shoal/internal/base/database"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/compact"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// StepKind is what a step does.
type StepKind uint8

// The kinds of step. The arguments of all but the first are keys.
const (
	// Command runs its arguments, whose keys are in one slot.
	Command StepKind = iota
	// Watch adds keys to a watch.
	Watch
	// Check fails with ErrChanged unless a watch still holds.
	Check
	// Await starts a watch whose end wakes a blocked command.
	Await
	stepKinds
)

// Step is a part of a request that one shard runs.
type Step struct {
	Kind StepKind
	DB   database.ID
	Args [][]byte
	// Watch names the watch of a step that has one, among those of its home.
	Watch uint64
	// serial is that of the watch that a Check expects.
	serial uint64
	// RESP3 is the protocol of the reply. Muted raises no event but those of expiry. Asking is as after ASKING.
	RESP3, Muted, Asking bool
	// Events are raised on its first key, once it has run.
	Events []Event
	// Derived means that it stands for another command, which the home has checked the user's rules for.
	Derived bool
	// Packed means that its one argument is any number of writes in RESP, and that it fails if one does.
	Packed bool

	// Vital means that the attempt is undone if its reply is an error, which is then the request's.
	Vital bool

	// These are set once it has run.
	Reply resp.Frame
	Shard topology.ShardID
}

// Event is a keyspace notification, whose class is one of config.Events.
type Event struct {
	Class uint16
	Name  string
}

// Locks is what a branch waits for before its first step.
type Locks struct {
	// Slots are ascending, and no key of Keys may be marked. Whole stands for all of both.
	Slots []slots.Slot
	Keys  []database.Key
	Whole bool
}

// Client is what a branch needs to know of the one that sent the request.
type Client struct {
	User    string
	NoTouch bool
	// Tracker names, on each master, who caches what the request reads. It is 0 for nobody.
	Tracker     uint64
	CachingSaid bool
	// Replays and Term are as those of a connection.
	Replays bool
	Term    uint64
}

// FailureKind is why a step did not run.
type FailureKind uint8

// The kinds of failure. All but Asked end the branch.
const (
	// Busy means that a lock or a mark is in the way of a step.
	Busy FailureKind = iota + 1
	// NotNow means that the shard does not serve the keys now, or that a wait for locks took too long.
	NotNow
	// Asked means that the keys have gone to the shard that Text names.
	Asked
	// Changed means that a watched key has.
	Changed
	// Refused means that the request must be answered with Text.
	Refused
	failureKinds
)

// Failure is a step that did not run.
type Failure struct {
	Kind FailureKind
	Text string
}

func (f Failure) Error() string { return f.Text }

// The failures that need no more words.
var (
	ErrBusy    = Failure{Busy, "its keys stay in use"}
	ErrChanged = Failure{Changed, "a watched key has changed"}
)

// The kinds of message, after those of the protocol of commit.
const (
	// work carries steps to a participant, and results their replies.
	work = twophase.MessageKinds + iota
	results
	// wake says that the watch of an Await has ended, and unwatch ends one.
	wake
	unwatch
	// probe asks a silent participant whether it still has a branch, and gone says that it has none.
	probe
	gone
	messageKinds
)

// message is all that goes between nodes. For wake and unwatch, ID.Seq is the watch.
type message struct {
	twophase.Message

	// first begins a branch, with locks if waits is set. prepare asks for a vote after the
	// steps, which a branch that has only read gives only if last is set too.
	first, waits, prepare, last bool
	client                      Client
	locks                       Locks
	steps                       []*Step

	replies [][]byte
	failure Failure
	// voting says that a vote follows, and coverage is that of a branch that holds every slot.
	voting   bool
	coverage uint64
}

func (m *message) append(dst []byte) []byte {
	w := compact.Writer(dst)
	w.Count(int(m.Kind))
	m.ID.Write(&w)
	w.Text(string(m.From))
	switch m.Kind {
	case work:
		w.Flags(m.first, m.waits, m.prepare, m.last, m.client.NoTouch, m.locks.Whole, m.client.CachingSaid, m.client.Replays)
		w.Number(m.client.Tracker)
		if m.client.Replays {
			w.Number(m.client.Term)
		}
		w.Text(m.client.User)
		w.Count(len(m.locks.Slots))
		for _, slot := range m.locks.Slots {
			w.Count(int(slot))
		}
		twophase.WriteKeys(&w, m.locks.Keys)
		w.Count(len(m.steps))
		for _, s := range m.steps {
			w.Count(int(s.Kind))
			w.Count(int(s.DB))
			w.Number(s.Watch)
			w.Number(s.serial)
			w.Flags(s.RESP3, s.Muted, s.Asking, s.Derived, s.Packed)
			writeList(&w, s.Args)
			w.Count(len(s.Events))
			for _, e := range s.Events {
				w.Count(int(e.Class))
				w.Text(e.Name)
			}
		}
	case results:
		w.Flags(m.voting)
		w.Number(m.coverage)
		w.Count(int(m.failure.Kind))
		w.Text(m.failure.Text)
		writeList(&w, m.replies)
	case twophase.VoteYes, twophase.VoteRead, twophase.Commit:
		w.Number(uint64(m.Time))
	default:
	}
	return w
}

// parseMessage returns a message that keeps data.
func parseMessage(data []byte) (*message, error) {
	r, m := &compact.Reader{Rest: data}, new(message)
	m.Kind, m.ID, m.From = twophase.MessageKind(r.Below(int(messageKinds))), twophase.ReadID(r), topology.ShardID(r.Text())
	switch m.Kind {
	case work:
		r.Flags(&m.first, &m.waits, &m.prepare, &m.last, &m.client.NoTouch, &m.locks.Whole, &m.client.CachingSaid, &m.client.Replays)
		if m.client.Tracker = r.Number(); m.client.Replays {
			m.client.Term = r.Number()
		}
		m.client.User = r.Text()
		for range r.Count() {
			m.locks.Slots = append(m.locks.Slots, slots.Slot(r.Below(slots.Count)))
		}
		m.locks.Keys = twophase.ReadKeys(r)
		for range r.Count() {
			s := &Step{Kind: StepKind(r.Below(int(stepKinds))), DB: database.ID(r.Below(database.Max)), Watch: r.Number(), serial: r.Number()}
			r.Flags(&s.RESP3, &s.Muted, &s.Asking, &s.Derived, &s.Packed)
			if s.Args = readList(r); len(s.Args) == 0 {
				return nil, compact.ErrMalformed
			}
			for range r.Count() {
				s.Events = append(s.Events, Event{uint16(r.Below(math.MaxUint16)), r.Text()})
			}
			m.steps = append(m.steps, s)
		}
	case results:
		r.Flags(&m.voting)
		m.coverage, m.failure, m.replies = r.Number(), Failure{FailureKind(r.Below(int(failureKinds))), r.Text()}, readList(r)
	case twophase.VoteYes, twophase.VoteRead, twophase.Commit:
		m.Time = logmark.ReadTime(r)
	default:
	}
	return m, r.End()
}

func writeList(w *compact.Writer, list [][]byte) {
	w.Count(len(list))
	for _, b := range list {
		w.Bytes(b)
	}
}

func readList(r *compact.Reader) [][]byte {
	list := make([][]byte, r.Count())
	for i := range list {
		list[i] = r.Bytes()
	}
	return list
}

// Package feed is the one reader of a cluster's writes. It follows every shard, and
// yields a single series of events. Continuous backup, the standby and
// "shoal cluster changes" are its users, and docs/changes.md states its rules.
//
// Whoever applies the events in their order has the cluster's data. That order is each
// key's own, with a transaction as one event. It is not the order of time: shards that
// have nothing to do with each other do not wait for each other.
package feed

import (
	"errors"
	"io"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/topology"
)

// Event is a *Change, *Gap, *Copy, *Copied or *Progress. It is the caller's to keep.
type Event interface{ isEvent() }

func (*Change) isEvent()   {}
func (*Gap) isEvent()      {}
func (*Copy) isEvent()     {}
func (*Copied) isEvent()   {}
func (*Progress) isEvent() {}

// Change is one command, transaction or script, as its effects: expiry times are
// absolute, and a key that has expired or was evicted is a DEL.
type Change struct {
	// Time has microseconds. It is at most 10 ms before the write reached its node, and
	// not after the reply, by the clock that is furthest ahead. A key's times never
	// decrease, so the changes up to any time are a state that the cluster could have had.
	Time time.Time
	// Shard is the start of the id of the shard that logged it, or of a transaction's home.
	Shard string
	// Commands take effect together. There is one at least.
	Commands []Command
	// Partial means that the rest of its transaction is in a Copy or in other Changes.
	// No Progress that is Whole falls between the parts.
	Partial bool
}

// Kind says what a Command works on.
type Kind uint8

// The kinds.
const (
	// OnKeys is a write to its Keys. They share a slot, unless the source is a
	// Sentinel group or a lone node.
	OnKeys Kind = iota
	// FlushAll deletes the keys of its Slots in every database. It is FLUSHALL or CLUSTER FLUSHSLOT.
	FlushAll
	// FlushDB deletes the keys of its Slots in its DB.
	FlushDB
	// SwapDB exchanges the keys of its Slots between the two databases that Args names.
	SwapDB
	// OnCatalog is a SCRIPT or a FUNCTION command. Each shard has a catalog of its
	// own, so one that a client sends to every master comes once for each.
	OnCatalog
)

// Command is one effect of a Change. It is never MULTI, EXEC, SELECT, PING or PUBLISH.
type Command struct {
	Kind Kind
	DB   database.ID
	// Args starts with the name, in any letter case.
	Args [][]byte
	// Keys is set for OnKeys, and Slots for the flushes and SwapDB.
	Keys  [][]byte
	Slots topology.SlotSet
}

// Gap says that changes to some slots are missing. No more of theirs come until a Copy
// has replaced them, and no Progress is Whole meanwhile. The other slots go on.
type Gap struct {
	Slots topology.SlotSet
	// Reason is a sentence for the operator.
	Reason string
	// Forgotten means that the cluster itself may have lost keys, which the Copy then lacks
	// too: the shard does not know the log that was being read, or took the slots without them.
	Forgotten bool
}

// Copy replaces all that some slots hold, in every database. Several may be open at
// once, and they share no slot.
//
// Read Body on a goroutine of its own, and go on calling Next meanwhile, or the other
// shards' changes pile up on their masters. Those of these slots wait for Done.
type Copy struct {
	// Shard is as in a Change, and Node the address of its master.
	Shard, Node string
	Slots       topology.SlotSet
	// Time is that of the cut. Body has every change of the slots before it, and none after.
	Time time.Time
	// Keys counts those in Body.
	Keys int64
	// Body is an RDB file with the keys of those slots and no others, and with all the
	// shard's scripts and functions. It fails if the link breaks, or the shard is flushed.
	Body io.Reader
	// Done must be called once, from any goroutine, when nothing of Body is still being
	// applied. After an error the slots are copied again, perhaps in other groups.
	Done func(error)
}

// Copied follows a Copy whose Done got no error. A Cursor counts the copy from here on.
type Copied struct{ Copy *Copy }

// Progress says that every change up to Time has come. One comes about ten times a
// second, with or without writes, unless a shard is out of reach or waits for a Copy.
type Progress struct {
	Time time.Time
	// Whole means that the events so far leave no slot missing and no transaction in
	// part. Also, for any moment from Since to Time, those events give the data of that
	// moment if the Changes with a later time are left out. Since changes only after a
	// Progress that is not Whole, a Gap or a Partial Change.
	Whole bool
	Since time.Time
}

// The errors of Open and Next that trying again would not mend. All else is retried for ever.
var (
	// ErrOtherCluster is for a cursor that another cluster gave.
	ErrOtherCluster = errors.New("the cursor is from another cluster")
	// ErrRefused is for a login or a permission that is refused, and for a server or a
	// cluster that is too old to have a feed.
	ErrRefused = errors.New("the change feed is refused")
	// ErrMalformed is for a cursor or a stream that cannot be read.
	ErrMalformed = errors.New("it cannot be read")
)

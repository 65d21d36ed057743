package twophase

import (
	"slices"
	"testing"
	"time"

	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
)

// outbox is a Host that keeps only the kinds of its messages. Package simulation tests the protocol as a whole.
type outbox []MessageKind

func (*outbox) Log(*Record, *Share, logmark.Time)            {}
func (*outbox) LeftEmpty(topology.ShardID) bool              { return false }
func (*outbox) Epoch(topology.ShardID) (uint64, bool)        { return 1, true }
func (o *outbox) Send(_ topology.ShardID, m Message, _ bool) { *o = append(*o, m.Kind) }

func TestALargeShareIsGivenTimeToPassTheGate(t *testing.T) {
	var sent outbox
	m, id := Machine{Ledger: new(Ledger), Host: &sent, Patience: time.Second}, ID{"home", 1, 1}
	m.Lead("participant", 1)
	m.Join(id)
	m.Prepare(0, id, &Share{Effects: make([]byte, 16<<20)})
	if m.Tick(2 * time.Second); !slices.Equal(sent, outbox{VoteYes}) {
		t.Fatal("after 2 s it has sent", sent)
	}
	if m.Tick(3 * time.Second); !slices.Equal(sent, outbox{VoteYes, Inquiry}) {
		t.Fatal("after 3 s it has sent", sent)
	}
}

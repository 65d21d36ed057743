package shard

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// Other releases read these forms, from the bus and from disk.
func TestFormats(t *testing.T) {
	type sample struct {
		Messages      []Message
		Stored        Stored
		Token         string
		ReplicationID string
	}
	term := Term{"5a", 7}
	got, err := json.MarshalIndent(sample{
		Messages: []Message{
			{Kind: Heartbeat, Term: term, Incarnation: 2, Sent: time.Second, Lease: time.Second / 2},
			{Kind: Pong, Term: term, Leading: true, Ready: true, Data: Rank{true, 6, 100}},
		},
		Stored:        Stored{Incarnation: 2, Lineage: "f00d", Led: term, Lease: time.Second / 2},
		Token:         Token{term, topology.Member{ID: "b0", Incarnation: 2}}.String(),
		ReplicationID: term.ReplicationID(strings.Repeat("e", 40)),
	}, "", "  ")
	want, _ := os.ReadFile("testdata/v1.json")
	if err != nil || string(got) != strings.TrimSpace(string(want)) {
		t.Errorf("got (%v):\n%s", err, got)
	}
}

func TestToken(t *testing.T) {
	want := Token{Term{"5a", 7}, topology.Member{ID: "b0", Incarnation: 2}}
	if got, err := ParseToken(want.String()); got != want || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", "5a", "5a:x:b0:2", "5a:7:b0:-1", Token{}.String()} {
		if got, err := ParseToken(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestRanksAscend(t *testing.T) {
	mark := func(shard topology.ShardID, epoch uint64, offset int64) replog.Mark {
		return replog.Mark{ID: Term{shard, epoch}.ReplicationID(replog.NewID()), Offset: offset}
	}
	if foreign := RankOf("ours", mark("theirs", 9, 900), true); foreign != (Rank{}) {
		t.Errorf("another shard's data ranks %v", foreign)
	}
	backup := replog.Mark{ID: strings.Repeat("0", 40), Offset: 900}
	ranks := []Rank{
		RankOf("ours", backup, false),
		RankOf("ours", backup, true),
		RankOf("ours", mark("ours", 2, 10), false),
		RankOf("ours", mark("ours", 2, 500), true),
		RankOf("ours", mark("ours", 17, 20), true),
	}
	for i := 1; i < len(ranks); i++ {
		if ranks[i-1].Compare(ranks[i]) >= 0 || ranks[i].Compare(ranks[i-1]) <= 0 {
			t.Errorf("%v is not below %v", ranks[i-1], ranks[i])
		}
	}
}

func TestOnlyTheAwaitedIncarnationMovesTheGate(t *testing.T) {
	var gate replog.Gate
	acks := NewAcks(&gate, func() {})
	term, replica := Term{"5a", 7}, topology.Member{ID: "b0", Incarnation: 2}
	admit := func(token Token) *Link {
		t.Helper()
		link, err := acks.Admit(token)
		if err != nil {
			t.Fatal(err)
		}
		return link
	}
	expect := func(want replog.Position) {
		t.Helper()
		if got := gate.Released(); got != want {
			t.Fatalf("released %d, want %d", got, want)
		}
	}
	if _, err := acks.Admit(Token{}); err == nil {
		t.Error("closed Acks admitted a replica")
	}
	acks.Open(term)
	if _, err := acks.Admit(Token{Term{"5a", 6}, replica}); err == nil {
		t.Error("a replica of another epoch was admitted")
	}
	link := admit(Token{term, replica})
	link.Acked(10)
	acks.Await(replica)
	admit(Token{}).Acked(50)
	admit(Token{term, topology.Member{ID: "b0", Incarnation: 3}}).Acked(50)
	expect(10)

	admit(Token{term, replica}).Close() // the late handshake of a link given up earlier
	link.Acked(20)
	expect(20)
	acks.Close()
	expect(math.MaxInt64)
	acks.Await(replica)
	link.Acked(30)
	expect(0)
}

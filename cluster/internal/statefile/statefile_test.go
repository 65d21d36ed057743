package statefile

import (
	"compress/gzip"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.etcd.io/bbolt"

	"shoal/cluster/internal/consensus"
	"shoal/gossip"
	"shoal/internal/base/ensure"
	"shoal/internal/topology"
)

// sample is what testdata/format1.gz holds.
func sample(t *testing.T) Contents {
	rng := rand.New(rand.NewPCG(1, 2))
	state := consensus.NewState(rng, topology.Profile{IP: "10.0.0.1", Port: 6379, BusPort: 16379, Hostname: "one", Zone: "z"})
	other := consensus.NewState(rng, topology.Profile{IP: "10.0.0.2", Port: 6379, BusPort: 16379}).Snapshot.Topology
	top, err := state.Snapshot.Topology.Apply(
		topology.Join{Node: other.Nodes[0], Shard: other.Shards[0]},
		topology.AddSlots{Node: state.Self, Slots: topology.SlotSet{{First: 3, Last: 99}}},
		topology.MarkSlot{Node: state.Self, Slot: 7, Peer: other.Nodes[0].ID},
	)
	ensure.NoError(t, err)
	state.Snapshot = consensus.Snapshot{Topology: top.Fork("g", state.Self), Index: 5, Term: 2, Recent: []consensus.Ticket{1 << 63}}
	state.Seat = consensus.Seat{RaftID: 2, Term: 3, Vote: 2, Log: []consensus.Entry{{Index: 6, Term: 3, ConfChange: true, Data: []byte{0, 1}}}}
	return Contents{state, []gossip.Peer{{ID: "x", Cluster: "c", Addr: netip.MustParseAddrPort("10.0.0.2:16379"), ClientPort: 6379, Version: 9}}}
}

func write(t *testing.T, c Contents) (path string) {
	path = filepath.Join(t.TempDir(), "nodes.conf")
	f, fresh, err := Open(path)
	ensure.NoError(t, err)
	if fresh.State.Self != "" {
		t.Errorf("a new file holds %+v", fresh)
	}
	early := c.State
	early.Seat = consensus.Seat{}
	ensure.NoError(t, f.Save(early))
	ensure.NoError(t, f.Save(c.State))
	ensure.NoError(t, f.SavePeers(c.Peers))
	ensure.NoError(t, f.Close())
	return path
}

func expect(t *testing.T, path string, want Contents) {
	t.Helper()
	f, got, err := Open(path)
	ensure.NoError(t, err)
	ensure.NoError(t, f.Close())
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.AddrPort{})); diff != "" {
		t.Error(diff)
	}
}

func TestSavedStateIsReadBack(t *testing.T) { expect(t, write(t, sample(t)), sample(t)) }

func TestFormat1IsStillRead(t *testing.T) {
	packed, err := os.Open("testdata/format1.gz")
	ensure.NoError(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	ensure.NoError(t, err)
	data, err := io.ReadAll(unpacked)
	ensure.NoError(t, err)
	path := filepath.Join(t.TempDir(), "nodes.conf")
	ensure.NoError(t, os.WriteFile(path, data, 0o600))
	expect(t, path, sample(t))
}

func TestUnusableFilesAreNamed(t *testing.T) {
	tamper := func(key, value string) func(string) {
		return func(path string) {
			db, err := bbolt.Open(path, 0o600, nil)
			ensure.NoError(t, err)
			ensure.NoError(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte(bucket)).Put([]byte(key), []byte(value)) }))
			ensure.NoError(t, db.Close())
		}
	}
	for want, spoil := range map[string]func(path string){
		"nodes.conf of Redis": func(path string) {
			ensure.NoError(t, os.WriteFile(path, []byte("vars currentEpoch 0 lastVoteEpoch 0\n"), 0o600))
		},
		"in use by another node": func(path string) {
			f, _, err := Open(path)
			ensure.NoError(t, err)
			t.Cleanup(func() { ensure.NoError(t, f.Close()) })
		},
		"damaged":                 func(path string) { ensure.NoError(t, os.Truncate(path, int64(3*os.Getpagesize()))) },
		`format "2"`:              tamper(formatKey, "2"),
		"lacks an id":             tamper(topologyKey, "{}"),
		"does not name this node": tamper(stateKey, `{"self":"x"}`),
	} {
		path := write(t, sample(t))
		spoil(path)
		if _, _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q and the path", err, want)
		}
	}
}

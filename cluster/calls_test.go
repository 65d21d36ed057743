package cluster

import (
	"fmt"
	"os"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/topology"
)

// Nodes of different releases find each other's services by these names.
func TestFormat1CallsAreSpelledAsInTheSample(t *testing.T) {
	want, err := os.ReadFile("testdata/calls-1.txt")
	ensure.NoError(t, err)
	got := fmt.Sprintf("call %s %#q %#q\n", slotService, spelled(t, slotRequest{7, "a"}), spelled(t, slotReply{"no"})) +
		fmt.Sprintf("call %s %#q %#q\n", promotionService, spelled(t, promotionRequest{3}), spelled(t, promotionReply{"no"})) +
		fmt.Sprintf("call %s %#q\n", releaseService, encode(release{"a", "b", topology.OneSlot(7), 9, true})[1:]) +
		fmt.Sprintln("channels", topologyService, shardChannel, pubSubChannel) +
		fmt.Sprintln("pipes", replicationPipe, migrationPipe, catalogPipe)
	if got != string(want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// spelled returns a message's JSON, having checked that it is sent as format 1 and read back.
func spelled[T comparable](t *testing.T, message T) []byte {
	t.Helper()
	sent := encode(message)
	if read, err := decode[T](sent); err != nil || read != message || sent[0] != 1 {
		t.Errorf("%q is read as %v, %v", sent, read, err)
	}
	return sent[1:]
}

package replication

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
)

func TestAStalledReplicaDoesNotHoldUpTheSnapshot(t *testing.T) {
	snapshot := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(snapshot)
	replica, link := io.Pipe()
	relay := newRelay(link, startNode(t, nil).newTempFile)
	if _, err := io.CopyBuffer(relay, struct{ io.Reader }{bytes.NewReader(snapshot)}, make([]byte, 300_001)); err != nil {
		t.Fatal(err)
	}
	go func() { _ = link.CloseWithError(relay.Close()) }()
	if got, err := io.ReadAll(replica); err != nil || !bytes.Equal(got, snapshot) {
		t.Errorf("got %d bytes of %d, error %v", len(got), len(snapshot), err)
	}
}

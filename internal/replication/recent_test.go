package replication

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"shoal/internal/data/value"
	"shoal/storage"
)

func TestAKeyTakesItsMastersLaterUse(t *testing.T) {
	sample, err := os.ReadFile("testdata/recent-1.resp")
	if err != nil {
		t.Fatal(err)
	}
	keys := storage.New()
	defer keys.Close()
	tx, key := keys.NewTx(), []byte("hot")
	tx.LockAll()
	tx.Now = time.Now().Add(-time.Hour).UnixMilli()
	tx.Put(key, value.Value{})
	tx.Unlock()
	if err := mergeUses(iotest.OneByteReader(strings.NewReader(string(sample))), tx); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	tx.LockAll()
	idle, _ := tx.Idle(key)
	if tx.Unlock(); idle < 7*time.Second || idle > 10*time.Minute {
		t.Errorf("it has been idle for %v", idle)
	}
	if err := mergeUses(strings.NewReader("+FULLRESYNC 0 0\r\n"), tx); !errors.Is(err, errNoUse) {
		t.Errorf("another stream gives %v", err)
	}
}

func TestLinksForRecentKeysAreBoundedAndEndWithTheNode(t *testing.T) {
	keys := storage.New()
	defer keys.Close()
	n := loadingNode(t, nil)
	n.Keys, n.recentLinks = keys, maxReplicas-1
	request := Request{Greeting: Greeting{RecentOnly: true}}
	near, far := net.Pipe()
	defer far.Close()
	served := make(chan error, 1)
	go func() { served <- n.Serve(near, request) }()
	// The rest of the round stays unread, so the master is held in its write.
	if _, err := far.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	extra, gone := net.Pipe()
	_ = gone.Close()
	if err := n.Serve(extra, request); err == nil {
		t.Error("a link over the limit was served")
	}
	n.Close()
	if n.recentLinks != maxReplicas-1 {
		t.Error("Close did not wait for the link")
	}
	if _, err := far.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the link was not closed: %v", err)
	}
	if err := <-served; err != nil {
		t.Error(err)
	}
}

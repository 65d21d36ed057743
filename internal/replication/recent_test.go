package replication

import (
	"errors"
	"io"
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
	if err := heed(iotest.OneByteReader(strings.NewReader(string(sample))), tx); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	tx.LockAll()
	idle, _ := tx.Idle(key)
	if tx.Unlock(); idle < 7*time.Second || idle > 10*time.Minute {
		t.Errorf("it has been idle for %v", idle)
	}
	if err := heed(strings.NewReader("+FULLRESYNC 0 0\r\n"), tx); !errors.Is(err, errNoUse) {
		t.Errorf("another stream gives %v", err)
	}
}

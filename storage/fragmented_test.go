package storage

import (
	"math"
	"testing"
)

func TestTheHighestLimitHoldsNoWriterBack(t *testing.T) {
	k := New()
	defer k.Close()
	if k.Fragmented(math.MaxInt64) {
		t.Error("an empty keyspace is crowded")
	}
}

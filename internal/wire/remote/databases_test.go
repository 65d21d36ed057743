package remote

import (
	"slices"
	"testing"

	"shoal/internal/base/database"
)

func TestInfoCountsTheKeysOfEveryDatabase(t *testing.T) {
	info := Info("# Keyspace\r\ndbfilename:x\r\n7:keys=9\r\ndb0:keys=1,expires=0,avg_ttl=0\r\ndb3:keys=20,expires=4,subexpiry=2\r\n" +
		"db12:keys=300,keys_with_volatile_items=5\r\ndb65536:keys=4000\r\ndb0_distrib_sets_items:1=1\r\n")
	want := []Database{{0, 1, 0}, {3, 20, 2}, {12, 300, 5}, {database.Max, 4000, 0}}
	if got := info.Databases(); !slices.Equal(got, want) || info.Keys() != 4321 {
		t.Errorf("got %v and %d keys", got, info.Keys())
	}
}

package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/enginetest"
	"shoal/slots"
	"shoal/storage"
)

var kilobyte = strings.Repeat("x", 1000)

// startCache returns an engine with room for about 1,000 keys of a kilobyte.
func startCache(t *testing.T, policy string) (*engine.Engine, *enginetest.Client) {
	t.Helper()
	toys := enginetest.Toys()
	toys[slices.IndexFunc(toys, func(s *engine.Spec) bool { return s.Name == "PUT" })].Flags |= engine.DenyOOM
	e := enginetest.NewEngine(t, toys...)
	limitTo(t, e, policy, storage.BaseMemory+1<<20)
	return e, enginetest.NewClient(e)
}

func limitTo(t *testing.T, e *engine.Engine, policy string, limit int64) {
	t.Helper()
	if err := e.Settings.Set(config.Pair{Name: "maxmemory", Value: fmt.Sprint(limit)}, config.Pair{Name: "maxmemory-policy", Value: policy}); err != nil {
		t.Fatal(err)
	}
}

func putMany(t *testing.T, c *enginetest.Client, prefix string, n int, expiry string) {
	t.Helper()
	for i := range n {
		play(t, c, fmt.Sprintf("PUT %s%d %s %s -> +OK", prefix, i, kilobyte, expiry))
	}
}

func countLeft(c *enginetest.Client, prefix string, n int) (left int) {
	for i := range n {
		if c.Do("READ", fmt.Sprint(prefix, i)) != "+\r\n" {
			left++
		}
	}
	return left
}

const farOff = "99999999999999"

func TestEveryPolicyHoldsTheLimitAndLogsWhatItEvicts(t *testing.T) {
	for _, policy := range strings.Fields("allkeys-lru allkeys-lfu allkeys-random volatile-lru volatile-lfu volatile-random volatile-ttl") {
		e, c := startCache(t, policy)
		log := e.Log.NewReader()
		putMany(t, c, "lasting", 300, "")
		putMany(t, c, "{lasting1}passing", 1500, farOff)
		putMany(t, c, "passing", 1500, farOff)
		keys, evicted := e.Keyspace.Counts().Keys, e.Stats.Evicted.Load()
		if used, _ := e.Limit.Used(); used > storage.BaseMemory+1<<20+32<<10 || keys < 850 || keys+evicted != 3300 {
			t.Errorf("%s: %d keys take %d bytes, after %d evictions", policy, keys, used, evicted)
		}
		if left := countLeft(c, "lasting", 300); (left == 300) != strings.HasPrefix(policy, "volatile") {
			t.Errorf("%s: %d of the lasting keys are left", policy, left)
		}
		if logged := strings.Count(drain(log), "\r\nDEL\r\n"); int64(logged) != evicted {
			t.Errorf("%s: %d of %d evictions are in the log", policy, logged, evicted)
		}
	}
}

func TestWritesAreRefusedWhenNothingCanBeEvicted(t *testing.T) {
	for _, policy := range []string{"noeviction", "volatile-lru"} {
		e, c := startCache(t, policy)
		other := enginetest.NewClient(e)
		play(t, c, "PUT a 12")
		play(t, other, "MULTI", "PUT b 1 -> +QUEUED")
		limitTo(t, e, policy, 1)
		play(t, other, "EXEC -> -EXECABORT Transaction discarded because of: OOM")
		play(t, c, "PUT b 1 -> -OOM", "READ a -> +12", "TAKE a 0", "READ a -> +2", "MULTI", "PUT b 1 -> -OOM", "EXEC -> -EXECABORT")
		route(e, admission.Elsewhere)
		play(t, c, "PUT b 1 -> -MOVED")
	}
}

func TestALimitThatNoKeyFitsRefusesEveryWrite(t *testing.T) {
	e, c := startCache(t, "allkeys-lru")
	limitTo(t, e, "allkeys-lru", 1)
	play(t, c, "PUT a 1 -> -OOM", "PUT a 1 -> -OOM", "PUT a 1 -> -OOM")
}

func TestAPauseEvictsNothingAndRefusesNoTransaction(t *testing.T) {
	e, c := startCache(t, "allkeys-lru")
	putMany(t, c, "key", 900, "")
	limitTo(t, e, "allkeys-lru", storage.BaseMemory+1<<19)
	e.Control.PauseClients(admission.PauseOfWrites, time.Hour)
	if play(t, c, "MULTI", "PUT a 1 -> +QUEUED"); e.Keyspace.Counts().Keys != 900 {
		t.Error("keys were evicted during the pause")
	}
	e.Control.UnpauseClients()
	play(t, c, "EXEC", "READ a -> +1")
}

func TestHiddenKeysPausedSlotsAndReplicasAreSpared(t *testing.T) {
	e, c := startCache(t, "allkeys-random")
	for _, tag := range []string{"{a}", "{b}", "{c}"} {
		putMany(t, c, tag, 100, "")
	}
	hidden, paused := slots.Of([]byte("a")), slots.Of([]byte("b"))
	limitTo(t, e, "allkeys-random", 1)
	e.Control.SetRole(true, false)
	if play(t, c, "PUT c 1 -> -READONLY"); e.Keyspace.Counts().Keys != 300 {
		t.Fatal("a replica has evicted")
	}

	routes := &admission.Routes{Endpoints: []string{"peer:1"}}
	for i := range routes.Slots {
		routes.Slots[i].Status = admission.Served
	}
	routes.Slots[hidden].Status, routes.Slots[paused].Status = admission.Elsewhere, admission.Held
	e.Keyspace.Hide([]slots.Range{{First: hidden, Last: hidden}})
	e.Control.SetRoutes(routes)
	e.Control.SetRole(false, false)
	for !strings.HasPrefix(c.Do("PUT", "c", "1"), "-OOM") {
	}
	if k := e.Keyspace; k.KeyCount(hidden) != 100 || k.KeyCount(paused) != 100 || k.Counts().Keys != 200 {
		t.Errorf("%d hidden keys and %d paused ones are left, of %d", k.KeyCount(hidden), k.KeyCount(paused), k.Counts().Keys)
	}
}

func TestAStalledReaderOfTheLogCausesNoEviction(t *testing.T) {
	e, c := startCache(t, "allkeys-lru")
	defer e.Log.NewReader().Close()
	for range 10 {
		putMany(t, c, "key", 800, "")
	}
	if evicted := e.Stats.Evicted.Load(); evicted != 0 || e.Log.Memory() < 8_000_000 {
		t.Errorf("%d evictions, with %d bytes in the log", evicted, e.Log.Memory())
	}
}

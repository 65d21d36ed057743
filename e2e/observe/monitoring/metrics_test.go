package monitoring_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestANodeCountsWhatItsClientsDo(t *testing.T) {
	t.Parallel()
	s := standalone(t, "--appendonly", "yes", "--maxclients", "50")
	_, err := s.Connect(t).Pipeline([][]string{
		{"SET", "a", "1"}, {"SET", "b", "1", "EX", "1000"}, {"SET", "c", "1", "PX", "1"},
		{"GET", "a"}, {"GET", "b"}, {"GET", "none"},
		{"SELECT", "3"}, {"HSETEX", "a", "EX", "1000", "FIELDS", "1", "f", "1"}, {"HSETEX", "a", "PX", "1", "FIELDS", "2", "g", "1", "h", "1"},
		{"SAVE"}, {"SUBSCRIBE", "news"},
	})
	rig.Check(t, err)
	await(t, s, samples{
		`database_keys{db="0"}`: 2, `database_keys{db="3"}`: 1, `database_keys_expiring{db="0"}`: 1, `database_keys_expiring{db="3"}`: 0,
		"keys_with_expiring_fields": 1, "expired_fields_total": 2,
		"master": 1, "keys": 3, "keys_expiring": 1, "expired_keys_total": 1, "keyspace_hits_total": 2, "keyspace_misses_total": 1,
		"connections": 1, "connections_max": 50, "pubsub_clients": 1, "pubsub_channels": 1,
		"loading": 0, "aof_enabled": 1, "aof_last_write_ok": 1, "rdb_saves_total": 1, "rdb_last_save_ok": 1, "gate_pending_bytes": 0,
	})
	awaitAbove(t, s, "aof_size_bytes", 0)
}

func TestCommandsErrorsAndRedirectsAreCountedApart(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 2, HTTP: true})
	master, _ := c.MustShard(t, "b")
	await(t, master.Server, samples{`errors_total{code="OOM"}`: 0, `redirects_total{kind="ask"}`: 0})
	master.Must(t, "CONFIG", "RESETSTAT")
	_, err := master.Connect(t).Pipeline([][]string{
		{"SET", "b", "1"}, {"SET", "b", "2"}, {"SET", "a", "elsewhere"}, {"LPUSH", "b", "x"}, {"NOSUCH"},
	})
	rig.Check(t, err)
	await(t, master.Server, samples{
		`commands_total{command="set"}`: 2, `commands_rejected_total{command="set"}`: 1, `commands_failed_total{command="set"}`: 0,
		`commands_total{command="lpush"}`: 1, `commands_failed_total{command="lpush"}`: 1,
		`redirects_total{kind="moved"}`: 1, `errors_total{code="WRONGTYPE"}`: 1,
	})
	if _, found := scrape(t, master.Server)[`errors_total{code="MOVED"}`]; found {
		t.Error("a redirect counts as an error")
	}

	master.Must(t, "EVAL", "local start = redis.call('TIME') repeat local now = redis.call('TIME') until (now[1]-start[1])*1e6 + now[2]-start[2] > 30000", "0")
	await(t, master.Server, samples{
		`command_duration_seconds_bucket{command="eval",le="0.01"}`: 0, `command_duration_seconds_count{command="eval"}`: 1,
	})
	awaitAbove(t, master.Server, `command_duration_seconds_sum{command="eval"}`, 0.03)
	awaitAbove(t, master.Server, "slow_commands_total", 0)
}

func TestEvictionsAndRefusalsForMemory(t *testing.T) {
	t.Parallel()
	s := standalone(t, "--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru")
	for i := range 20 {
		s.Must(t, "SETRANGE", fmt.Sprint(i), "1000000", "x")
	}
	await(t, s, samples{"memory_max_bytes": 8 << 20, `memory_policy_info{policy="allkeys-lru"}`: 1})
	awaitAbove(t, s, "evicted_keys_total", 10)
	awaitAbove(t, s, "memory_used_bytes", 4<<20)

	s.Must(t, "CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "2mb")
	_, err := s.Do("SET", "k", "v")
	rig.Check(t, err)
	await(t, s, samples{`errors_total{code="OOM"}`: 1})
}

func TestHotAndBigKeysShowWithoutTheirNames(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	s.Must(t, "SETRANGE", "secret-big", "1000000", "x")
	s.Must(t, "RPUSH", "secret-long", "a", "b", "c")
	conn := s.Connect(t)
	proc.Eventually(t, "a hot key", func() error {
		_, err := conn.Pipeline(slices.Repeat([][]string{{"GET", "secret-hot"}}, 5000))
		rig.Check(t, err)
		if got := scrape(t, s); got["hot_key_share"] < 0.9 || got["hot_key_requests_per_second"] == 0 {
			return fmt.Errorf("its share is %v", got["hot_key_share"])
		}
		return nil
	})
	awaitAbove(t, s, "big_key_bytes", 1e6)
	await(t, s, samples{"big_key_length": 3})
	if strings.Contains(exposition(t, s), "secret") {
		t.Error("the metrics name a key")
	}
}

func TestAScrapeDoesNotWaitForAScript(t *testing.T) {
	t.Parallel()
	s := standalone(t, "--busy-reply-threshold", "1")
	rig.Check(t, s.Connect(t).Send("EVAL", "while true do end", "1", "k"))
	proc.Eventually(t, "the script to run", func() error {
		if reply, err := s.Do("GET", "k"); !strings.HasPrefix(reply.Text, "BUSY") {
			return fmt.Errorf("got %v and %w", reply, err)
		}
		return nil
	})
	rig.Check(t, answers(s, "/metrics", http.StatusOK, "shoal_keys 0"))
}

func TestAFrozenReplicaShowsAsLagAndAsTimeInTheGate(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 1, HTTP: true, Args: []string{"--cluster-node-timeout", "60000"}})
	master, replica := c.MustShard(t, "k")
	lag, silence := `replication_lag_bytes{replica="`+replica.Addr()+`"}`, `replication_silence_seconds{replica="`+replica.Addr()+`"}`
	await(t, master.Server, samples{"connected_replicas": 1, "shard_in_sync_nodes": 2, lag: 0})
	await(t, replica.Server, samples{"master": 0, "master_link_up": 1})

	rig.Check(t, replica.Freeze())
	conn := master.Connect(t)
	rig.Check(t, conn.Send("SET", "k", "v"))
	awaitAbove(t, master.Server, "gate_pending_bytes", 0)
	awaitAbove(t, master.Server, lag, 0)
	awaitAbove(t, master.Server, silence, scrape(t, master.Server)[silence]+0.15)
	rig.Check(t, replica.Thaw())
	_, err := conn.Receive()
	rig.Check(t, err)
	await(t, master.Server, samples{"gate_wait_seconds_count": 1, `gate_wait_seconds_bucket{le="0.1"}`: 0, "gate_pending_bytes": 0, lag: 0})
}

func TestMovesAndFailoversAreCountedOnce(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 2, Replicas: 1, HTTP: true, Brisk: true})
	source, heir := c.MustShard(t, "b")
	target, _ := c.MustShard(t, "a")
	const moved, failures, handovers = `migrations_total{outcome="moved"}`, `failovers_total{kind="failure"}`, `failovers_total{kind="handover"}`
	await(t, source.Server, samples{"cluster_nodes": 4, "cluster_slots_assigned": 16384, "shard_slots": 8192, moved: 0, failures: 0, handovers: 0})

	rig.Check(t, move.Move{Spelling: move.Valkey, Source: source, Target: target, First: 0, Last: 99}.Run())
	await(t, source.Server, samples{moved: 1, "migrations_open": 0, "shard_slots": 8092})
	await(t, target.Server, samples{moved: 0, "shard_slots": 8292})

	rig.Check(t, c.Promote(heir))
	c.MustSettle(t)
	await(t, heir.Server, samples{handovers: 1, failures: 0, moved: 0, "master": 1, "shard_in_sync_nodes": 2})
	heir.Kill()
	await(t, source.Server, samples{handovers: 0, failures: 1, "master": 1, "shard_in_sync_nodes": 1, "cluster_nodes_failed": 1, "cluster_slots_failed": 0})

	// What a node reads back from its disk is not news.
	rig.Check(t, heir.Restart())
	c.MustSettle(t)
	await(t, heir.Server, samples{handovers: 0, failures: 0, "master": 0})
}

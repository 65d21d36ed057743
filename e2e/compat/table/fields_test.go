package table_test

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// leftOut gives the reason for each of Valkey's fields that Shoal lacks, by patterns of names.
var leftOut = map[string]string{
	"it describes Valkey's build":                    "valkey_version valkey_release_stage redis_build_id gcc_version monotonic_clock",
	"hz is ignored, and upkeep has one rate":         "configured_hz clients_hz",
	"keys keep their own times of access":            "lru_clock",
	"nothing forks":                                  "*cow_* *fork*",
	"there is no main thread, and no helper of one":  "*_main_thread io_threaded_* aof_pending_bio_fsync",
	"it is jemalloc's":                               "allocator_muzzy",
	"compaction is always on, and counts no keys":    "*active_defrag_*",
	"memory is freed by the slot, not by the object": "lazyfree*",
	"a table is rebuilt in one step":                 "mem_overhead_db_hashtable_rehashing",
	"scripts and functions share their interpreters": "used_memory_vm_eval used_memory_vm_functions",
	"Lua is built in, and there are no modules":      "module engine* cluster_stats_module_*",
	"one log feeds the file, replicas and moves":     "mem_aof_buffer mem_cluster_slot_*",
	"a full sync takes one connection":               "mem_replicas_repl_buffer replicas_repl_buffer_* replicas_waiting_psync",
	"expiry follows heaps, with no sample or cap":    "expired_*stale_perc expired_time_cap_reached_count slave_expires_tracked_keys",
	"a goroutine has no clock of CPU time":           "expire_cycle_cpu_milliseconds",
	"every payload is checked":                       "dump_payload_sanitizations",
	"buffers for replies are borrowed, not resized":  "reply_buffer_*",
	"a certificate logs nobody in":                   "acl_access_denied_tls_cert",
	"a full link drops the message, and stays":       "total_cluster_links_buffer_limit_exceeded",
	"it is not counted apart":                        "total_net_cluster_slot_* cluster_stats_pubsub_* unexpected_error_replies",
	"a sentinel has no link of its own to a node":    "link-pending-commands link-refcount last-*ping* info-refresh",
	"the cluster's protocol fails over":              "failover-timeout parallel-syncs sentinel_*tilt* sentinel_*script* sentinel_simulate_failure_flags",
}

// varying are the fields whose names depend on what has run.
var varying = regexp.MustCompile(`^(cmdstat|errorstat|latency_percentiles)_|^cluster_stats_messages_\w+_(sent|received)$`)

// fieldNames collects the names in replies, each after the request that gave it.
type fieldNames map[string]bool

func (f fieldNames) add(t *testing.T, conn *wire.Conn, line string) {
	t.Helper()
	reply, err := conn.Call(strings.Fields(line)...)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	if len(reply.Elems) > 0 && reply.Elems[0].IsAggregate() {
		reply = reply.Elems[0]
	}
	names := slices.Collect(maps.Keys(reply.Info()))
	for pair := range slices.Chunk(reply.Elems, 2) {
		names = append(names, pair[0].Text)
	}
	if line == "CLIENT INFO" {
		names = regexp.MustCompile(`[\w-]+=`).FindAllString(reply.Text, -1)
	}
	if len(names) == 0 {
		t.Fatalf("%s gave %v", line, reply)
	}
	for _, name := range names {
		f[line+": "+name] = !varying.MatchString(name)
	}
}

func serverFields(t *testing.T, program proc.Program) (_ fieldNames, master *proc.Server) {
	t.Helper()
	master = proc.Run(t, proc.Options{Program: program, Args: []string{"--appendonly", "yes", "--availability-zone", "a", "--repl-diskless-sync-delay", "0"}})
	replica := proc.Run(t, proc.Options{Program: program, Args: []string{"--replicaof", master.Host, strconv.Itoa(master.Port)}})
	member := proc.Run(t, proc.Options{Program: program, Args: []string{"--cluster-enabled", "yes"}})
	replica.AwaitInfo(t, "master_link_status", "up")
	names, conn := fieldNames{}, master.Connect(t)
	if _, err := conn.Pipeline([][]string{{"SET", "a", "1"}, {"CLIENT", "CAPA", "redirect"}}); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"INFO everything", "HELLO", "CLIENT INFO"} {
		names.add(t, conn, line)
	}
	names.add(t, replica.Connect(t), "INFO replication")
	names.add(t, member.Connect(t), "INFO everything")
	names.add(t, member.Connect(t), "CLUSTER INFO")
	return names, master
}

func (f fieldNames) addSentinel(t *testing.T, address string) {
	t.Helper()
	conn, err := wire.Dial(address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	proc.Eventually(t, "the sentinel knows a replica", func() error {
		if reply, err := conn.Call("SENTINEL", "REPLICAS", "m"); err != nil || len(reply.Elems) == 0 {
			return fmt.Errorf("got %v, %w", reply, err)
		}
		return nil
	})
	for _, line := range []string{"INFO sentinel", "SENTINEL MASTER m", "SENTINEL REPLICAS m"} {
		f.add(t, conn, line)
	}
}

// startGroup returns the Sentinel port of a group of two.
func startGroup(t *testing.T) (address string) {
	t.Helper()
	ports, err := proc.ReservePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ports.Release)
	port := strconv.Itoa(ports.First)
	master := proc.Run(t, proc.Options{Args: []string{"--cluster-enabled", "yes", "--sentinel-port", port}})
	replica := proc.Run(t, proc.Options{Args: []string{"--cluster-enabled", "yes"}})
	master.Must(t, "CLUSTER", "SET-SENTINEL-NAME", "m")
	master.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	proc.Operate(t, true, "in-sync replica", "add-node", replica.Addr(), master.Addr(), "--replica")
	return master.Host + ":" + port
}

func TestEachOfValkeysFieldsIsGivenOrHasAReason(t *testing.T) {
	t.Parallel()
	ours, _ := serverFields(t, proc.Shoal)
	ours.addSentinel(t, startGroup(t))
	theirs, master := serverFields(t, proc.Valkey)
	conf := filepath.Join(t.TempDir(), "sentinel.conf")
	if err := os.WriteFile(conf, fmt.Appendf(nil, "sentinel monitor m %s %d 1\n", master.Host, master.Port), 0o600); err != nil {
		t.Fatal(err)
	}
	theirs.addSentinel(t, proc.Run(t, proc.Options{Program: proc.Valkey, ConfigFile: conf, Args: []string{"--sentinel"}}).Addr())

	patterns := strings.Fields(strings.Join(slices.Collect(maps.Values(leftOut)), " "))
	unused := slices.Clone(patterns)
	for field, fixed := range theirs {
		_, name, _ := strings.Cut(field, ": ")
		covers := func(pattern string) bool {
			matched, _ := path.Match(pattern, name)
			return matched
		}
		switch excused := slices.ContainsFunc(patterns, covers); {
		case !fixed:
		case ours[field] && excused:
			t.Errorf("%s is given, and listed as left out", field)
		case !ours[field] && !excused:
			t.Errorf("%s is missing", field)
		}
		unused = slices.DeleteFunc(unused, covers)
	}
	if len(unused) > 0 {
		t.Errorf("Valkey has no %v", unused)
	}
}

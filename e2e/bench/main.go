// Command bench measures Shoal beside Valkey and Redis in one run, and holds the
// results against Shoal's bars. Run it through scripts/bench. It needs Linux, two
// cores, taskset, and valkey-server, valkey-benchmark and redis-server on PATH.
//
// A suite is a file with one function, and a line in the list below.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// suite is one table of results.
type suite struct {
	name, summary string
	// run adds its own flags to the rig's, calls parse, measures and prints.
	run func(ctx context.Context, r *rig) error
}

// The first suite is the default.
var suites = []suite{
	{"strings", "GET and SET per second of server CPU time, and memory a key", stringsSuite},
	{"defaults", "common loads per second of server CPU time, with the append-only file on", defaultsSuite},
	{"sweep", "five mixes, and the worst of every data command at two sizes, with that file on", sweepSuite},
	{"huge-value", "another client's slowest SET during one of 200 MB", hugeValueSuite},
	{"many-keys", "the same with 20M keys", manyKeysSuite},
	{"large-values", "GET and SET of 1 MB values per second of server CPU time", largeValuesSuite},
	{"latency", "the slowest GET and SET in a thousand, at half of the better peer's peak rate", latencySuite},
	{"loops", "how much more two event loops do than one, in one process", loopsSuite},
	{"types", "speed, memory and complexity of hashes, lists, sets, sorted sets and streams", typesSuite},
	{"fields", "speed and memory of hashes whose fields expire, and the slowest GET while a million do", fieldsSuite},
	{"transactions", "MULTI and EXEC around three commands, per second of server CPU time", transactionsSuite},
	{"scripts", "scripts, functions and BullMQ's jobs per second of server CPU time", scriptsSuite},
	{"pubsub", "PUBLISH to 100 subscribers per second of server CPU time", pubsubSuite},
	{"idle", "memory with 10,000 idle connections", idleSuite},
	{"memory", "what clients that do not read, and large scripts, make a server take, and what it gives back", memorySuite},
	{"persistence", "memory and latency during BGSAVE, and loading", persistenceSuite},
	{"sync", "the time of a full sync", syncSuite},
	{"replicated", "SET per second of CPU time of a master and its replica", replicatedSuite},
	{"busy-replica", "the share of its writes that a master keeps while KEYS loops on its replica", busySuite},
	{"faults", "how long writers wait, and what they lose, when nodes die, freeze or are cut off", faultsSuite},
	{"migration", "how long slots take to move, and what clients feel of it and of adding and removing nodes", migrationSuite},
	{"reshard", "moving slots key by key with valkey-cli, and what writers feel", reshardSuite},
	{"security", "what ACL rules and TLS cost", securitySuite},
	{"proxy", "GET and SET per second of the proxy's CPU time, beside twemproxy", proxySuite},
	{"across-shards", "transactions and LMOVE across shards through the proxy, beside those within a slot", acrossSuite},
	{"frameworks", "jobs a second of RQ and Sidekiq through the proxy, beside one Valkey", frameworksSuite},
	{"feed", "what a standby and a backup cost their source, their lag at half of its peak rate, and their memory", feedSuite},
	{"watched", "what it costs to be scraped each second with the dashboard open", watchedSuite},
	{"trouble", "what it costs to record commands and hot keys, and to scan for big keys", troubleSuite},
	{"cache", "memory and hit rates at maxmemory, and what clients feel when many keys go at once", cacheSuite},
	{"shrink", "the hit rate of a full cache that has just lost one master of four, beside a warm one of three", shrinkSuite},
	{"tier", "ten times more data than memory, beside Kvrocks, which must be on PATH", tierSuite},
	{"stampede", "loads from the database when 1,000 clients miss one key together", stampedeSuite},
	{"scale", "the time to form 100 nodes, their idle cost, and recovery when many die together", scaleSuite},
	{"soak", "lost writes, and growth in memory, goroutines and descriptors, over 30 minutes of kills and moves", soakSuite},
}

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal("bench: ", err)
	}
}

func run(args []string) error {
	chosen := suites[0]
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		at := slices.IndexFunc(suites, func(s suite) bool { return s.name == args[0] })
		if at < 0 {
			return fmt.Errorf("there is no suite %q\n%s", args[0], usage())
		}
		chosen, args = suites[at], args[1:]
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := newRig(chosen.name, args, usage())
	defer r.stopAll()
	return chosen.run(ctx, r)
}

func usage() string {
	var text strings.Builder
	text.WriteString("usage: scripts/bench [suite] [flags]\n\nSuites:\n")
	for _, s := range suites {
		fmt.Fprintf(&text, "  %-12s %s\n", s.name, s.summary)
	}
	return text.String()
}

package differential

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"shoal/e2e/internal/proc"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of each generator")
	seedCount = flag.Uint64("seeds", 2, "how many seeds each generator runs")
	allCold   = flag.Bool("cold", false, "keep the values of every Shoal on disk, and not only those of some")
)

// Config holds the settings that every server of a run starts with.
type Config map[string]string

func (c Config) options(program proc.Program, args ...string) proc.Options {
	args = slices.Concat([]string{"--save", ""}, args)
	for name, value := range c {
		args = append(args, "--"+name, value)
	}
	return proc.Options{Program: program, Args: args}
}

// coldIf returns the settings that keep a Shoal's values on disk, if this one or all are to.
func coldIf(chosen bool) []string {
	if chosen || *allCold {
		return proc.Cold
	}
	return nil
}

// RunGenerator calls generate once for each seed and protocol. The config may be nil.
func RunGenerator(t *testing.T, config Config, generate func(*Session)) {
	t.Helper()
	eachSeed(t, func(t *testing.T, seed uint64) {
		// Commands across shards take longer, so every other seed goes without.
		if run(t, config, seed, generate) && (seed-*firstSeed)%2 == 0 {
			runAcrossShards(t, config, seed, 3, generate)
		}
	})
}

func eachSeed(t *testing.T, test func(*testing.T, uint64)) {
	t.Helper()
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		if !t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, seed) }) {
			t.Fatalf("to replay: go test -run '^%s$' -seed %d -seeds 1", t.Name(), seed)
		}
	}
}

// run plays on one node, and reports whether that may be done across shards too.
func run(t *testing.T, config Config, seed uint64, play func(*Session)) bool {
	t.Helper()
	clustered := config["cluster-enabled"] == "yes"
	for _, protocol := range []int{2, 3} {
		passed := t.Run(fmt.Sprint("resp", protocol), func(t *testing.T) {
			s := newSession(t, config, seed, protocol)
			s.shoal = proc.Run(t, config.options(proc.Shoal, coldIf(protocol == 2+int(seed%2))...))
			s.nodes = []*proc.Server{s.shoal}
			if clustered {
				s.takeAllSlots()
			}
			// The data does not depend on the protocol, so one run checks the copies.
			var replicas []*proc.Server
			if protocol == 3 && !clustered {
				replicas = s.attachReplicas(config)
			}
			s.Use("main")
			play(s)
			if s.CompareData(); replicas != nil && !t.Failed() {
				s.compareCopies(config, replicas)
			}
		})
		if !passed {
			return false
		}
	}
	return !clustered
}

// RunAcrossShards is RunGenerator through the proxy alone. Seeds take turns with the protocols.
func RunAcrossShards(t *testing.T, config Config, generate func(*Session)) {
	t.Helper()
	eachSeed(t, func(t *testing.T, seed uint64) { runAcrossShards(t, config, seed, 2+int(seed%2), generate) })
}

func runAcrossShards(t *testing.T, config Config, seed uint64, protocol int, play func(*Session)) {
	t.Helper()
	t.Run("shards", func(t *testing.T) {
		s := newSession(t, config, seed, protocol)
		s.shoal, s.nodes = takeShards(t, config)
		s.Use("main")
		play(s)
		s.CompareData()
	})
}

func newSession(t *testing.T, config Config, seed uint64, protocol int) *Session {
	return &Session{Dice: newDice(seed), t: t, protocol: protocol, links: map[string]*link{}, valkey: proc.Run(t, config.options(proc.Valkey))}
}

// takeAllSlots makes each server a cluster of its own.
func (s *Session) takeAllSlots() {
	for _, server := range []*proc.Server{s.valkey, s.shoal} {
		server.Must(s.t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
		proc.Eventually(s.t, "the cluster is up", func() error {
			_, err := server.Call("EXISTS", "any")
			return err
		})
	}
}

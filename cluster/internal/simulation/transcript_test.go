package simulation

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/topology"
)

// TestTranscripts plays each file in testdata. A line is a step, and what follows
// its "->" is the expected result. The checks of the random runs apply throughout.
//
// The first step names the nodes of a shard, or of two, master first. They start in sync, but
// for those that are marked "(down)". The voters are three other nodes.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for seed := range uint64(10) { // the result must not depend on latencies
				play(t, file, string(text), seed)
			}
		})
	}
}

func play(t *testing.T, file, text string, seed uint64) {
	s := &script{seed: seed, writes: map[string]*request{}}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		step, want, _ := strings.Cut(line, "->")
		if strings.TrimSpace(step) == "" {
			continue
		}
		s.history = append(s.history, "> "+line)
		got := s.run(strings.Fields(step))
		if s.violation != nil {
			got = s.violation.Error()
		}
		if got != strings.TrimSpace(want) {
			t.Fatalf("%s\n%s:%d: with seed %d, got %q", strings.Join(s.history, "\n"), file, i+1, seed, got)
		}
	}
}

type script struct {
	*world
	seed    uint64
	history []string
	writes  map[string]*request
}

// instant is long enough for whatever waits for no timer.
const instant = 20 * time.Millisecond

var trafficNames = map[string]traffic{"proposals": proposals, "topology": topologies, "file": appends, "stream": stream, "stores": stores, "locks": locks, "applies": applies}

func (s *script) named(name string) *node { return s.node(topology.NodeID(name)) }

func (s *script) run(words []string) string {
	verb, args := words[0], words[1:]
	switch verb {
	case "shard":
		s.begin(args)
	case "advance":
		d, err := time.ParseDuration(args[0])
		if err != nil {
			return err.Error()
		}
		s.advance(d)
	case "until": // until the committed shard is as described
		if !s.advanceUntil(30*nodeTimeout, func() bool { return s.describe() == strings.Join(args, " ") }) {
			return "still " + s.describe()
		}
	case "committed":
		return s.describe()
	case "write", "read": // write 1 on a, read on a
		value, _ := strconv.Atoi(args[0])
		r := s.named(args[len(args)-1]).process.command(value)
		s.writes[args[0]] = r
		s.advance(instant)
		return r.outcome
	case "reply": // reply to 1
		return s.writes[args[1]].outcome
	case "answer": // answer on b
		return fmt.Sprint(s.named(args[1]).process.answers)
	case "running":
		return strconv.FormatBool(s.named(args[0]).process != nil)
	case "losses":
		return fmt.Sprintf("recorded=%d set-aside=%d", len(s.committed.Losses), s.tally.setAside)
	case "heal":
		s.heal()
	default:
		if result, known := s.runMigrationStep(verb, args); known {
			return result
		}
		return s.disturb(verb, args)
	}
	return ""
}

func (s *script) disturb(verb string, args []string) string {
	switch verb {
	case "kill":
		s.named(args[0]).kill()
	case "start", "restart": // restart a [empty|old]
		n := s.named(args[0])
		n.kill()
		if slices.Contains(args, "empty") {
			n.loseLog(0)
		}
		if slices.Contains(args, "old") {
			n.restoreDirectory()
		}
		n.start()
	case "load-time": // load-time a 30s
		var err error
		if s.named(args[0]).loadTime, err = time.ParseDuration(args[1]); err != nil {
			return err.Error()
		}
	case "backup":
		s.named(args[0]).copyDirectory()
	case "hang": // hang file of a, hang disk of a
		s.named(args[2]).breakDisk(args[0] == "disk")
	case "terminate":
		s.named(args[0]).process.terminate()
	case "freeze":
		s.named(args[0]).process.frozen = true
	case "thaw":
		s.named(args[0]).process.thaw()
	case "cut": // cut a from b voters
		n := s.named(args[0])
		for _, other := range s.nodes {
			if slices.Contains(args[2:], string(other.id)) || slices.Contains(args, "voters") && s.committed.RaftID(other.id) != 0 {
				n.deafTo[other.index], other.deafTo[n.index] = true, true
			}
		}
	case "timeout": // CONFIG SET cluster-node-timeout on every node
		timeout, err := time.ParseDuration(args[0])
		if err != nil {
			return err.Error()
		}
		for _, n := range s.nodes {
			n.config.NodeTimeout = timeout
			n.process.machine.Configure(n.config)
		}
	case "no-failover": // CONFIG SET cluster-replica-no-failover yes
		n := s.named(args[0])
		n.config.NoFailover = true
		n.process.machine.Configure(n.config)
	case "priority": // priority b 10
		priority, _ := strconv.Atoi(args[1])
		s.announce(s.named(args[0]), topology.Priority(priority))
	case "delay", "lose", "resume": // delay topology of a
		what, known := trafficNames[args[0]]
		if !known {
			return "unknown traffic"
		}
		n := s.named(args[2])
		n.stalled[what], n.losing[what] = verb == "delay", verb == "lose"
	case "resync": // break the link, so that only a full sync mends it
		p := s.named(args[0]).process
		p.needsFullSync = true
		p.hangUp()
	case "failover": // failover b [force]
		mode := shard.Orderly
		if slices.Contains(args, "force") {
			mode = shard.Force
		}
		s.named(args[0]).process.failover(mode)
	default:
		return "unknown step"
	}
	return ""
}

func (s *script) begin(args []string) {
	config := shard.Config{NodeTimeout: nodeTimeout}
	var names, down []string
	for _, arg := range args {
		switch name, isDown := strings.CutSuffix(arg, "(down)"); {
		case arg == "async":
			config.Async = true
		case arg == "min-replicas=1":
			config.MinReplicas = 1
		case isDown:
			names, down = append(names, name), append(down, name)
		default:
			names = append(names, name)
		}
	}
	s.start(config, names)
	for _, name := range down {
		s.named(name).kill()
	}
	s.advance(time.Second)
}

func (s *script) start(config shard.Config, groups ...[]string) {
	s.world = newWorld(s.seed, config, append(groups, []string{"v1"}, []string{"v2"}, []string{"v3"}), []string{"v1", "v2", "v3"})
	s.trace = func(format string, args ...any) { s.history = append(s.history, fmt.Sprintf(format, args...)) }
}

// describe spells the committed shard as "master=a set=a,b".
func (s *script) describe() string {
	own := s.committed.ShardOf(s.nodes[0].id)
	var set []string
	for _, member := range own.InSync {
		set = append(set, string(member.ID))
	}
	return fmt.Sprintf("master=%s set=%s", own.Master, strings.Join(set, ","))
}

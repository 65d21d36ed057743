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
)

// TestTranscripts plays each file in testdata. A line is a step, and what follows its "->" is
// the expected result. The judge of the random runs has the last word. If the file names a
// safeguard by "needs", it is played again without that, and must then break a promise.
//
// The shards h, p and q have the keys a and d, b and e, and c and f. The master of h is h1, and its replica h2.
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
			for seed := range uint64(5) { // the result must not depend on latencies
				sound := play(string(text), seed, flaw{})
				if sound.surprise != "" || sound.violation != nil {
					t.Fatalf("%s\nwith seed %d: %s; the judge says %v", strings.Join(sound.history, "\n"), seed, sound.surprise, sound.violation)
				}
				if sound.needs != "" && !play(string(text), seed, flaws[sound.needs]).brokePromise() {
					t.Fatalf("with seed %d, it does no harm without %s", seed, sound.needs)
				}
			}
		})
	}
}

type script struct {
	*world
	history         []string
	needs, surprise string
	// held has the messages of each kind that is being held or copied.
	held   map[string][]func()
	copied string
}

// instant is long enough for whatever waits for no timer, but a client's next try.
const instant = 30 * time.Millisecond

func play(text string, seed uint64, f flaw) *script {
	s := &script{world: newWorld(seed, 3, 2, time.Second), held: map[string][]func(){}}
	s.switchOff(f)
	s.trace = func(format string, args ...any) { s.history = append(s.history, fmt.Sprintf(format, args...)) }
	s.intercept = func(kind string, send func()) bool {
		waiting, holds := s.held[kind]
		if holds {
			s.held[kind] = append(waiting, send)
		}
		return holds && kind != s.copied
	}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		step, want, _ := strings.Cut(line, "->")
		if words := strings.Fields(step); len(words) > 0 {
			s.history = append(s.history, "> "+line)
			if got := s.run(words[0], words[1:]); got != strings.TrimSpace(want) && s.surprise == "" {
				s.surprise = fmt.Sprintf("line %d got %q", i+1, got)
			}
		}
	}
	s.finish()
	return s
}

func (s *script) named(name string) *node {
	return s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.name == name })]
}

func (s *script) run(verb string, args []string) string {
	switch verb {
	case "needs":
		s.needs = args[0]
	case "waive": // waive the lease for outcomes
		s.outcomesNeedNoLease = true
	case "advance":
		d, err := time.ParseDuration(args[0])
		if err != nil {
			return err.Error()
		}
		s.advance(d)
	case "on": // on h1 stepwise read a write b c
		return s.request(s.named(args[0]), args[1:])
	case "reply": // reply to 1, the first request
		number, _ := strconv.Atoi(args[1])
		return s.requests[number-1].outcome
	case "values": // values a b
		var texts []string
		for _, key := range args {
			texts = append(texts, fmt.Sprintf("%d", []byte(s.values()[strings.Index(keyNames, key)])))
		}
		return strings.Join(texts, " ")
	case "ledger": // ledger of p1
		ledger := &s.named(args[1]).ledger
		return fmt.Sprintf("prepared=%d kept=%d", len(ledger.InDoubt()), len(ledger.Outcomes()))
	case "owner": // owner of b
		return string(shardID(s.committed.owners[strings.Index(keyNames, args[1])]))
	default:
		defer s.advance(instant)
		return s.disturb(verb, args)
	}
	return ""
}

func (s *script) request(n *node, words []string) string {
	r, writing := &request{}, false
	for _, word := range words {
		switch word {
		case "stepwise":
			r.stepwise = true
		case "read", "write":
			writing = word == "write"
		default:
			key := keySet(1) << strings.Index(keyNames, word)
			if r.keys |= key; writing {
				r.writes |= key
			}
		}
	}
	n.submit(r)
	s.advance(instant)
	return r.outcome
}

func (s *script) disturb(verb string, args []string) string {
	switch verb {
	case "hold":
		s.held[args[0]] = nil
	case "copy": // which holds a copy
		s.held[args[0]], s.copied = nil, args[0]
	case "release":
		for _, send := range s.held[args[0]] {
			send()
		}
		delete(s.held, args[0])
	case "lose":
		delete(s.held, args[0])
	case "stall", "resume":
		s.named(args[0]).stalled = verb == "stall"
		s.advance(s.patience / 4)
	case "blind", "tell":
		s.named(args[0]).blind = verb == "blind"
		s.named(args[0]).hear()
	case "promote":
		if !s.named(args[0]).inSync {
			return "not in sync"
		}
		s.promote(s.named(args[0]))
	case "restart": // from a new snapshot
		n := s.named(args[0])
		n.base = n.cut()
		n.crash()
		n.start()
	case "move": // move b to q
		s.move(strings.Index(keyNames, args[0]), strings.Index(shardNames, args[2]))
	case "remove":
		if !s.remove(strings.Index(shardNames, args[0])) {
			return refused
		}
	default:
		return "no such step"
	}
	return ""
}

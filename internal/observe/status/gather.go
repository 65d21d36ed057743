package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
)

// Dial returns a client for a host and port, with ContextTimeoutEnabled and no
// retries. The client stays the caller's to close. Gather calls it from its own
// goroutine only, perhaps twice for one address.
type Dial func(address string) *redis.Client

// DefaultTimeout is how long a node has to answer, unless the user says otherwise.
const DefaultTimeout = 2 * time.Second

// Gather reports on the cluster of the node at seed. The nodes are asked at the
// same time, and each has timeout to answer. Only the seed must.
func Gather(ctx context.Context, dial Dial, seed string, timeout time.Duration) (*Report, error) {
	return newGathering(dial, seed, timeout).cluster(ctx)
}

func newGathering(dial Dial, seed string, timeout time.Duration) *gathering {
	return &gathering{dial: dial, timeout: timeout, seed: remote.Bracketed(seed), answers: map[string]*answer{}}
}

func (g *gathering) cluster(ctx context.Context) (*Report, error) {
	report, err := g.from(ctx, g.seed)
	if err != nil {
		return nil, err
	}
	// The seed may be cut off, and its topology old.
	if newer := g.newest(report); newer != "" {
		if fresh, err := g.from(ctx, newer); err == nil {
			report = fresh
		}
	}
	return report, ctx.Err()
}

type gathering struct {
	dial     Dial
	timeout  time.Duration
	seed     string
	seedID   string
	answers  map[string]*answer // by node id
	skipJobs bool
	// skipLosses leaves losses and set-aside files as counts.
	skipLosses bool
	// skipDoubts leaves transactions in doubt as counts.
	skipDoubts bool
}

// from builds a report on the topology of one node.
func (g *gathering) from(ctx context.Context, address string) (*Report, error) {
	limited, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	report, id, err := readLayout(limited, g.dial(address))
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster from %s: %s", address, g.explain(err))
	}
	report.Source, report.sourceID, g.seedID = address, id, cmp.Or(g.seedID, id)
	g.survey(ctx, report)
	for i := range report.Shards {
		g.fill(&report.Shards[i])
	}
	report.Moves, report.Followers = g.moves(report), report.joinFollowers()
	g.detectNewAddresses(ctx, report)
	g.describeLosses(ctx, report)
	g.describeDoubts(ctx, report)
	return report, nil
}

// survey asks the nodes, except those that have already failed to answer.
func (g *gathering) survey(ctx context.Context, report *Report) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	var asking sync.WaitGroup
	for shard, node := range report.Nodes() {
		if node.Host == "" { // A node learns its own address when it meets another.
			node.Address = g.seed
			node.Host, _, _ = net.SplitHostPort(g.seed) // It has been dialled.
		}
		if earlier := g.answers[node.ID]; earlier != nil && earlier.err != nil {
			continue
		}
		client, a := g.dial(g.addressOf(node)), &answer{}
		g.answers[node.ID] = a
		asking.Go(func() { a.err = a.ask(ctx, client, node.ID, node == &shard.Master, g.skipJobs) })
	}
	asking.Wait()
}

// addressOf returns where to ask a node. The seed may be in reach only by the name that we were given.
func (g *gathering) addressOf(node *Node) string {
	if node.ID == g.seedID {
		return g.seed
	}
	return node.Address
}

// newest returns the address of the node with the latest topology, if that is
// later than the report's.
func (g *gathering) newest(report *Report) (address string) {
	version, seed := report.Version, g.answers[g.seedID]
	for _, node := range report.Nodes() {
		if f := node.Facts; f != nil && f.Version > version && seed != nil && f.Generation == seed.facts.Generation {
			address, version = g.addressOf(node), f.Version
		}
	}
	return address
}

// fill adds the nodes' answers to a shard.
func (g *gathering) fill(shard *Shard) {
	modeKnown := false
	for node := range shard.Nodes() {
		a := g.answers[node.ID]
		if a.err != nil {
			node.Error, node.Occupant = g.explain(a.err), a.occupant
			node.Refused = redis.IsAuthError(a.err) || redis.IsPermissionError(a.err) || redis.HasErrorPrefix(a.err, "DENIED")
			continue
		}
		node.Facts = &a.facts
		if !modeKnown {
			shard.Async, modeKnown = a.facts.Async, true
		}
	}
	for i := range shard.Replicas {
		replica := &shard.Replicas[i]
		if shard.Async {
			replica.InSync = replica.Up() && replica.Facts.Linked
		}
		if replica.Facts != nil && shard.Master.Facts != nil {
			replica.Lag = new(max(0, shard.Master.Facts.Offset-replica.Facts.Offset))
		}
	}
}

// moves joins what the two sides of each move say of it.
func (g *gathering) moves(report *Report) []Move {
	type identity struct{ name, slots, from, to string }
	moves, places := []Move{}, map[identity]int{}
	for _, shard := range report.Shards {
		for _, move := range g.answers[shard.Master.ID].moves {
			id := identity{move.Name, spell(move.Slots), move.From, move.To}
			i, seen := places[id]
			if !seen {
				places[id], moves = len(moves), append(moves, move)
				continue
			}
			moves[i].Migrating = moves[i].Migrating || move.Migrating
			moves[i].Importing = moves[i].Importing || move.Importing
			if move.From == shard.Master.ID { // The source drives a job.
				moves[i].State = move.State
			}
		}
	}
	slices.SortStableFunc(moves, func(a, b Move) int { return cmp.Compare(firstSlot(a.Slots), firstSlot(b.Slots)) })
	return moves
}

// explain words the reason why a node gave no answer.
func (g *gathering) explain(err error) string {
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return fmt.Sprintf("no answer in %v", g.timeout)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return strings.TrimPrefix(e.Err.Error(), "connect: ")
	}
	return plain(err.Error())
}

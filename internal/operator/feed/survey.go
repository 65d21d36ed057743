package feed

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/replication/logmark"
	"shoal/internal/wire/feedwire"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
)

const (
	surveyPeriod = time.Second
	// retryPause is the least time between two surveys, or two tries of a link.
	retryPause = 50 * time.Millisecond
	askTimeout = 2 * time.Second
)

// survey is what the nodes have said in one round of questions. It does not change.
type survey struct {
	number  uint64
	version uint64
	shards  []feedwire.Shard
	// complete means that the master of every shard with keys has answered, and none knew of a
	// later topology. All that they had logged when the round began is then at or before time.
	complete bool
	time     logmark.Time
}

func hasKeys(shard feedwire.Shard) bool { return len(shard.Slots)+len(shard.Moving) > 0 }

// master returns the address of a shard's master, or "" if there is no such shard.
func (s *survey) master(id string) string {
	if i := slices.IndexFunc(s.shards, func(shard feedwire.Shard) bool { return shard.ID == id }); i >= 0 {
		return s.shards[i].Nodes[0]
	}
	return ""
}

// surveyor keeps asking the nodes for the shards and their times.
type surveyor struct {
	dialer  *remote.Dialer
	seeds   []string
	cluster string
	// begun counts the rounds.
	begun   atomic.Uint64
	latest  atomic.Pointer[survey]
	hurried broadcast.Wakeup
}

// hurry asks for a round, and returns the lowest number of one that begins after the call.
func (v *surveyor) hurry() uint64 {
	defer v.hurried.Send()
	return v.begun.Load() + 1
}

// start finds a node that answers, of a given cluster unless that is "".
func (v *surveyor) start(ctx context.Context, cluster string) (failure error) {
	for _, address := range v.seeds {
		state, err := v.ask(ctx, address, new(survey))
		switch {
		case err != nil:
		case cluster != "" && state.Cluster != cluster:
			err = fmt.Errorf("%w: it is of %s, and %s is in %s", ErrOtherCluster, cluster, address, state.Cluster)
		case len(state.Shards) == 0:
			err = fmt.Errorf("%s knows of no shard", address)
		default:
			v.cluster = state.Cluster
			v.latest.Store(&survey{version: state.Version, shards: state.Shards})
			return nil
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (v *surveyor) run(ctx context.Context, done broadcast.Wakeup) {
	for {
		s := v.round(ctx, v.latest.Load())
		v.latest.Store(s)
		done.Send()
		if pulse.Sleep(ctx, retryPause) != nil || pulse.SleepUntil(ctx, surveyPeriod, v.hurried) != nil {
			return
		}
	}
}

// round asks the masters. If one fails, it asks all the others too, who may know its successor.
func (v *surveyor) round(ctx context.Context, last *survey) *survey {
	next := &survey{number: v.begun.Add(1), version: last.version, shards: last.shards, complete: true}
	var masters, others []string
	for _, shard := range last.shards {
		masters, others = append(masters, shard.Nodes[0]), append(others, shard.Nodes[1:]...)
	}
	states := v.askAll(ctx, masters, last)
	for i, shard := range last.shards {
		next.time = max(next.time, states[i].Time)
		next.complete = next.complete && (states[i].Leads == shard.ID || !hasKeys(shard))
	}
	if !next.complete || !slices.ContainsFunc(states, func(s feedwire.State) bool { return s.Cluster != "" }) {
		next.complete = false
		states = append(states, v.askAll(ctx, slices.Concat(others, v.seeds), last)...)
	}
	for _, state := range states {
		// Outside a cluster there are no versions, and a master knows best.
		if state.Version > next.version || state.Version == 0 && state.Leads != "" {
			next.complete = next.complete && state.Version == 0
			next.version, next.shards = state.Version, state.Shards
		}
	}
	if !next.complete {
		v.hurried.Send()
	}
	return next
}

// askAll gives a zero State for a node that does not answer, or has left the cluster.
func (v *surveyor) askAll(ctx context.Context, addresses []string, known *survey) []feedwire.State {
	states := make([]feedwire.State, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			if state, err := v.ask(ctx, address, known); err == nil && state.Cluster == v.cluster {
				states[i] = state
			}
		})
	}
	asking.Wait()
	return states
}

func (v *surveyor) ask(ctx context.Context, address string, known *survey) (state feedwire.State, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	text, err := v.dialer.Client(address).Do(ctx, "FEED", "STATE", known.version, int64(known.time)).Text()
	if err != nil {
		return state, explain(address, err)
	}
	sound := json.Unmarshal([]byte(text), &state) == nil && isID(state.Cluster) && (len(state.Shards) > 0 || state.Version > 0 && state.Version <= known.version)
	if state.Protocol > feedwire.Protocol {
		return state, fmt.Errorf("%w: %s speaks version %d of it, so use the tool of that node's release", ErrRefused, address, state.Protocol)
	}
	for _, shard := range state.Shards {
		sound = sound && isID(shard.ID) && len(shard.Nodes) > 0
		for i, node := range shard.Nodes {
			if shard.Nodes[i] = address; node != "" {
				shard.Nodes[i] = slotmap.Address(node, address)
			}
		}
	}
	if !sound {
		return state, fmt.Errorf("the state of %s: %w", address, ErrMalformed)
	}
	return state, nil
}

func isID(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil && text != ""
}

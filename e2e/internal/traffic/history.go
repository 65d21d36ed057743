package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// access is a GET, or a SET ... GET of a value that no other access writes.
// Either reveals the value before it.
type access struct {
	key   string
	write string // "" for a GET
}

// outcome is the value that an access saw, if it was answered.
type outcome struct {
	known bool
	saw   string
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		in, out := input.(access), output.(outcome)
		if out.known && out.saw != state {
			return false, state
		}
		if in.write != "" {
			return true, in.write
		}
		return true, state
	},
}

// History records what concurrent clients read and wrote, and when.
type History struct {
	began   time.Time
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	byKey map[string][]porcupine.Operation
}

// StartHistory starts clients for each key, one for each timeout. Impatient ones
// find a new master early, and patient ones hear the late answers of an old one.
// The caller must Stop them.
func StartHistory(seeds, keys []string, timeouts ...time.Duration) *History {
	ctx, cancel := context.WithCancel(context.Background())
	h := &History{began: time.Now(), cancel: cancel, byKey: map[string][]porcupine.Operation{}}
	for _, key := range keys {
		for id, timeout := range timeouts {
			h.running.Go(func() { h.drive(ctx, NewClient(seeds, timeout), id, key) })
		}
	}
	return h
}

func (h *History) drive(ctx context.Context, client *Client, id int, key string) {
	defer client.Close()
	// Some clients only read: a write would park them at a master that has lost
	// its replica, and they would never see its stale answers.
	writes := id%2 == 0
	for n := 0; ctx.Err() == nil; n++ {
		in, command := access{key: key}, []string{"GET", key}
		if writes && rand.IntN(4) > 0 {
			in.write = fmt.Sprintf("%d.%d", id, n)
			command = []string{"SET", key, in.write, "GET"}
		}
		op := porcupine.Operation{ClientId: id, Input: in, Call: int64(time.Since(h.began))}
		reply, err := client.Do(command...)
		switch {
		case err == nil:
			op.Output, op.Return = outcome{known: true, saw: reply.Text}, int64(time.Since(h.began))
			h.add(op)
		case errors.Is(err, ErrUnknown) && in.write != "":
			op.Output, op.Return = outcome{}, math.MaxInt64
			h.add(op)
		}
		time.Sleep(rand.N(10 * pace))
	}
}

func (h *History) add(op porcupine.Operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := op.Input.(access).key
	h.byKey[key] = append(h.byKey[key], op)
}

// Stop ends the clients. It may be called again.
func (h *History) Stop() {
	h.cancel()
	h.running.Wait()
}

// Check stops the clients, and returns the number of operations, and an error
// unless the history of each key is linearizable.
func (h *History) Check(timeout time.Duration) (operations int, err error) {
	h.Stop()
	for _, key := range slices.Sorted(maps.Keys(h.byKey)) {
		ops := withoutUnseenWrites(h.byKey[key])
		operations += len(ops)
		err = errors.Join(err, linearize(register, ops, key, timeout))
	}
	return operations, err
}

func linearize(model porcupine.Model, ops []porcupine.Operation, of string, timeout time.Duration) error {
	switch result, info := porcupine.CheckOperationsVerbose(model, ops, timeout); result {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return fmt.Errorf("the history of %s is not linearizable:\n%s", of, describeImpasse(ops, info))
	default:
		return fmt.Errorf("checking the history of %s took over %v", of, timeout)
	}
}

// withoutUnseenWrites drops the unanswered writes that nobody saw. They can always
// be put last, and each would double the search.
func withoutUnseenWrites(ops []porcupine.Operation) []porcupine.Operation {
	seen := map[string]bool{}
	for _, op := range ops {
		seen[op.Output.(outcome).saw] = true
	}
	return slices.DeleteFunc(slices.Clone(ops), func(op porcupine.Operation) bool {
		return !op.Output.(outcome).known && !seen[op.Input.(access).write]
	})
}

// describeImpasse prints the operations around the end of the longest legal order.
func describeImpasse(ops []porcupine.Operation, info porcupine.LinearizationInfo) string {
	const margin = 8
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	var text strings.Builder
	for _, op := range ops[max(0, len(longest)-margin):min(len(ops), len(longest)+margin)] {
		fmt.Fprintf(&text, "client %d, %v to %v: %+v %+v\n",
			op.ClientId, time.Duration(op.Call), time.Duration(op.Return), op.Input, op.Output)
	}
	return text.String()
}

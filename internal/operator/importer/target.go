package importer

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

// stateKey, in database 0, marks a target whose import has not finished, and holds the source's address.
const stateKey = "shoal:import"

// target is the cluster that is written to.
type target struct {
	dialer  *remote.Dialer
	address string
	// layout is as it was at the start. Each writer keeps its own up to date.
	layout *slotmap.Map
	// commands is the answer to COMMAND, by lower-case name.
	commands map[string]*redis.CommandInfo
}

func openTarget(ctx context.Context, dialer *remote.Dialer, address string) (*target, error) {
	client, err := dialer.Node(ctx, address)
	if err != nil {
		return nil, err
	}
	t := &target{dialer: dialer, address: address}
	if t.commands, err = client.Command(ctx).Result(); err != nil {
		return nil, remote.Explain(address, err)
	}
	if t.layout, err = readLayout(ctx, dialer, address); err != nil {
		return nil, err
	}
	return t, checkCovered(t.layout, address)
}

// survey counts the keys.
func (t *target) survey(ctx context.Context) (keys int64, err error) {
	for _, address := range t.layout.Masters() {
		databases, err := databasesOf(ctx, t.dialer, address)
		if err != nil {
			return 0, err
		}
		for _, db := range databases {
			keys += db.Keys
		}
	}
	return keys, nil
}

// onState runs a command on stateKey, and returns its reply if that is a string.
func (w *writer) onState(ctx context.Context, name string, args ...any) (string, error) {
	s := onKey(0, name, stateKey, args...)
	if err := w.run(ctx, []*step{s}); err != nil {
		return "", err
	}
	return s.replies[0].Text(), nil
}

// checkDatabase refuses a database of the source that some node of the target lacks.
func (w *writer) checkDatabase(ctx context.Context, db database.ID) error {
	nodes, _ := w.layout.Nodes()
	if err := w.dialer.CheckDatabase(ctx, nodes, db); err != nil {
		return fmt.Errorf("the source uses database %d, and %w", db, err)
	}
	return nil
}

func onKey(db database.ID, name, key string, args ...any) *step {
	s := &step{slot: slots.Of([]byte(key))}
	s.add(db, append(request{name, key}, args...))
	return s
}

func onEach(db database.ID, name string, keys []string) []*step {
	steps := make([]*step, len(keys))
	for i, key := range keys {
		steps[i] = onKey(db, name, key)
	}
	return steps
}

// isOwn reports whether a key is the import's: stateKey, a receipt or a passing copy.
func isOwn(key string) bool { return key == stateKey || strings.HasPrefix(key, stateKey+":{") }

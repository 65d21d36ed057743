package routes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
)

const (
	// A node is asked each calmInterval, and as often as urgentInterval while the proxy nudges.
	calmInterval   = time.Second
	urgentInterval = 20 * time.Millisecond
	askTimeout     = 2 * time.Second
	// staleAfter is how long a map lasts that no node confirms. The proxy is then not
	// ready, and takes a map of another generation or an earlier version.
	staleAfter = 5 * time.Second
)

// Options are what a Watcher works with.
type Options struct {
	Seeds  []string
	Dialer *remote.Dialer
	// Host, if set, replaces both.
	Host Host
	// Zone is where the proxy runs, or "".
	Zone   string
	Logger *slog.Logger
	// Changed is called after each new map.
	Changed func()
}

// Watcher follows the cluster, by asking its nodes in turn. Only Run changes it,
// and the other methods are safe on any goroutine.
type Watcher struct {
	options Options
	nudges  chan string

	current   atomic.Pointer[Map]
	confirmed atomic.Pointer[time.Time]
	failure   atomic.Pointer[error]
	// lockChanges counts the times that the nodes began or ceased to want a password.
	lockChanges atomic.Int64

	sources map[string]*source
	turn    int
}

// source is a node that can be asked.
type source struct {
	dialer *remote.Dialer
	busy   bool
}

type answer struct {
	from   string
	routes *Map
	// locked is nil unless the node was probed.
	locked *bool
	err    error
}

// NewWatcher returns a watcher that has no map until Run finds one.
func NewWatcher(options Options) *Watcher {
	return &Watcher{options: options, nudges: make(chan string, 1), sources: map[string]*source{}}
}

// Map returns the latest map, or nil.
func (w *Watcher) Map() *Map { return w.current.Load() }

// Locked reports whether the nodes want a password from a new connection.
func (w *Watcher) Locked() bool { return w.countLockChanges()%2 == 1 }

// Lockings returns how often the nodes have begun to want a password, and whether they do now.
func (w *Watcher) Lockings() (count int64, locked bool) {
	changes := w.countLockChanges()
	return (changes + 1) / 2, changes%2 == 1
}

// Nudge says that the map may be out of date. A hint is the address of a node that knows better.
func (w *Watcher) Nudge(hint string) {
	select {
	case w.nudges <- hint:
	default:
	}
}

// Ready says why the proxy should get no clients, or returns nil.
func (w *Watcher) Ready() error {
	if at := w.confirmed.Load(); w.options.Host == nil && (at == nil || time.Since(*at) > staleAfter) {
		return errors.New("no node of the cluster answers")
	}
	return nil
}

// Failure returns why the latest node that gave no map did not, or nil.
func (w *Watcher) Failure() error {
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// ErrRefused marks a failure that waiting will not mend.
var ErrRefused = errors.New("cannot read the slot map")

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	if w.options.Host != nil {
		w.followHost(ctx)
		return
	}
	var asking sync.WaitGroup
	answers, calm, urgent := make(chan answer), time.NewTicker(calmInterval), time.NewTimer(0)
	defer func() {
		calm.Stop()
		for _, s := range w.sources {
			s.dialer.Close()
		}
		asking.Wait()
	}()
	ask := func(hint string, probe bool) {
		if address, s := w.choose(hint); s != nil {
			s.busy = true
			asking.Go(func() {
				select {
				case answers <- w.ask(ctx, s.dialer, address, probe):
				case <-ctx.Done():
				}
			})
		}
	}
	for nudges := w.nudges; ; {
		select {
		case <-ctx.Done():
			return
		case a := <-answers:
			w.take(a)
		case <-calm.C:
			ask("", true)
		case hint := <-nudges:
			ask(hint, w.Map() == nil)
			nudges = nil
			urgent.Reset(urgentInterval)
		case <-urgent.C:
			if nudges = w.nudges; w.Map() == nil {
				w.Nudge("")
			}
		}
	}
}

// choose returns the next node that is not being asked. The seeds count only
// when no known node answers, since a seed's address may have gone to another cluster.
func (w *Watcher) choose(hint string) (string, *source) {
	var addresses []string
	if m := w.Map(); m != nil {
		addresses = slices.Sorted(maps.Keys(m.Nodes))
	}
	if w.Ready() != nil {
		addresses = append(addresses, w.options.Seeds...)
	}
	for address, s := range w.sources {
		if !s.busy && !slices.Contains(addresses, address) {
			s.dialer.Close()
			delete(w.sources, address)
		}
	}
	w.turn++
	first := w.turn
	if at := slices.Index(addresses, hint); at >= 0 {
		first = at
	}
	for i := range addresses {
		address := addresses[(first+i)%len(addresses)]
		if w.sources[address] == nil {
			w.sources[address] = &source{dialer: w.options.Dialer.Fork()}
		}
		if s := w.sources[address]; !s.busy {
			return address, s
		}
	}
	return "", nil
}

func (w *Watcher) take(a answer) {
	w.sources[a.from].busy = false
	old, next := w.Map(), a.routes
	if a.err == nil && old != nil && w.Ready() == nil && (next.Generation != old.Generation || next.Version < old.Version) {
		return
	}
	if a.locked != nil && *a.locked != w.Locked() {
		w.lockChanges.Add(1)
	}
	if a.err != nil {
		w.failure.Store(&a.err)
		w.options.Logger.Debug("a node gave no slot map", "error", a.err)
		w.Nudge("")
		return
	}
	if old == nil || !old.equal(next) {
		w.current.Store(next)
		w.options.Logger.Info("took a new slot map", "from", a.from, "version", next.Version, "shards", len(next.Shards), "nodes", len(next.Nodes))
		w.options.Changed()
	}
	w.confirmed.Store(new(time.Now()))
}

// ask gets a node's map. With probe, it also finds whether that wants a password.
func (w *Watcher) ask(ctx context.Context, dialer *remote.Dialer, address string, probe bool) answer {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	a := answer{from: address}
	a.routes, a.err = w.fetch(ctx, dialer.Client(address), address)
	// A node that refuses the proxy's own login may be the first with a new password.
	if probe && (a.err == nil || redis.IsAuthError(a.err)) {
		if locked, err := wantsPassword(ctx, dialer, address); err != nil {
			a.err = err
		} else {
			a.locked = &locked
		}
	}
	var refusal redis.Error
	switch {
	case redis.IsAuthError(a.err):
		a.err = fmt.Errorf("%w: %s refused the login (%w): check --user and SHOALCLI_AUTH", ErrRefused, address, a.err)
	case errors.As(a.err, &refusal) && !redis.IsLoadingError(a.err):
		a.err = fmt.Errorf("%w: %w", ErrRefused, remote.Explain(address, a.err))
	case !errors.Is(a.err, ErrRefused):
		a.err = remote.Explain(address, a.err)
	}
	return a
}

const versionField = "cluster_topology_version"

// Version returns the topology's version from the reply of CLUSTER INFO, or 0.
func Version(info string) int64 { return remote.Info(info).Int(versionField) }

func (w *Watcher) fetch(ctx context.Context, node *redis.Client, address string) (*Map, error) {
	for {
		batch := node.Pipeline()
		before, shards, after := batch.ClusterInfo(ctx), batch.Do(ctx, "CLUSTER", "SHARDS"), batch.ClusterInfo(ctx)
		if _, err := batch.Exec(ctx); err != nil {
			return nil, err
		}
		if Version(before.Val()) != Version(after.Val()) {
			continue
		}
		info := remote.Info(after.Val())
		if info.Field(versionField) == "" {
			return nil, fmt.Errorf("%w: %s is not a Shoal node", ErrRefused, address)
		}
		if err := shards.Err(); err != nil {
			return nil, err
		}
		read, err := slotmap.ParseShards(remote.ReplyOf(shards), node.Options())
		if err != nil {
			return nil, err
		}
		m := newMap(read, w.options.Zone)
		m.Generation, m.Version = info.Field("cluster_generation"), info.Int(versionField)
		m.Spans, m.Standalone = info.Int("cluster_level_spoken") >= int64(topology.LevelDatabases), info.Field("cluster_sentinel_name") != ""
		return m, nil
	}
}

// wantsPassword uses a new connection, since an old one stays logged in when a password is set.
func wantsPassword(ctx context.Context, dialer *remote.Dialer, address string) (bool, error) {
	conn, err := dialer.Conn(ctx, address)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if _, err := io.WriteString(conn, "HELLO\r\n"); err != nil {
		return false, err
	}
	line, err := bufio.NewReader(conn).ReadSlice('\n')
	return strings.HasPrefix(string(line), "-NOAUTH"), err
}

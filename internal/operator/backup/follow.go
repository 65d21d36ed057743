package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"shoal/internal/base/pulse"
	"shoal/internal/operator/backup/history"
	"shoal/internal/operator/backup/moment"
	"shoal/internal/operator/feed"
	"shoal/internal/operator/lag"
)

const (
	// minKeep leaves time for a snapshot between two others.
	minKeep = time.Second
	// A new chain begins when the changes are so many times the snapshots' size, and
	// at least minChanges. That bounds how long a restore takes.
	changesPerSnapshot, minChanges = 4, 256 << 20
	// tendInterval is how often the chains are looked after, and sharedInterval how often users and settings are read.
	tendInterval, sharedInterval = 100 * time.Millisecond, time.Second
	// chainPause comes between two attempts at a new chain.
	chainPause = 10 * time.Second
	// drainPatience is how long a stop waits for the last changes.
	drainPatience = 3 * time.Second
)

// follower keeps a continuous backup. It records one chain, and beside it the next
// until that has taken over, so that no moment falls between two.
type follower struct {
	Backup
	address, dir string
	tasks        *errgroup.Group
	// current is the chain that gives the latest moment. next may be nil.
	current, next *recording
	// damaged is set if the chain that was resumed turns out to be so.
	damaged atomic.Pointer[recording]
	shared  atomic.Pointer[history.Shared]
	// nodes is where the cluster was last found.
	nodes atomic.Pointer[[]string]
}

// follow records the cluster's changes in dir until stop ends.
func (b Backup) follow(stop context.Context, address, dir string) (err error) {
	if b.Keep < minKeep {
		return fmt.Errorf("--keep must be %v at least", minKeep)
	}
	chains, err := chainsToFollow(dir)
	if err != nil {
		return err
	}
	if len(chains) == 0 || b.DryRun {
		if _, err := b.Dialer.Node(stop, address); err != nil {
			return err
		}
	}
	if b.DryRun {
		b.Report.Say("Would keep the changes of the cluster of %s in %s, which has %s.", address, dir, spellSpans(claimedBy(chains)))
		return nil
	}
	unlock, err := lockDestination(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	f := &follower{Backup: b, address: address, dir: dir}
	err = f.run(stop)
	// A chain that never became whole only takes room, which may be short.
	chains, _ = history.List(dir)
	for _, c := range chains {
		if c.Fault == nil && len(c.Spans) == 0 {
			_, _ = c.Remove() // The next run tries again.
		}
	}
	held := spellSpans(claimedBy(chains))
	if err != nil && len(chains) > 0 {
		return fmt.Errorf("the backup has stopped: %w; it has %s", err, held)
	} else if err == nil {
		b.Report.Say("Stopped. The backup has %s. The same command goes on with it.", held)
	}
	return err
}

// chainsToFollow refuses a directory that holds anything but a continuous backup.
func chainsToFollow(dir string) ([]*history.Chain, error) {
	if err := checkEntries(dir, history.Owns); err != nil {
		return nil, err
	}
	chains, err := history.List(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, c := range chains {
		if errors.Is(c.Fault, history.ErrNewer) || isLocal(c.Fault) {
			return nil, c.Fault
		}
	}
	if len(chains) > 0 && !slices.ContainsFunc(chains, func(c *history.Chain) bool { return !isFaulty(c) }) {
		return nil, fmt.Errorf("%w, so nothing tells which cluster the backup is of: keep it, and name another directory", chains[0].Fault)
	}
	return chains, err
}

func (f *follower) run(stop context.Context) error {
	ctx, end := context.WithCancel(context.WithoutCancel(stop))
	defer end()
	f.tasks, ctx = errgroup.WithContext(ctx)
	err := f.begin(stop, ctx)
	if err == nil {
		f.tasks.Go(func() error { f.watchShared(ctx); return nil })
		err = f.tend(stop, ctx)
	}
	end()
	return cmp.Or(f.tasks.Wait(), err)
}

// begin goes on with the last chain that has been whole, or starts the first.
func (f *follower) begin(stop, ctx context.Context) error {
	chains, err := chainsToFollow(f.dir)
	if err != nil {
		return err
	}
	var last *history.Chain
	for _, c := range chains {
		if c.Fault != nil {
			f.Report.Say("Warning: %v.", c.Fault)
		} else if len(c.Spans) > 0 {
			last = c
		} else if _, err := c.Remove(); err != nil {
			return err
		}
	}
	f.nodes.Store(new([]string))
	if last != nil {
		f.nodes.Store(&last.Nodes)
	}
	// The nodes of the last run stand in only if the one that the user has named is down.
	address := f.seed(stop)
	f.readShared(stop, address)
	if last != nil {
		if err := f.resume(stop, ctx, address, last); err != nil || f.current != nil {
			return err
		}
	}
	f.current, err = f.startChain(stop, ctx, address)
	return err
}

// resume makes a chain the current one, unless its end is damaged.
func (f *follower) resume(stop, ctx context.Context, address string, chain *history.Chain) error {
	cursor, err := feed.ParseCursor(chain.Cursor)
	if err != nil {
		return fmt.Errorf("cannot go on with %s: %w", chain.Path, err)
	}
	reader, err := f.openFeed(stop, address, cursor)
	if errors.Is(err, feed.ErrOtherCluster) {
		return fmt.Errorf("%s is the backup of another cluster than that of %s: name another directory", f.dir, address)
	} else if err != nil {
		return err
	}
	if err := cmp.Or(history.Tidy(f.dir), f.prune()); err != nil {
		reader.Close()
		return err
	}
	committed := *chain
	writer, err := chain.Append()
	if err != nil {
		reader.Close()
		f.Report.Say("Warning: %v.", err)
		return nil
	}
	f.Report.Say("Going on from %s.", moment.Format(committed.Spans.Last()))
	resumed := f.record(ctx, reader, writer)
	f.current = resumed
	// Changes that follow damage are of no use. The check does not hold up the feed.
	f.tasks.Go(func() error {
		if found := examine(ctx, &committed); len(found.faults) > 0 && ctx.Err() == nil {
			f.Report.Say("Warning: %v. That chain has %s.", found.faults[0], spellSpans(found.spans))
			f.damaged.Store(resumed)
		}
		return nil
	})
	return nil
}

func (f *follower) openFeed(ctx context.Context, address string, from feed.Cursor) (*feed.Reader, error) {
	return feed.Open(ctx, feed.Options{
		Dialer: f.Dialer, Address: address, From: from, Format: f.Format, Name: "backup", Say: f.Report.Say,
	})
}

// startChain opens the feed within stop, and records it until ctx ends.
func (f *follower) startChain(stop, ctx context.Context, address string) (*recording, error) {
	reader, err := f.openFeed(stop, address, feed.Cursor{})
	if err != nil {
		return nil, err
	}
	var writer *history.Writer
	if f.current != nil && reader.Cluster() != f.current.head().Cluster {
		err = fmt.Errorf("%s now belongs to another cluster", address)
	} else if chain, failure := history.Add(f.dir, reader.Cluster()); failure != nil {
		err = failure
	} else {
		writer, err = chain.Append()
	}
	if err != nil {
		reader.Close()
		return nil, err
	}
	f.Report.Say("Taking a snapshot into %s.", writer.Path)
	return f.record(ctx, reader, writer), nil
}

// tend reports the lag, and begins, ends and deletes chains, until stop or ctx ends.
func (f *follower) tend(stop, ctx context.Context) error {
	host, _ := os.Hostname() // Here and below: the name is only shown.
	path, _ := filepath.Abs(f.dir)
	reporter := lag.Start(stop, f.Dialer, f.seed(stop), lag.Backup, host+":"+path)
	defer reporter.Stop()
	var following bool
	var pruned time.Time
	for pulse.Sleep(ctx, tendInterval) == nil {
		if stop.Err() != nil {
			f.drain(ctx)
			break
		}
		head := f.current.head()
		reporter.Reached(head.Spans.Last())
		if whole := f.current.whole.Load(); whole && !following {
			f.Report.Say("Following the changes. The backup has every moment since %s.", moment.Format(f.unbrokenSince()))
			following = true
		} else if !whole {
			following = false
		}
		if err := f.rotate(stop, ctx, head); err != nil {
			return err
		}
		if time.Since(pruned) > min(f.Keep/4, time.Minute) {
			if err := f.prune(); err != nil {
				return err
			}
			pruned = time.Now()
		}
	}
	return nil
}

func (f *follower) unbrokenSince() time.Time {
	chains, _ := history.List(f.dir) // The current chain is enough.
	spans := claimedBy(chains).With(f.current.head().Spans...)
	return spans[len(spans)-1].From
}

// rotate starts the next chain when that is due, and ends the current one once the next has taken over.
func (f *follower) rotate(stop, ctx context.Context, head *history.Head) (err error) {
	if f.next == nil {
		if f.damaged.Load() != f.current && !(f.current.whole.Load() && f.due(head)) {
			return nil
		}
		// A cluster that is out of reach is no reason to end, since the current chain waits for it too.
		if f.next, err = f.startChain(stop, ctx, f.member(stop)); isLocal(err) {
			return err
		} else if err != nil && stop.Err() == nil {
			f.Report.Say("No new snapshot yet: %v.", err)
			_ = pulse.Sleep(stop, chainPause) // tend sees the end
		}
		return nil
	}
	// The current chain stands still while it has a gap, and then has nothing to add.
	next := f.next.head()
	if len(next.Spans) > 0 && (!head.Spans.Last().Before(next.Spans[0].From) || !f.current.whole.Load()) {
		f.current.end()
		f.current, f.next = f.next, nil
	}
	return nil
}

func (f *follower) due(head *history.Head) bool {
	return head.Spans.Last().Sub(head.Spans[0].From) >= f.Keep/2 || head.ChangeBytes >= max(changesPerSnapshot*head.SnapshotBytes, minChanges)
}

// prune deletes the chains that have none of the last Keep of moments. Time without a
// backup does not count, so a long stop costs none of the moments before it.
func (f *follower) prune() error {
	chains, err := history.List(f.dir)
	oldest := claimedBy(chains).Back(f.Keep, time.Now())
	for _, c := range chains {
		last := c.Spans.Last()
		if c.Fault != nil {
			last = c.Modified()
		}
		if last.IsZero() || !last.Before(oldest) || f.current != nil && c.Path == f.current.path {
			continue
		}
		if removed, err := c.Remove(); err != nil {
			return err
		} else if removed {
			f.Report.Say("Deleted %s, which ended at %s.", c.Path, moment.Format(last))
		}
	}
	return err
}

// drain waits a little for the changes up to now. The next chain is left with the last
// moment, since the current one may be damaged.
func (f *follower) drain(ctx context.Context) {
	f.current.catchUp(ctx)
	if f.next != nil && f.next.whole.Load() {
		f.current.end()
		f.next.catchUp(ctx)
	}
}

func (r *recording) catchUp(ctx context.Context) {
	for now := time.Now(); r.whole.Load() && r.head().Spans.Last().Before(now) && time.Since(now) < drainPatience; {
		if pulse.Sleep(ctx, tendInterval/4) != nil {
			return
		}
	}
}

// seed returns the address of a node that answers, if there is one.
func (f *follower) seed(ctx context.Context) string {
	return f.reachable(ctx, f.address, *f.nodes.Load())
}

// member is seed, but prefers the nodes that the feed knows, since the named one may have left the cluster.
func (f *follower) member(ctx context.Context) string {
	nodes := append(slices.Clone(*f.nodes.Load()), f.address)
	return f.reachable(ctx, nodes[0], nodes[1:])
}

// readShared brings f.shared up to date, and reports whether the node answered.
func (f *follower) readShared(ctx context.Context, address string) bool {
	shared, err := readShared(ctx, f.Dialer.Client(address))
	if err != nil && !redis.IsPermissionError(err) {
		return false
	}
	if known := f.shared.Load(); known == nil || !sameShared(*known, shared) {
		if f.shared.Store(&shared); err != nil {
			f.Report.Say(sayUnshared, err)
		}
	}
	return true
}

func (f *follower) watchShared(ctx context.Context) {
	for address := f.address; pulse.Sleep(ctx, sharedInterval) == nil; {
		if !f.readShared(ctx, address) {
			address = f.member(ctx)
		}
	}
}

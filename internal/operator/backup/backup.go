package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/observe/status"
	"shoal/internal/operator/progress"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
	"shoal/internal/wire/psync"
	"shoal/internal/wire/remote"
	"shoal/storage"
)

const (
	maxAttempts = 3
	// unevenPause lets clients go on between two holds.
	unevenPause = 500 * time.Millisecond
)

// Backup saves a cluster.
type Backup struct {
	Dialer *remote.Dialer
	Report *progress.Reporter
	// Wait bounds each wait for a move, a failover or a transaction to end.
	Wait time.Duration
	// Replace lets the backup take the place of one that is in the directory.
	Replace bool
	// Partial lets the backup leave out the shards that are down.
	Partial bool
	// Follow makes the backup continuous, with the moments of the last Keep.
	Follow bool
	Keep   time.Duration
	DryRun bool
	// Format is the form of a file whose data does not fit RDB version 11.
	Format config.RDBFormat
}

// Run saves the cluster of the node at address in dir. Whatever stops it, dir
// holds either the whole new backup or what it held before. With Follow, it
// returns nil once ctx has ended.
func (b Backup) Run(ctx context.Context, address, dir string) (err error) {
	if b.Format != config.RedisRDB && b.Format != config.ValkeyRDB {
		return fmt.Errorf("--rdb-format must be %s or %s", config.RedisRDB, config.ValkeyRDB)
	}
	if b.Follow {
		return b.follow(ctx, address, dir)
	}
	if _, err := b.Dialer.Node(ctx, address); err != nil {
		return err
	}
	if err := checkDestination(dir, b.Replace); err != nil {
		return err
	}
	owners, err := survey(ctx, b.Dialer, address, b.demand(nil))
	if errors.Is(err, errDown) {
		return fmt.Errorf("%w; to save the shards that are up, pass --partial", err)
	} else if err != nil {
		return err
	}
	if err := checkDisplaced(dir, lacking(owners)); err != nil {
		return err
	}
	if b.DryRun {
		b.Report.Say("Would back up %s from %s to %s.", status.Count(totalKeys(owners), "key"), status.Count(len(owners), "shard"), dir)
		sayMissing(b.Report, lacking(owners))
		return nil
	}
	unlock, err := lockDestination(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	// Another backup may have ended since the first look.
	if err := checkDestination(dir, b.Replace); err != nil {
		return err
	}
	defer func() {
		if err := sweep(dir); err != nil {
			b.Report.Say("Files that the backup does not need are left in %s: %v", dir, err)
		}
	}()
	m, err := b.takeSteady(ctx, address, dir, owners)
	if err == nil {
		err = checkDisplaced(dir, m.Missing.set())
	}
	if err == nil {
		err = b.addShared(ctx, dir, &m)
	}
	if err == nil {
		err = m.write(disk.OS{}, dir)
	}
	if err != nil {
		return err
	}
	keys := sum(m.Shards, func(f shardFile) int64 { return f.Keys })
	b.Report.Say("Backed up %s from %s to %s.", status.Count(keys, "key"), status.Count(len(m.Shards), "shard"), dir)
	sayMissing(b.Report, m.Missing.set())
	return nil
}

func (b Backup) addShared(ctx context.Context, dir string, m *manifest) error {
	shared, err := readShared(ctx, b.Dialer.Client(m.Shards[0].Node))
	if err != nil {
		b.Report.Say(sayUnshared, err)
	}
	if m.Settings = shared.Settings; len(shared.Users) == 0 {
		return nil
	}
	m.Users, err = writeUsers(dir, usersFileName(newMark()), shared.Users)
	return err
}

func (b Backup) demand(excused topology.SlotSet) demand {
	return demand{patience: b.Wait, still: true, partial: b.Partial, excused: excused}
}

func sayMissing(report *progress.Reporter, missing topology.SlotSet) {
	if len(missing) > 0 {
		report.Say("The backup is partial: it lacks the keys of slots %s.", spellSlots(missing))
	}
}

func spellSlots(set topology.SlotSet) string { return strings.Join(set.Strings(), ",") }

// takeSteady takes snapshots until every slot has had one owner all through them.
// Otherwise a slot could be read on its old owner too late and its new one too early.
func (b Backup) takeSteady(ctx context.Context, address, dir string, before []owner) (manifest, error) {
	for attempt, deadline := 1, time.Now().Add(b.Wait); ; attempt++ {
		if err := sweep(dir); err != nil {
			return manifest{}, err
		}
		m, failure := b.take(ctx, dir, before)
		if isLocal(failure) || ctx.Err() != nil {
			return m, fmt.Errorf("cannot write the backup: %w", errors.Join(failure, ctx.Err()))
		}
		// The node that the user named may be the one that has just failed.
		after, err := survey(ctx, b.Dialer, b.reachable(ctx, address, addressesOf(before)), b.demand(lacking(before)))
		switch {
		case err != nil:
			return m, err
		case failure == nil && sameOwners(before, after):
			return m, nil
		case failure == nil:
			failure = errors.New("slots changed their master while they were read")
		}
		uneven := errors.Is(failure, errUneven)
		if before = after; attempt >= maxAttempts && (!uneven || time.Now().After(deadline)) {
			return m, fmt.Errorf("no backup after %d attempts: %w", attempt, failure)
		}
		b.Report.Say("Starting again: %v.", failure)
		if uneven && pulse.Sleep(ctx, unevenPause) != nil {
			return m, ctx.Err()
		}
	}
}

// reachable returns address if a node answers there, or else one of the others at which one does.
func (b Backup) reachable(ctx context.Context, address string, others []string) string {
	for _, candidate := range append([]string{address}, others...) {
		if _, err := b.Dialer.Node(ctx, candidate); err == nil {
			return candidate
		}
	}
	return address
}

// take reads all the shards at once, since each holds its transactions back until the last has cut.
func (b Backup) take(ctx context.Context, dir string, owners []owner) (manifest, error) {
	m := manifest{
		Format: manifestFormat, Missing: pairsOf(lacking(owners)),
		Created: time.Now().UTC().Truncate(time.Second), Shards: make([]shardFile, len(owners)),
	}
	task := b.Report.Start("Reading snapshots", totalKeys(owners), "keys")
	defer task.End()
	mark := newMark()
	contents := make([]content, len(owners))
	downloads, reading := errgroup.WithContext(ctx)
	var uncut sync.WaitGroup
	uncut.Add(len(owners))
	for i, o := range owners {
		client, hasCut := b.Dialer.Client(o.address), sync.OnceFunc(uncut.Done)
		downloads.Go(func() error {
			defer hasCut()
			if len(owners) > 1 {
				release, err := hold(reading, client)
				if errors.Is(err, errUneven) && len(m.Missing) > 0 {
					// A transaction that needs a shard which is down stays open until that is back.
					b.Report.Say("%s has an open transaction across shards, so the backup may have some in part.", o.address)
					release, err = func() error { return nil }, nil
				}
				if err != nil {
					return err
				}
				downloads.Go(func() error {
					uncut.Wait()
					return release()
				})
			}
			name := shardFileName(mark, i)
			c, err := b.download(reading, o, filepath.Join(dir, name), task, hasCut)
			if err != nil {
				return fmt.Errorf("the snapshot of %s failed: %w", o.address, err)
			}
			m.Shards[i] = shardFile{File: name, Node: o.address, Slots: pairsOf(o.slots)}
			contents[i] = c
			return nil
		})
	}
	if err := downloads.Wait(); err != nil {
		return m, err
	}
	// One shard may be all that shows an import, which holds the expiry times of all.
	held := slices.ContainsFunc(contents, func(c content) bool { return c.held })
	for i, c := range contents {
		f := &m.Shards[i]
		if held || c.bookkeeping {
			var err error
			if c, err = cleanFile(ctx, &part{path: filepath.Join(dir, f.File), wanted: owners[i].slots}, b.Format, held); err != nil {
				return m, err
			}
		}
		f.Keys, f.Bytes, f.SHA256 = c.keys, c.bytes, c.sha256
	}
	return m, nil
}

// openSnapshot waits for a master that has been elected and does not serve yet. It calls
// hasCut as soon as the master has chosen the snapshot's moment.
func (b Backup) openSnapshot(ctx context.Context, address string, hasCut func()) (*psync.Link, io.Reader, error) {
	for deadline := time.Now().Add(b.Wait); ; {
		link, err := psync.Dial(ctx, b.Dialer, address, []string{"REPLCONF", "rdb-only", "1", "capa", psync.FormatPrefix + string(b.Format)})
		if err != nil {
			return nil, nil, err
		}
		var body io.Reader
		if _, _, err = link.Sync(replog.Mark{}); err == nil {
			hasCut()
			body, _, err = link.Snapshot()
		}
		if err == nil {
			return link, body, nil
		}
		link.Close()
		if !strings.HasPrefix(err.Error(), "NOMASTERLINK") || time.Now().After(deadline) {
			return nil, nil, err
		}
		if err := pulse.Sleep(ctx, surveyPause); err != nil {
			return nil, nil, err
		}
	}
}

// download decodes the snapshot as it arrives, so that a file is known to load.
func (b Backup) download(ctx context.Context, from owner, path string, task *progress.Task, hasCut func()) (c content, err error) {
	link, body, err := b.openSnapshot(ctx, from.address, hasCut)
	if err != nil {
		return c, err
	}
	defer link.Close()
	// The bar counts the keys that the master had a moment ago, and no more.
	var seen, shown int64
	show := func(int64) {
		task.Add(min(seen, from.keys) - shown)
		shown = min(seen, from.keys)
	}
	err = disk.Replace(disk.OS{}, path, func(file io.Writer) (err error) {
		c, err = scan(ctx, io.TeeReader(body, file), from.slots, show, func(storage.Record) error {
			seen++
			return nil
		})
		return err
	})
	if err == nil {
		task.Add(from.keys - shown)
	}
	return c, err
}

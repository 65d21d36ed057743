package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
	"shoal/internal/data/value"
	"shoal/internal/observe/status"
	"shoal/internal/operator/backup/moment"
	"shoal/internal/operator/exclusive"
	"shoal/internal/operator/load"
	"shoal/internal/operator/progress"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
	"shoal/storage"
)

// markerKey is in the cluster from before a restore's first key until after its
// last, and names what is being restored. It lets the same restore run again,
// from any machine, and no other.
const markerKey = "shoal:restore-in-progress"

// Restore fills a cluster from a backup or from RDB files.
type Restore struct {
	Dialer *remote.Dialer
	Report *progress.Reporter
	// Wait bounds the wait for every master to answer.
	Wait time.Duration
	// Replace allows a cluster that holds keys. Those in the backup are replaced.
	Replace bool
	// Merge allows one too, and adds only the keys that it lacks.
	Merge bool
	// Match, if set, is a pattern that chooses the keys to restore.
	Match string
	// Until is the moment to take from a continuous backup, as the user has typed it, or "" for the latest.
	Until string
	// Partial allows a backup that lacks some slots.
	Partial bool
	// Users and Settings restore those too.
	Users, Settings bool
	DryRun          bool
}

// Run restores what is at path into the cluster of the node at address. It
// writes nothing unless every file is sound.
func (r Restore) Run(ctx context.Context, path, address string) error {
	s, err := r.open(ctx, path, address)
	if err != nil {
		return err
	}
	defer s.release()
	if err := cmp.Or(r.checkUsers(s), r.checkDatabases(ctx, address, path, s.highest)); err != nil {
		return err
	}
	if !r.DryRun {
		release, err := exclusive.Restore.Hold(ctx, r.Dialer, address)
		if err != nil {
			return err
		}
		defer release()
	}
	owners, err := r.admit(ctx, address, s.identity())
	// Whoever only asks what a continuous backup has need not say yet how to restore it.
	if r.DryRun && s.plan != nil && r.Until == "" && errors.Is(err, errNotEmpty) {
		return nil
	} else if err != nil {
		return err
	}
	// Settings come first, since the keys may need the memory that they allow.
	if err := r.restoreSettings(ctx, address, s.shared.Settings); err != nil {
		return err
	}
	if err := r.restoreKeys(ctx, s, owners, address); err != nil {
		return err
	}
	sayMissing(r.Report, s.missing)
	r.sayUnrestored(ctx, address, s.shared)
	return r.restoreUsers(ctx, address, s.shared.Users)
}

// open finds and checks what is to be restored.
func (r Restore) open(ctx context.Context, path, address string) (s *source, err error) {
	continuous := isContinuous(path)
	if !continuous {
		switch s, err = findFiles(path); {
		case err != nil:
			return nil, err
		case r.Until != "":
			return nil, fmt.Errorf("%s has only one moment: --until needs a backup that was taken with --follow", path)
		case len(s.missing) > 0 && !r.Partial:
			return nil, fmt.Errorf("the backup is partial: it lacks the keys of slots %s; pass --partial to restore the others", spellSlots(s.missing))
		}
	}
	node, err := r.Dialer.Node(ctx, address)
	if err != nil {
		return nil, err
	}
	// If this machine's clock were ahead of the cluster's, it would leave out live keys.
	now, err := node.Time(ctx).Result()
	if err != nil {
		return nil, remote.Explain(address, err)
	}
	c := choice{now: now.UnixMilli(), match: r.Match}
	// A refusal need not wait for the files to be read, but only the second look counts.
	if !continuous || !r.DryRun {
		if _, err := r.admit(ctx, address, ""); err != nil {
			return nil, err
		}
	}
	if continuous {
		return r.findMoment(ctx, path, c)
	}
	s.choice = c
	return s, s.check(ctx, r.Report)
}

func (r Restore) verb() string {
	if r.DryRun {
		return "Would restore"
	}
	return "Restored"
}

func (r Restore) restoreKeys(ctx context.Context, s *source, owners []owner, address string) error {
	from, again := status.Count(len(s.parts), "file"), "the same command"
	if s.plan != nil {
		until := moment.Format(s.plan.until)
		from, again = "the moment "+until, again+" with --until "+until
		// Which keys that leaves would show only if the changes were run.
		if r.DryRun {
			r.Report.Say("Would restore %s, from snapshots of %s and %s after them.", from, status.Count(s.chosen+s.expired, "key"), status.Count(s.plan.changes, "change"))
			return nil
		}
		r.Report.Say("Restoring %s.", from)
	}
	if r.Merge {
		if err := r.merge(ctx, s, owners, address); err != nil {
			return fmt.Errorf("%w; the merge is incomplete, and %s finishes it", err, again)
		}
	} else {
		if !r.DryRun {
			if err := r.write(ctx, s, owners, address); err != nil {
				return fmt.Errorf("%w; the restore is incomplete, and %s finishes it", err, again)
			}
		}
		r.Report.Say("%s %s from %s into %s.", r.verb(), status.Count(s.chosen, "key"), from, status.Count(len(owners), "shard"))
	}
	for _, p := range s.parts {
		load.SayModules(r.Report, p.path, p.content.modules)
	}
	if s.expired > 0 {
		r.Report.Say("Left out: %s that expired since the backup.", status.Count(s.expired, "key"))
	}
	return nil
}

// checkDatabases refuses a cluster with a node that lacks a database which the keys need.
func (r Restore) checkDatabases(ctx context.Context, address, path string, highest database.ID) error {
	if highest == 0 {
		return nil
	}
	layout, err := slotmap.Read(ctx, r.Dialer.Client(address))
	if err != nil {
		return remote.Explain(address, err)
	}
	nodes, _ := layout.Nodes()
	if err := r.Dialer.CheckDatabase(ctx, nodes, highest); err != nil {
		return fmt.Errorf("%s has keys in database %d, and %w", path, highest, err)
	}
	return nil
}

var errNotEmpty = errors.New("the cluster already holds")

// admit refuses a cluster in which the restore would replace what it did not
// write itself. Without an identity, any interrupted restore passes.
func (r Restore) admit(ctx context.Context, address, identity string) ([]owner, error) {
	owners, err := survey(ctx, r.Dialer, address, demand{patience: r.Wait})
	keys := totalKeys(owners)
	if err != nil || keys == 0 || r.Replace || r.Merge {
		return owners, err
	}
	holder := owners[slices.IndexFunc(owners, func(o owner) bool { return o.slots.Has(slots.Of([]byte(markerKey))) })]
	switch marked, err := r.Dialer.Client(holder.address).Get(ctx, markerKey).Result(); {
	case errors.Is(err, redis.Nil):
		return nil, fmt.Errorf("%w %s; empty it, pass --merge to add only the keys that it lacks, or --replace to overwrite the others too", errNotEmpty, status.Count(keys, "key"))
	case err != nil:
		return nil, remote.Explain(holder.address, err)
	case identity == "":
	case marked != identity && strings.HasPrefix(marked, momentPrefix):
		until, _, _ := strings.Cut(marked[len(momentPrefix):], " ")
		return nil, fmt.Errorf("the cluster holds part of another restore; finish that with --until %.40q and its other options, empty the cluster, or pass --replace", until)
	case marked != identity:
		return nil, errors.New("the cluster holds part of another backup; finish that restore, empty the cluster, or pass --replace")
	default:
		r.Report.Say("An earlier restore of this backup was interrupted; all its keys are written again.")
	}
	return owners, nil
}

func (r Restore) write(ctx context.Context, s *source, owners []owner, address string) error {
	loader, err := load.Open(ctx, r.Dialer, address)
	if err != nil {
		return err
	}
	defer loader.Close()
	marker := storage.Record{Key: []byte(markerKey), Value: value.Value{Type: value.String, Bytes: []byte(s.identity())}}
	if err := cmp.Or(loader.Put(marker), loader.Flush()); err != nil {
		return err
	}
	if err := r.send(ctx, loader, s, owners, address, loader.Put); err != nil {
		return err
	}
	return cmp.Or(loader.Delete(marker.Key), loader.Flush())
}

// send gives put the chosen keys, and the cluster the scripts and functions.
func (r Restore) send(ctx context.Context, loader *load.Loader, s *source, owners []owner, address string, put func(storage.Record) error) error {
	evictions, err := r.Dialer.WatchEvictions(ctx, addressesOf(owners))
	if err != nil {
		return err
	}
	s.tally = tally{}
	put = s.sift(&s.tally, put)
	var catalogs []catalog.Contents
	if s.plan == nil {
		err = s.readParts(ctx, r.Report, put)
		for _, p := range s.parts {
			catalogs = append(catalogs, p.content.catalog)
		}
	} else {
		catalogs = make([]catalog.Contents, 1)
		catalogs[0], err = s.stage(ctx, r, address, loader, put)
	}
	if err != nil {
		return err
	}
	for _, contents := range catalogs {
		if !r.DryRun {
			if err := loader.PutCatalog(contents, !r.Merge && r.Match == ""); err != nil {
				return err
			}
		}
	}
	if err := loader.Flush(); err != nil || r.DryRun {
		return err
	}
	return evictions.Check(ctx)
}

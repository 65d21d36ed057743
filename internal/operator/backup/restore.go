package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/data/value"
	"shoal/internal/observe/status"
	"shoal/internal/operator/exclusive"
	"shoal/internal/operator/load"
	"shoal/internal/operator/progress"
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
	Match  string
	DryRun bool
}

// Run restores what is at path into the cluster of the node at address. It
// writes nothing unless every file is sound.
func (r Restore) Run(ctx context.Context, path, address string) error {
	parts, err := findParts(path)
	if err != nil {
		return err
	}
	node, err := r.Dialer.Node(ctx, address)
	if err != nil {
		return err
	}
	// If this machine's clock were ahead of the cluster's, it would leave out live keys.
	now, err := node.Time(ctx).Result()
	if err != nil {
		return remote.Explain(address, err)
	}
	for _, p := range parts {
		p.now, p.match = now.UnixMilli(), r.Match
	}
	// A refusal need not wait for the files to be read, but only the second look counts.
	if _, err := r.admit(ctx, address, ""); err != nil {
		return err
	}
	task := r.Report.Start("Checking", totalSize(parts), progress.Bytes)
	err = verify(ctx, parts, task.Add)
	if task.End(); err != nil {
		return err
	}
	if err := r.checkDatabases(ctx, address, parts); err != nil {
		return err
	}
	if !r.DryRun {
		release, err := exclusive.Restore.Hold(ctx, r.Dialer, address)
		if err != nil {
			return err
		}
		defer release()
	}
	identity := identityOf(parts) + r.Match
	owners, err := r.admit(ctx, address, identity)
	if err != nil {
		return err
	}
	if r.Merge {
		return r.merge(ctx, parts, owners, address)
	}
	verb := "Would restore"
	if !r.DryRun {
		if err := r.write(ctx, parts, owners, address, identity); err != nil {
			return fmt.Errorf("%w; the restore is incomplete, and the same command finishes it", err)
		}
		verb = "Restored"
	}
	keys := sum(parts, func(p *part) int64 { return p.content.chosen })
	r.Report.Say("%s %s from %s into %s.", verb, status.Count(keys, "key"), status.Count(len(parts), "file"), status.Count(len(owners), "shard"))
	r.sayLeftOut(parts)
	return nil
}

// checkDatabases refuses a cluster with a node that lacks a database which the keys need.
func (r Restore) checkDatabases(ctx context.Context, address string, parts []*part) error {
	p := slices.MaxFunc(parts, func(a, b *part) int { return cmp.Compare(a.content.highest, b.content.highest) })
	if p.content.highest == 0 {
		return nil
	}
	layout, err := slotmap.Read(ctx, r.Dialer.Client(address))
	if err != nil {
		return remote.Explain(address, err)
	}
	nodes, _ := layout.Nodes()
	if err := r.Dialer.CheckDatabase(ctx, nodes, p.content.highest); err != nil {
		return fmt.Errorf("%s has keys in database %d, and %w", p.path, p.content.highest, err)
	}
	return nil
}

func (r Restore) sayLeftOut(parts []*part) {
	for _, p := range parts {
		load.SayModules(r.Report, p.path, p.content.modules)
	}
	expired := sum(parts, func(p *part) int64 { return p.content.expired })
	if expired > 0 {
		r.Report.Say("Left out: %s that expired since the backup.", status.Count(expired, "key"))
	}
}

// identityOf is the same for the same files under any names.
func identityOf(parts []*part) string {
	sums := make([]string, len(parts))
	for i, p := range parts {
		sums[i] = p.content.sha256
	}
	slices.Sort(sums)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, sums)))
}

// admit refuses a cluster in which the restore would replace what it did not
// write itself. Without an identity, any interrupted restore passes.
func (r Restore) admit(ctx context.Context, address, identity string) ([]owner, error) {
	owners, err := survey(ctx, r.Dialer, address, r.Wait, false)
	keys := totalKeys(owners)
	if err != nil || keys == 0 || r.Replace || r.Merge {
		return owners, err
	}
	holder := owners[slices.IndexFunc(owners, func(o owner) bool { return o.slots.Has(slots.Of([]byte(markerKey))) })]
	switch marked, err := r.Dialer.Client(holder.address).Get(ctx, markerKey).Result(); {
	case errors.Is(err, redis.Nil):
		return nil, fmt.Errorf("the cluster already holds %s; empty it, pass --merge to add only the keys that it lacks, or --replace to overwrite the others too", status.Count(keys, "key"))
	case err != nil:
		return nil, remote.Explain(holder.address, err)
	case identity == "":
	case marked != identity:
		return nil, errors.New("the cluster holds part of another backup; finish that restore, empty the cluster, or pass --replace")
	default:
		r.Report.Say("An earlier restore of this backup was interrupted; all its keys are written again.")
	}
	return owners, nil
}

func (r Restore) write(ctx context.Context, parts []*part, owners []owner, address, identity string) error {
	loader, err := load.Open(ctx, r.Dialer, address)
	if err != nil {
		return err
	}
	defer loader.Close()
	marker := storage.Record{Key: []byte(markerKey), Value: value.Value{Type: value.String, Bytes: []byte(identity)}}
	if err := cmp.Or(loader.Put(marker), loader.Flush()); err != nil {
		return err
	}
	if err := r.send(ctx, loader, parts, owners, loader.Put); err != nil {
		return err
	}
	return cmp.Or(loader.Delete(marker.Key), loader.Flush())
}

// send gives put the chosen keys, and the cluster the scripts and functions.
func (r Restore) send(ctx context.Context, loader *load.Loader, parts []*part, owners []owner, put func(storage.Record) error) error {
	masters := make([]string, len(owners))
	for i, o := range owners {
		masters[i] = o.address
	}
	evictions, err := r.Dialer.WatchEvictions(ctx, masters)
	if err != nil {
		return err
	}
	task := r.Report.Start("Restoring", totalSize(parts), progress.Bytes)
	defer task.End()
	for _, p := range parts {
		c, err := p.read(ctx, p.wanted, task.Add, func(record storage.Record) error {
			if record.DB == 0 && string(record.Key) == markerKey { // from a backup of a half-restored cluster
				return nil
			}
			return put(record)
		})
		if err != nil {
			return err
		}
		if c.sha256 != p.content.sha256 {
			return fmt.Errorf("%s changed after it was checked", p.path)
		}
		if !r.DryRun {
			if err := loader.PutCatalog(c.catalog, !r.Merge && r.Match == ""); err != nil {
				return err
			}
		}
		p.content = c
	}
	if err := loader.Flush(); err != nil || r.DryRun {
		return err
	}
	return evictions.Check(ctx)
}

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

	"shoal/internal/operator/load"
	"shoal/internal/progress"
	"shoal/internal/remote"
	"shoal/internal/value"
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
	DryRun  bool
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
		p.now = now.UnixMilli()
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
	identity := identityOf(parts)
	owners, err := r.admit(ctx, address, identity)
	if err != nil {
		return err
	}
	verb := "Would restore"
	if !r.DryRun {
		if err := r.write(ctx, parts, owners, address, identity); err != nil {
			return fmt.Errorf("%w; the restore is incomplete, and the same command finishes it", err)
		}
		verb = "Restored"
	}
	var keys, expired int64
	for _, p := range parts {
		keys, expired = keys+p.content.keys, expired+p.content.expired
	}
	r.Report.Say("%s %s from %s into %s.", verb, count(keys-expired, "key"), count(len(parts), "file"), count(len(owners), "shard"))
	if expired > 0 {
		r.Report.Say("Left out: %s that expired since the backup.", count(expired, "key"))
	}
	return nil
}

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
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
	if err != nil || keys == 0 || r.Replace {
		return owners, err
	}
	holder := owners[slices.IndexFunc(owners, func(o owner) bool { return o.slots.Has(slots.Of([]byte(markerKey))) })]
	switch marked, err := r.Dialer.Client(holder.address).Get(ctx, markerKey).Result(); {
	case errors.Is(err, redis.Nil):
		return nil, fmt.Errorf("the cluster already holds %s; empty it, or pass --replace to overwrite the keys that the backup has too", count(keys, "key"))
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
	masters := make([]string, len(owners))
	for i, o := range owners {
		masters[i] = o.address
	}
	evictions, err := r.Dialer.WatchEvictions(ctx, masters)
	if err != nil {
		return err
	}
	loader, err := load.Open(ctx, r.Dialer, address)
	if err != nil {
		return err
	}
	defer loader.Close()
	marker := storage.Record{Key: []byte(markerKey), Value: value.Value{Type: value.String, Bytes: []byte(identity)}}
	if err := cmp.Or(loader.Put(marker), loader.Flush()); err != nil {
		return err
	}
	task := r.Report.Start("Restoring", totalSize(parts), progress.Bytes)
	defer task.End()
	for _, p := range parts {
		c, err := p.read(ctx, p.wanted, task.Add, func(record storage.Record) error {
			if string(record.Key) == markerKey { // from a backup of a half-restored cluster
				return nil
			}
			return loader.Put(record)
		})
		if err != nil {
			return err
		}
		if c.sha256 != p.content.sha256 {
			return fmt.Errorf("%s changed after it was checked", p.path)
		}
		if err := loader.PutCatalog(c.catalog); err != nil {
			return err
		}
		p.content = c
	}
	if err := loader.Flush(); err != nil {
		return err
	}
	if err := evictions.Check(ctx); err != nil {
		return err
	}
	return cmp.Or(loader.Delete(marker.Key), loader.Flush())
}

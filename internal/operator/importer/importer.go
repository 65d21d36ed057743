// Package importer copies a live Redis or Valkey into a cluster and follows its
// writes, as a replica of each of its masters. It may import replay, load, psync and
// the packages below them.
package importer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/operator/progress"
	"shoal/internal/operator/replay"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

// PasswordVariable names the environment variable for the source's password.
const PasswordVariable = "SHOAL_SOURCE_PASSWORD"

// Import fills a cluster from a running server or cluster.
type Import struct {
	// Dialer reaches the target.
	Dialer *remote.Dialer
	// SourceTLS, if set, encrypts the connections to the source.
	SourceTLS *tls.Config
	Report    *progress.Reporter
	// Replace allows a target that holds keys, and deletes them all.
	Replace bool
	DryRun  bool
}

// Run copies source into the cluster of the node at address, and follows it
// until stop ends. It returns nil only if the target then holds every write
// that the source had taken by that time.
func (im Import) Run(stop context.Context, source Source, address string) error {
	dialer := &remote.Dialer{User: source.User, Password: source.Password, TLS: im.SourceTLS}
	defer dialer.Close()
	shards, ids, err := discover(stop, dialer, source.Address)
	if err != nil {
		return err
	}
	t, err := openTarget(stop, im.Dialer, address, source.Address)
	if err != nil {
		return err
	}
	defer t.close()
	if _, own := t.writer.Layout().Nodes(); slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(own, id) }) {
		return fmt.Errorf("%s and %s are in the same cluster", source.Address, address)
	}
	var keys int64
	var highest database.ID
	for _, s := range shards {
		databases, err := s.survey(stop)
		if err != nil {
			return err
		}
		for _, db := range databases {
			keys, highest = keys+db.Keys, max(highest, db.ID)
		}
	}
	if err := t.writer.Admit(stop, highest); err != nil {
		return err
	}
	held, err := im.admit(stop, t, source.Address, keys)
	if err != nil {
		return err
	}
	if im.DryRun {
		if held > 0 {
			im.Report.Say("Would delete the %d keys in the target.", held)
		}
		im.Report.Say("Would copy %d keys from %s into the cluster of %s, and follow its writes.", keys, source.Address, address)
		return nil
	}
	var start replay.Batch
	if held > 0 {
		im.Report.Say("Deleting the %d keys in the target.", held)
		start.AddFlush(topology.AllSlots(), nil)
	}
	start.Add(0, replay.Command("SET", replay.ImportKey, source.Address))
	if err := t.writer.Commit(stop, &start, ""); err != nil {
		return err
	}
	err = im.replicate(stop, t, shards, keys)
	if errors.Is(err, context.Canceled) {
		err = errStoppedEarly
	}
	if err != nil {
		return fmt.Errorf("%w\nThe import is incomplete: run it again to start afresh, or with --finish to keep what has arrived", err)
	}
	return nil
}

// admit counts the target's keys, and refuses if deleting them could lose data.
func (im Import) admit(ctx context.Context, t *target, source string, sourceKeys int64) (held int64, err error) {
	if held, err = t.writer.Count(ctx); err != nil || held == 0 || im.Replace {
		return held, err
	}
	switch earlier, err := t.unfinished(ctx); {
	case err != nil:
		return 0, err
	case earlier == "":
		return 0, fmt.Errorf("the cluster already holds %d keys: pass --replace to delete them all first", held)
	case earlier != source:
		return 0, fmt.Errorf("the cluster holds an unfinished import of %.100q: pass --replace to delete it first", earlier)
	case sourceKeys == 0 && held > 1:
		return 0, errors.New("the source is empty, and the cluster holds an unfinished import of it: pass --finish to keep that, or --replace to delete it")
	}
	im.Report.Say("An earlier import of %s did not finish, so this one starts afresh.", source)
	return held, nil
}

// Finish ends an interrupted import without its source, and keeps what arrived.
func (im Import) Finish(ctx context.Context, address string) error {
	t, err := openTarget(ctx, im.Dialer, address, "")
	if err != nil {
		return err
	}
	defer t.close()
	switch source, err := t.unfinished(ctx); {
	case err != nil:
		return err
	case source == "":
		return fmt.Errorf("the cluster of %s holds no unfinished import", address)
	case im.DryRun:
		im.Report.Say("Would keep what has arrived from %.100q, and let its keys expire.", source)
		return nil
	}
	if err := im.handOver(ctx, t); err != nil {
		return err
	}
	im.Report.Say("The cluster keeps what had arrived, which may be less than the source held.")
	return nil
}

// handOver leaves the target with nothing of the import but the data.
func (im Import) handOver(ctx context.Context, t *target) error {
	task := im.Report.Start("Setting expiry times", -1, "keys")
	err := t.writer.Release(ctx, replay.Scope{Slots: topology.AllSlots()}, task.Add)
	if task.End(); err != nil {
		return err
	}
	return t.writer.Finish(ctx)
}

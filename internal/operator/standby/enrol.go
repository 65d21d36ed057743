package standby

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/internal/operator/feed"
	"shoal/internal/operator/lag"
	"shoal/internal/operator/replay"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

// enrol makes the cluster a standby of the source, unless it is one, or says why that could lose data.
func (r *follower) enrol(ctx context.Context) error {
	if err := remote.CheckAddress(r.source); err != nil {
		return err
	}
	own, err := openCluster(ctx, r.Dialer, r.address)
	if err == nil {
		err = r.cluster.Refresh(ctx)
	}
	if err != nil {
		return err
	}
	// A fence is another run's, which may have been killed. This one decides afresh, from the record before it.
	fenced := own.Standby.State == topology.Fenced
	if fenced {
		own.Standby.State = topology.Promoted
	}
	source, err := openCluster(ctx, r.Source, r.source)
	switch r.sourceID = own.Standby.Source; {
	case err == nil:
		r.sourceID = source.Cluster
		err = r.checkPair(own, source)
	case own.Standby.Active() && !r.DryRun && !isRefusal(err): // It knows other nodes, and can wait for any.
		return nil
	}
	switch {
	case err != nil:
		return err
	case !own.Standby.Active():
		return r.convert(ctx, own, source, fenced)
	case r.DryRun:
		r.Report.Say("Would go on following the cluster of %s, from where the standby has come.", r.source)
	}
	return nil
}

// checkPair refuses a source that a cluster must not follow, whatever it holds.
func (r *follower) checkPair(own, source *topology.Topology) error {
	ours, theirs := own.Standby, source.Standby
	switch {
	case own.Cluster == source.Cluster:
		return fmt.Errorf("%s and %s are in the same cluster", r.source, r.address)
	case ours.Active() && ours.Source != source.Cluster:
		return fmt.Errorf("%s is not in the cluster that this standby follows, which was at %s, so the standby keeps what it has. To follow another, promote it first", r.source, ours.SourceAddress)
	case theirs.Active() && theirs.Source == own.Cluster:
		return fmt.Errorf("%s is a standby of the cluster of %s: name the source first, or promote that standby", r.source, r.address)
	case !ours.Active() && theirs.State == topology.Fenced: // Its record does not say yet of which cluster.
		return fmt.Errorf("the cluster of %s is being made a standby: let that follow finish, or promote it", r.source)
	// A service that still runs the old command must not undo a promotion, whatever its flags.
	case ours.State == topology.Promoted && (ours.Source == source.Cluster || ours.SourceAddress == r.source) &&
		theirs.Promotions <= ours.Promotions && r.UndoPromotion != promotionID(ours):
		return fmt.Errorf("the cluster of %s was promoted at %s, and follows %s no more. To give up all that it has taken since, pass --undo-promotion %s",
			r.address, spellTime(ours.Since), ours.SourceAddress, promotionID(ours))
	}
	return source.CheckLevel(topology.UseLevel{Level: topology.LevelFeed})
}

// convert makes the cluster a standby in two commits: one fences its clients, and the other
// follows a check that they have left nothing which a copy would destroy.
func (r *follower) convert(ctx context.Context, own, source *topology.Topology, fenced bool) error {
	fence := own.Standby
	if r.DryRun || !fenced { // A refusal need not hold up any write.
		keys, err := r.checkContents(ctx, own, source, 0)
		if err != nil {
			return err
		}
		if r.DryRun {
			r.Report.Say("Would make the cluster of %s a standby of that of %s, whose keys would replace the %d that it holds.", r.address, r.source, keys)
			return nil
		}
		fence.Term, fence.State = fence.Term+1, topology.Fenced
		if err := setRecord(ctx, r.Dialer, r.address, fence); err != nil {
			return err
		}
	}
	if _, refusal := r.checkContents(ctx, own, source, fence.Term); replay.IsFenced(refusal) {
		return errChanged
	} else if refusal != nil {
		return errors.Join(refusal, liftFence(context.WithoutCancel(ctx), r.Dialer, r.address, fence))
	}
	if err := setRecord(ctx, r.Dialer, r.address, topology.Standby{
		Term: fence.Term + 1, Holder: r.holder, State: topology.Following, Since: time.Now().UnixMilli(), Name: r.address,
		Source: source.Cluster, SourceAddress: r.source, Promotions: max(own.Standby.Promotions, source.Standby.Promotions),
	}); err != nil {
		return err
	}
	if wasPromotedFrom(source, own) {
		_ = lag.Forget(ctx, r.Dialer, r.address, source.Standby.Name) // A node that misses this forgets within a day.
	}
	r.Report.Say("The cluster of %s is now a standby. It serves reads, and refuses clients' writes.", r.address)
	return nil
}

func wasPromotedFrom(promoted, source *topology.Topology) bool {
	return promoted.Standby.State == topology.Promoted && promoted.Standby.Source == source.Cluster
}

// checkContents counts the cluster's keys, and refuses if a copy would destroy something that the
// operator has not given up. With a term, it first waits until every master has heard of that.
func (r *follower) checkContents(ctx context.Context, own, source *topology.Topology, term uint64) (int64, error) {
	w, err := replay.Open(ctx, r.Dialer, r.address, replay.Options{Receipt: topology.StandbyKey, Term: term})
	if err != nil {
		return 0, err
	}
	defer w.Close()
	keys, err := w.Count(ctx)
	switch {
	case err != nil, r.Replace, own.Standby.State == topology.Promoted && r.UndoPromotion != "" && r.UndoPromotion == promotionID(own.Standby):
		return keys, err
	case keys > 0 && wasPromotedFrom(source, own):
		return keys, r.checkAllArrived(ctx, source.Standby.Cursor)
	case keys > 0:
		return keys, fmt.Errorf("the cluster of %s already holds %d keys: pass --replace to have the source's take their place", r.address, keys)
	}
	names, err := r.ownLibraries(ctx, w.Layout(), r.source, nil)
	if err == nil && len(names) > 0 {
		err = fmt.Errorf("the cluster of %s has function libraries that the source lacks, %.200q: pass --replace to delete them", r.address, names)
	}
	return keys, err
}

// present returns a time of the cluster's feed that comes after all its writes so far, whatever its nodes' clocks say.
func (r *follower) present(ctx context.Context) (time.Time, error) {
	reader, err := feed.Open(ctx, feed.Options{Dialer: r.Dialer, Address: r.address, SkipCopy: true, Name: string(lag.Standby), Say: r.Report.Say})
	if err != nil {
		return time.Time{}, err
	}
	defer reader.Close()
	for {
		event, err := reader.Next(ctx)
		if err != nil {
			return time.Time{}, err
		}
		if progress, is := event.(*feed.Progress); is && progress.Whole {
			return progress.Time, nil
		}
	}
}

// checkAllArrived reads an old source's own feed from where its standby was promoted, and refuses if that has data.
func (r *follower) checkAllArrived(ctx context.Context, promotedAt string) error {
	advice := fmt.Sprintf("Keep a copy with shoal cluster backup %s DIR if you need one, then pass --replace", r.address)
	unknown := fmt.Errorf("the cluster of %s may hold writes that never reached %s, and its log no longer tells. %s", r.address, r.source, advice)
	cursor, err := feed.ParseCursor(promotedAt)
	if err != nil || cursor.IsZero() {
		return unknown
	}
	reader, err := feed.Open(ctx, feed.Options{Dialer: r.Dialer, Address: r.address, From: cursor, Name: string(lag.Standby), Say: r.Report.Say})
	if err != nil {
		return err
	}
	defer reader.Close()
	now, err := r.present(ctx)
	for err == nil {
		var event feed.Event
		switch event, err = reader.Next(ctx); e := event.(type) {
		case *feed.Change:
			if slices.ContainsFunc(e.Commands, addsData) {
				return fmt.Errorf("the cluster of %s holds writes that never reached %s, from %s on. To list them, run\n  shoal cluster changes %s --from %s\n%s",
					r.address, r.source, spellTime(e.Time.UnixMilli()), r.address, promotedAt, advice)
			}
		case *feed.Progress:
			if !e.Time.Before(now) {
				return nil
			}
		case *feed.Copy:
			e.Done(errors.ErrUnsupported)
			return unknown
		case *feed.Gap:
			return unknown
		}
	}
	return err
}

// addsData passes over cached scripts and deletions, since keys go on expiring in a cluster that nobody writes to.
func addsData(c feed.Command) bool {
	return !slices.Contains([]string{"SCRIPT", "DEL", "UNLINK", "HDEL"}, strings.ToUpper(string(c.Args[0])))
}

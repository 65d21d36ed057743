package standby

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/operator/progress"
	"shoal/internal/operator/replay"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

// promotePatience bounds the wait for the masters to hear of a promotion.
const promotePatience = 30 * time.Second

// Promote turns a standby into a cluster of its own. It needs nothing of the source, or of the tool that follows it.
type Promote struct {
	Dialer *remote.Dialer
	Report *progress.Reporter
	// Force allows a standby that is not whole.
	Force  bool
	DryRun bool
}

// Run promotes the cluster of the node at address. It can be run again at any point.
func (p Promote) Run(ctx context.Context, address string) error {
	for {
		t, err := openCluster(ctx, p.Dialer, address)
		if err != nil {
			return err
		}
		switch {
		case t.Standby.State == topology.Fenced:
			if err := p.unfence(ctx, address, t.Standby); !errors.Is(err, errChanged) {
				return err
			}
			continue
		case t.Standby.Source == "":
			return fmt.Errorf("the cluster of %s is not a standby", address)
		case !t.Standby.Active():
			return p.finish(ctx, address, t.Standby)
		}
		err = p.advance(ctx, address, t)
		if !errors.Is(err, errChanged) && !replay.IsFenced(err) && (err != nil || p.DryRun) {
			return err
		}
	}
}

// unfence takes back the first step of a follow that has not taken the second.
func (p Promote) unfence(ctx context.Context, address string, fence topology.Standby) error {
	p.Report.Say("A follow has stopped this cluster's writes, and has copied nothing into it yet.")
	if p.DryRun {
		p.Report.Say("Would let it take writes again.")
		return nil
	}
	if err := liftFence(ctx, p.Dialer, address, fence); err != nil {
		return err
	}
	return p.awaitWrites(ctx, address, "It takes writes again.")
}

// advance commits the next state. The position is final once it has been read in the
// term of Promoting: each batch changes it, and its master then takes none of an older term.
func (p Promote) advance(ctx context.Context, address string, t *topology.Topology) error {
	at, err := p.readPosition(ctx, address, t)
	if err != nil {
		return err
	}
	var refusal error
	if !at.Whole && !p.Force {
		refusal = errors.New("the standby is not whole: a copy is under way or is needed, so keys may be missing or out of date, and a transaction may be there in part. " +
			"Let shoal cluster follow finish, or pass --force to promote it as it is")
	}
	next := t.Standby
	next.Term, next.Holder = next.Term+1, strings.ToLower(rand.Text()[:12])
	switch {
	case refusal != nil && (p.DryRun || next.State == topology.Following):
		return refusal
	case p.DryRun:
		p.Report.Say("Would promote the standby. %s", describeReach(at.Whole, at.Reached))
		return nil
	case refusal != nil:
		next.State = topology.Following
		return errors.Join(refusal, setRecord(ctx, p.Dialer, address, next))
	case next.State == topology.Following:
		next.State = topology.Promoting
	default:
		next.State, next.Since, next.Promotions, next.Reached = topology.Promoted, time.Now().UnixMilli(), next.Promotions+1, at.Reached
		if at.Whole {
			next.Cursor = at.Cursor.String()
		}
	}
	return setRecord(ctx, p.Dialer, address, next)
}

func (p Promote) readPosition(ctx context.Context, address string, t *topology.Topology) (position, error) {
	w, err := replay.Open(ctx, p.Dialer, address, replay.Options{Receipt: topology.StandbyKey, Term: t.Standby.Term})
	if err != nil {
		return position{}, err
	}
	defer w.Close()
	at, err := parsePosition(w.Note())
	at.Whole = at.Whole && !at.Seen.lostBy(readHistory(ctx, p.Dialer, t, w.Layout()))
	return at, err
}

func describeReach(whole bool, reached int64) string {
	switch {
	case whole:
		return fmt.Sprintf("It has every change that its source made up to %s, and no part of a transaction without the rest.", spellTime(reached))
	case reached != 0:
		return fmt.Sprintf("It is not whole. It last was at %s, and some of its keys are from later.", spellTime(reached))
	}
	return "It is not whole: it has only some of its source's keys."
}

// finish waits until every master takes writes, and says how far the standby had come.
func (p Promote) finish(ctx context.Context, address string, record topology.Standby) error {
	p.Report.Say("The cluster was promoted at %s, and follows %s no more.", spellTime(record.Since), record.SourceAddress)
	p.Report.Say("%s", describeReach(record.Cursor != "", record.Reached))
	if record.Cursor != "" {
		p.Report.Say("To list what it lacks, once the source is up:\n  shoal cluster changes %s --from %s", record.SourceAddress, record.Cursor)
	}
	if p.DryRun {
		return nil
	}
	return p.awaitWrites(ctx, address, "It takes writes now. Keep clients away from the old source.")
}

// awaitWrites says done once every master takes writes.
func (p Promote) awaitWrites(ctx context.Context, address, done string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, promotePatience, fmt.Errorf("gave up after %v", promotePatience))
	defer cancel()
	cluster := slotmap.NewTracker(p.Dialer, address)
	if err := p.Dialer.Await(ctx, address, "see its masters take writes", func(*redis.Client) error { return p.tryMasters(ctx, cluster) }); err != nil {
		return err
	}
	p.Report.Say("%s", done)
	return nil
}

// tryMasters deletes the position, which would expire in a moment anyway, and on the other masters a key that nobody has.
func (p Promote) tryMasters(ctx context.Context, cluster *slotmap.Tracker) error {
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	if err := cluster.Refresh(ctx); err != nil {
		return err
	}
	layout := cluster.Map()
	for _, shard := range layout.Shards {
		key, master := topology.StandbyKey, shard.Master.Address
		if layout.Master(slots.Of([]byte(key))) != master {
			key += ":{" + replay.Tag(shard.Slots[0].First) + "}"
		}
		if err := p.Dialer.Client(master).Del(ctx, key).Err(); err != nil {
			return remote.Explain(master, err)
		}
	}
	return nil
}

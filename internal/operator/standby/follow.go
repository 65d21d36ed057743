package standby

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/operator/progress"
	"shoal/internal/operator/replay"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
)

const (
	// clientPrefix and a tool's Holder name each of its connections to the standby.
	clientPrefix = "shoal-follow-"
	// silentAfter is how long a tool may send nothing before another takes its place.
	silentAfter = 10
	turnPoll    = 500 * time.Millisecond
)

var errOtherSource = errors.New("the standby has been promoted, and now follows another cluster")

// Follow keeps a cluster as a standby of another.
type Follow struct {
	// Dialer reaches the standby, and Source the cluster that it follows.
	Dialer, Source *remote.Dialer
	Report         *progress.Reporter
	// Replace lets a cluster that holds keys become a standby.
	Replace bool
	// UndoPromotion is the id of the promotion after which a cluster is to follow the same source again.
	UndoPromotion string
	// AcceptLoss lets the standby copy a shard that may have lost its data.
	AcceptLoss bool
	DryRun     bool
}

// follower is one run of Follow.
type follower struct {
	Follow
	source, address string
	// sourceID is that of the cluster which this run is to follow.
	sourceID topology.ClusterID
	// holder is this run's name in the record.
	holder  string
	cluster *slotmap.Tracker
}

// Run makes the cluster of the node at address a standby of that at source, unless it
// is one, and feeds it. It returns nil when ctx ends, or once the standby has been promoted.
func (f Follow) Run(ctx context.Context, source, address string) error {
	r := &follower{Follow: f, source: source, address: address, holder: strings.ToLower(rand.Text()[:12])}
	r.Dialer = f.Dialer.Fork()
	defer r.Dialer.Close()
	r.Dialer.Greeting = append(r.Dialer.Greeting, []any{"CLIENT", "SETNAME", clientPrefix + r.holder})
	r.cluster = slotmap.NewTracker(r.Dialer, address)
	err := errChanged
	for errors.Is(err, errChanged) {
		err = r.enrol(ctx)
	}
	if err != nil || f.DryRun {
		return err
	}
	for {
		record, err := r.awaitTurn(ctx)
		if err == nil && record.State == topology.Following {
			err = r.runTerm(ctx, record)
		}
		switch {
		case ctx.Err() != nil:
			f.Report.Say("Stopped. The cluster is still a standby: run the same command to go on, or promote it.")
			return nil
		case replay.IsFenced(err), errors.Is(err, errChanged):
		case err != nil:
			return err
		default:
			f.Report.Say("The standby has been promoted, so there is no more to do.")
			return nil
		}
	}
}

// awaitTurn returns the record once this run holds it, or once the standby has been promoted.
func (r *follower) awaitTurn(ctx context.Context) (topology.Standby, error) {
	var said string
	for {
		record, waitingFor, err := r.tryTurn(ctx)
		switch {
		case isRefusal(err), errors.Is(err, errOtherSource), err == nil && waitingFor == "":
			return record, err
		case errors.Is(err, errChanged):
			continue
		case err != nil:
			waitingFor = fmt.Sprintf("the standby (%v)", err)
		}
		if waitingFor != said && ctx.Err() == nil {
			said = waitingFor
			r.Report.Say("Waiting for %s.", waitingFor)
		}
		if err := pulse.Sleep(ctx, turnPoll); err != nil {
			return record, err
		}
		_ = r.cluster.Refresh(ctx) // The next one asks another node.
	}
}

func (r *follower) tryTurn(ctx context.Context) (record topology.Standby, waitingFor string, err error) {
	address := r.cluster.Asked()
	t, err := readTopology(ctx, r.Dialer, address)
	if err != nil {
		return record, "", err
	}
	switch record = t.Standby; {
	case record.State == topology.Fenced:
		return record, "another shoal cluster follow to make the cluster a standby: if that was interrupted, run it again", nil
	case record.Active() && record.Source != r.sourceID:
		return record, "", errOtherSource
	case record.State == topology.Promoting:
		return record, "a promotion to end: if it was interrupted, run shoal cluster promote again", nil
	case record.State == topology.Promoted, record.Holder == r.holder:
		return record, "", nil
	}
	if alive, err := r.isAlive(ctx, address, record.Holder); alive || err != nil {
		return record, "the other shoal cluster follow, which feeds this standby, to end or fall silent", err
	}
	record.Term, record.Holder, record.SourceAddress = record.Term+1, r.holder, r.source
	return record, "", setRecord(ctx, r.Dialer, address, record)
}

var clientPattern = regexp.MustCompile(`(?m) name=` + clientPrefix + `(\S+) .*\bidle=(\d+) `)

// isAlive looks for a tool's connections, on one of which it reports its lag to every node each second.
func (r *follower) isAlive(ctx context.Context, address, holder string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	list, err := r.Dialer.Client(address).ClientList(ctx).Result()
	for _, client := range clientPattern.FindAllStringSubmatch(list, -1) {
		if idle, _ := strconv.Atoi(client[2]); client[1] == holder && idle < silentAfter {
			return true, nil
		}
	}
	return false, remote.Explain(address, err)
}

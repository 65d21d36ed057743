// Package lag has a tool tell every node of a cluster how far it has come in following
// changes. The nodes show that in INFO and in their metrics, where status finds it.
package lag

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/observe/followers"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
)

// The kinds of follower.
const (
	Standby = followers.Standby
	Backup  = followers.Backup
	Changes = followers.Changes
	Source  = followers.Source
)

// Reporter reports for one follower.
type Reporter struct {
	dialer  *remote.Dialer
	cluster *slotmap.Tracker
	name    string
	// reached is in Unix milliseconds, or 0.
	reached atomic.Int64
	// ended reports whether the tool has been told to end.
	ended   func() error
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start reports to the cluster of the node at address, until Stop. The name may be any text.
// The seeds are other nodes of it, for when that one is down.
func Start(ctx context.Context, dialer *remote.Dialer, address string, kind followers.Kind, name string, seeds ...string) *Reporter {
	r := &Reporter{dialer: dialer.Fork(), name: followers.CleanName(name), ended: ctx.Err}
	r.cluster = slotmap.NewMemberTracker(r.dialer, append([]string{address}, seeds...)...)
	ctx, r.stop = context.WithCancel(ctx)
	_ = r.cluster.Refresh(ctx) // Here and below: a report that is lost shows as lag.
	r.running.Go(func() {
		for pulse.Sleep(ctx, followers.Interval) == nil {
			_ = r.cluster.Refresh(ctx)
		}
	})
	r.running.Go(func() {
		for ctx.Err() == nil {
			next := time.Now().Add(followers.Interval)
			_ = tellAll(ctx, r.dialer, r.cluster.Nodes(), string(kind), r.name, r.reached.Load())
			_ = pulse.Sleep(ctx, time.Until(next))
		}
	})
	return r
}

// Reached says that the follower has every change up to a time or, if that is zero, no whole moment.
func (r *Reporter) Reached(t time.Time) { r.reached.Store(max(0, t.UnixMilli())) }

// Stop ends the reports. If the context of Start has ended, the tool was stopped on
// purpose, and the nodes forget it. Otherwise they show it falling behind.
func (r *Reporter) Stop() { r.end(r.ended() != nil) }

// Leave is Stop for a follower whose work is done.
func (r *Reporter) Leave() { r.end(true) }

func (r *Reporter) end(forget bool) {
	r.stop()
	if r.running.Wait(); forget {
		_ = tellAll(context.Background(), r.dialer, r.cluster.Nodes(), "FORGET", r.name)
	}
	r.dialer.Close()
}

// Forget has the cluster of the node at address forget a follower.
func Forget(ctx context.Context, dialer *remote.Dialer, address, name string) error {
	cluster := slotmap.NewMemberTracker(dialer, address)
	if err := cluster.Refresh(ctx); err != nil {
		return err
	}
	return tellAll(ctx, dialer, cluster.Nodes(), "FORGET", followers.CleanName(name))
}

func tellAll(ctx context.Context, dialer *remote.Dialer, nodes []string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, followers.Interval)
	defer cancel()
	failures := make([]error, len(nodes))
	var telling sync.WaitGroup
	for i, node := range nodes {
		telling.Go(func() {
			failures[i] = remote.Explain(node, dialer.Client(node).Do(ctx, append([]any{"CLUSTER", "FOLLOWER"}, args...)...).Err())
		})
	}
	telling.Wait()
	return errors.Join(failures...)
}

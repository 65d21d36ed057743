// Package operator changes the shape of a cluster for "shoal cluster". It drives
// nodes from outside, through the commands that any client has, and imports
// nothing of a server.
//
// A command keeps no state. It reads the cluster, works out what is left to do,
// does that, and waits until the nodes agree. So it can be run again after an
// interrupt at any point. What it has read may change at any time, so whatever could
// lose data is sent as a command that tests its own conditions.
package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/operator/progress"
	"shoal/internal/wire/remote"
)

const (
	pollInterval  = 20 * time.Millisecond
	surveyTimeout = 2 * time.Second
)

// Operator runs commands on clusters.
type Operator struct {
	Dialer *remote.Dialer
	Report *progress.Reporter
	// DryRun makes a command stop once it has said what it would do.
	DryRun bool
	// Timeout bounds each wait for the nodes to agree. Copying data has no bound.
	Timeout time.Duration
}

// cluster is a report, with the address that it was asked of.
type cluster struct {
	*status.Report
	seed string
}

// open checks an address that the user gave, and returns the node there with its cluster.
func (o *Operator) open(ctx context.Context, address string) (cluster, *status.Node, error) {
	id, err := o.identify(ctx, address)
	if err != nil {
		return cluster{}, nil, err
	}
	c, err := o.survey(ctx, address)
	if err != nil {
		return c, nil, err
	}
	_, node := c.find(id)
	if node == nil || node.Facts == nil {
		return c, nil, fmt.Errorf("%s is cut off from its cluster: name another node", address)
	}
	if node.Facts.Split {
		return c, nil, fmt.Errorf("the cluster of %s has split in two: see shoal cluster status", address)
	}
	return c, node, nil
}

func (o *Operator) survey(ctx context.Context, seed string) (cluster, error) {
	report, err := status.Gather(ctx, o.Dialer.Client, seed, surveyTimeout)
	return cluster{report, seed}, err
}

// resurvey reads a cluster again, from another node if the seed has gone.
func (o *Operator) resurvey(ctx context.Context, old cluster) (cluster, error) {
	c, err := o.survey(ctx, old.seed)
	for _, node := range old.Nodes() {
		if err != nil && node.Up() {
			c, err = o.survey(ctx, node.Address)
		}
	}
	return c, err
}

// find returns the node with an id, and the index of its shard.
func (c cluster) find(id string) (int, *status.Node) {
	for i := range c.Shards {
		for node := range c.Shards[i].Nodes() {
			if node.ID == id {
				return i, node
			}
		}
	}
	return plan.Nobody, nil
}

func (c cluster) size() (nodes int) {
	for range c.Nodes() {
		nodes++
	}
	return nodes
}

// serving lists the shards that have slots, but for one.
func (c cluster) serving(except int) (shards []int) {
	for i, shard := range c.Shards {
		if i != except && len(shard.Slots) > 0 {
			shards = append(shards, i)
		}
	}
	return shards
}

func (c cluster) hasSlots() bool { return len(c.serving(plan.Nobody)) > 0 }

func (c cluster) owners() *plan.Owners {
	owners := (*plan.Owners)(slices.Repeat([]int{plan.Nobody}, len(plan.Owners{})))
	for i, shard := range c.Shards {
		for _, span := range shard.Slots {
			for slot := range span.All() {
				owners[slot] = i
			}
		}
	}
	return owners
}

func site(node *status.Node) plan.Site { return plan.Site{Zone: node.Zone, Host: node.Host} }

// say announces a step, which a dry run only would take. The format begins with a verb.
func (o *Operator) say(format string, args ...any) {
	lead := "Will "
	if o.DryRun {
		lead = "Would "
	}
	o.Report.Say(lead+format+".", args...)
}

func (o *Operator) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, o.Timeout, fmt.Errorf("gave up after %s", o.Timeout))
}

// insist sends a command until the node answers OK. A node answers OK to a
// change that is already true.
func (o *Operator) insist(ctx context.Context, address, goal string, command ...any) error {
	return o.awaitNode(ctx, address, goal, func(ctx context.Context, client *redis.Client) error { return client.Do(ctx, command...).Err() })
}

// demand is insist for a command with a condition, whose refusal is final.
func (o *Operator) demand(ctx context.Context, address, goal string, command ...any) error {
	var refusal error
	err := o.awaitNode(ctx, address, goal, func(ctx context.Context, client *redis.Client) error {
		err := client.Do(ctx, command...).Err()
		if isRefusal(err) {
			refusal, err = remote.Explain(address, err), nil
		}
		return err
	})
	return errors.Join(refusal, err)
}

// isRefusal tells a node's no from a failure that may pass.
func isRefusal(err error) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && (strings.HasPrefix(reply.Error(), "ERR ") || redis.IsPermissionError(reply)) && !strings.HasSuffix(reply.Error(), "please try again")
}

func (o *Operator) knowledge(ctx context.Context, address string) (status.Knowledge, error) {
	known, err := status.ReadKnowledge(ctx, o.Dialer.Client(address))
	return known, remote.Explain(address, err)
}

// identify checks an address that the user gave, and returns the id of the node there.
func (o *Operator) identify(ctx context.Context, address string) (string, error) {
	client, err := o.Dialer.Node(ctx, address)
	if err != nil {
		return "", err
	}
	id, err := client.ClusterMyID(ctx).Result()
	return id, remote.Explain(address, err)
}

// awaitNode asks a node until a condition returns nil, or the timeout has passed.
func (o *Operator) awaitNode(ctx context.Context, address, goal string, condition func(context.Context, *redis.Client) error) error {
	ctx, cancel := o.bounded(ctx)
	defer cancel()
	return o.Dialer.Await(ctx, address, goal, func(client *redis.Client) error { return condition(ctx, client) })
}

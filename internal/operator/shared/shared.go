// Package shared owns "shoal cluster config" and "share-users". The nodes make each change;
// this package asks for it, and says what came of it.
package shared

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/words"
	"shoal/internal/config"
	"shoal/internal/observe/status"
	"shoal/internal/operator/progress"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

// changeTimeout is above what a node takes to wait out another that is silent, at a long node timeout.
const changeTimeout = 2 * time.Minute

// Cluster is that of the node at Address.
type Cluster struct {
	Dialer  *remote.Dialer
	Report  *progress.Reporter
	Address string
}

// List writes the settings that the cluster keeps, as the lines of a settings file.
func (c Cluster) List(ctx context.Context) error {
	client, err := c.Dialer.Node(ctx, c.Address)
	if err != nil {
		return err
	}
	report, err := status.ReadShared(ctx, client)
	if err != nil {
		return c.explain(err)
	}
	if len(report.Kept) == 0 {
		c.Report.Say("# The cluster keeps no setting.")
	}
	for _, name := range slices.Sorted(maps.Keys(report.Kept)) {
		c.Report.Say("%s %s", name, words.Quote(report.Kept[name]))
	}
	return nil
}

// Get writes a setting as a line of a settings file, and in comments the nodes that differ.
func (c Cluster) Get(ctx context.Context, name string) error {
	if !config.Shareable(name) {
		return fmt.Errorf("%.64q is no setting that a cluster can keep; docs/configuration.md lists those", name)
	}
	name = config.Name(name)
	client, err := c.Dialer.Node(ctx, c.Address)
	if err != nil {
		return err
	}
	own, err := status.ReadShared(ctx, client)
	if err != nil {
		return c.explain(err)
	}
	value, kept := own.Kept[name]
	if !kept {
		values, err := client.ConfigGet(ctx, name).Result()
		if err != nil {
			return c.explain(err)
		}
		value = values[name]
	}
	report, err := status.Compare(ctx, c.Dialer.Client, c.Address, status.DefaultTimeout)
	if err != nil {
		return err
	}
	if c.Report.Say("%s %s", name, words.Quote(value)); !kept {
		c.Report.Say("# The cluster does not keep it. This is the value on %s.", c.Address)
	}
	for _, node := range report.Nodes() {
		if node.Shared == nil {
			c.Report.Say("# %s does not tell.", node.Address)
		} else if other, has := node.Shared.InForce[name]; has && other != value {
			c.Report.Say("# %s has %s.", node.Address, words.Quote(other))
		}
	}
	return nil
}

// Set has the cluster keep a setting.
func (c Cluster) Set(ctx context.Context, name, value string) error {
	done := config.Name(name) + " is set for the whole cluster."
	if config.IsIgnored(name) {
		done += " It has no effect in Shoal."
	}
	return c.change(ctx, done, "CLUSTER", "SET-CONFIG", name, value)
}

// Unset leaves a setting to each node.
func (c Cluster) Unset(ctx context.Context, name string) error {
	return c.change(ctx, "The cluster does not keep "+config.Name(name)+" now.", "CLUSTER", "UNSET-CONFIG", name)
}

// change uses one connection, which stays logged in even if the change is to its password.
func (c Cluster) change(ctx context.Context, done string, command ...any) error {
	client, err := c.Dialer.Node(ctx, c.Address)
	if err != nil {
		return err
	}
	client = client.WithTimeout(changeTimeout)
	if err := client.Do(ctx, command...).Err(); err != nil {
		return c.explain(err)
	}
	c.Report.Say("%s", done)
	// The change stands even if this user may not hear who lacks it.
	if report, err := status.ReadShared(ctx, client); err == nil && len(report.Behind) > 0 {
		known, err := status.ReadKnowledge(ctx, client)
		for _, id := range report.Behind {
			if err == nil && known.Topology.Node(id) != nil {
				c.Report.Say("%s is out of reach, and will adopt it on contact.", known.Topology.Node(id).Address())
			}
		}
	}
	return nil
}

func (c Cluster) explain(err error) error {
	if redis.HasErrorPrefix(err, "unknown subcommand") {
		return errors.New(c.Address + " runs a release that is too old for this; upgrade every node first")
	}
	return remote.Explain(c.Address, err)
}

// ShareUsers gives every node the users of this one, and first says what that changes.
func (c Cluster) ShareUsers(ctx context.Context, dryRun bool) error {
	if _, err := c.Dialer.Node(ctx, c.Address); err != nil {
		return err
	}
	wanted, err := c.users(ctx, c.Address)
	if err != nil {
		return err
	}
	report, err := status.Gather(ctx, c.Dialer.Client, c.Address, status.DefaultTimeout)
	if err != nil {
		return err
	}
	lead, alike := "Will", true
	if dryRun {
		lead = "Would"
	}
	for _, node := range report.Nodes() {
		var present topology.Definitions
		if err = errors.New(node.Error); node.Facts != nil {
			present, err = c.users(ctx, node.Address)
		}
		if err != nil {
			c.Report.Say("%s replace the users of %s, which cannot be read (%v).", lead, node.Address, err)
			alike = false
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(present.Changes(wanted))) {
			verb := "change"
			if alike = false; present[name] == "" {
				verb = "add"
			} else if wanted[name] == "" {
				verb = "delete"
			}
			c.Report.Say("%s %s user %s on %s.", lead, verb, words.Quote(name), node.Address)
		}
	}
	if alike {
		c.Report.Say("The nodes' users are alike.")
	}
	if dryRun {
		return nil
	}
	return c.change(ctx, "The users of "+c.Address+" are the cluster's.", "CLUSTER", "SHARE-USERS")
}

func (c Cluster) users(ctx context.Context, address string) (topology.Definitions, error) {
	lines, err := c.Dialer.Client(address).ACLList(ctx).Result()
	users := topology.Definitions{}
	for _, line := range lines {
		name, rules, _ := strings.Cut(strings.TrimPrefix(line, "user "), " ")
		users[name] = rules
	}
	return users, remote.Explain(address, err)
}

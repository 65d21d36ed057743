package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/internal/observe/status"
	"shoal/internal/wire/remote"
)

// maxKeysShown is how many keys of a transaction are listed for each master.
const maxKeysShown = 20

// Settling chooses transactions in doubt, and their outcome.
type Settling struct {
	IDs []string
	// All chooses every one whose home is not up.
	All           bool
	Commit, Abort bool
	// Force allows one whose home is up.
	Force bool
}

// A doubt is one master's part in a transaction.
type doubt struct {
	status.Doubt
	master *status.Node
}

// doubts asks each master that has any.
func (o *Operator) doubts(ctx context.Context, c cluster) (found []doubt, err error) {
	for _, node := range c.Nodes() {
		if node.Facts == nil || node.Facts.CrossShard.InDoubt == 0 {
			continue
		}
		own, err := status.ReadDoubts(ctx, o.Dialer.Client(node.Address))
		if err != nil {
			return nil, remote.Explain(node.Address, err)
		}
		for _, d := range own {
			found = append(found, doubt{d, node})
		}
	}
	slices.SortStableFunc(found, func(a, b doubt) int { return strings.Compare(a.ID, b.ID) })
	return found, nil
}

// isPassing tells the transactions of a working cluster, which are in doubt for a moment each.
func (c cluster) isPassing(d doubt) bool {
	_, up := c.DescribeHome(d.Doubt)
	return up && d.Age() < status.StuckAfter
}

// Settle gives the chosen transactions one outcome on every master that has them in doubt.
// With none chosen it lists them.
func (o *Operator) Settle(ctx context.Context, address string, choice Settling) error {
	chooses := choice.All || len(choice.IDs) > 0
	if chooses != (choice.Commit || choice.Abort) {
		return errors.New("to settle, give ids or --all, and --abort or --commit; to list, give none of them")
	}
	c, _, err := o.open(ctx, address)
	if err != nil {
		return err
	}
	found, err := o.doubts(ctx, c)
	if err != nil {
		return err
	}
	if found = slices.DeleteFunc(found, c.isPassing); !chooses {
		return o.listDoubts(c, found, address)
	}
	if found, err = c.choose(found, choice, address); err != nil {
		return err
	}
	outcome := "abort"
	if choice.Commit {
		outcome = "commit"
	}
	for _, d := range found {
		if o.say("%s %s on %s", outcome, d.ID, d.master.Address); o.DryRun {
			continue
		}
		if err := o.demand(ctx, d.master.Address, "settle it", "CLUSTER", "SETTLE", d.ID, outcome); err != nil {
			return fmt.Errorf("%w; list what is left with shoal cluster settle %s", err, address)
		}
	}
	if len(found) == 0 {
		o.Report.Say("No transaction is in doubt.")
	} else if !o.DryRun {
		o.Report.Say("Settled.")
	}
	o.sayUnasked(c)
	return nil
}

func (c cluster) choose(found []doubt, choice Settling, address string) ([]doubt, error) {
	for _, id := range choice.IDs {
		if !slices.ContainsFunc(found, func(d doubt) bool { return d.ID == id }) {
			return nil, fmt.Errorf("no master that answers has %q in doubt: list them with shoal cluster settle %s", id, address)
		}
	}
	found = slices.DeleteFunc(found, func(d doubt) bool { return !choice.All && !slices.Contains(choice.IDs, d.ID) })
	for _, d := range found {
		if home, up := c.DescribeHome(d.Doubt); up && !choice.Force {
			return nil, fmt.Errorf("the home of %s is %s, which is up and knows the outcome: see shoal cluster status, or add --force", d.ID, home)
		}
	}
	return found, nil
}

func (o *Operator) listDoubts(c cluster, found []doubt, address string) error {
	for i, d := range found {
		if i == 0 || found[i-1].ID != d.ID {
			home, _ := c.DescribeHome(d.Doubt)
			o.Report.Say("%s, from %s:", d.ID, home)
		}
		o.Report.Say("  on %s for %v: %s", d.master.Address, d.Age().Round(time.Second), status.SpellKeys([]status.Doubt{d.Doubt}, maxKeysShown))
	}
	if len(found) == 0 {
		o.Report.Say("No transaction is in doubt.")
	}
	if o.sayUnasked(c); len(found) > 0 {
		return fmt.Errorf("nothing was settled; if a home is gone for good, run: shoal cluster settle %s ID --abort (or --commit)", address)
	}
	return nil
}

func (o *Operator) sayUnasked(c cluster) {
	for _, shard := range c.Shards {
		if shard.Master.Facts == nil && len(shard.Slots) > 0 {
			o.Report.Say("What %s has in doubt is unknown until it answers.", shard.Master.Address)
		}
	}
}

// isNoHome refuses to remove a dead master while others wait for outcomes that only its shard may know.
func (o *Operator) isNoHome(ctx context.Context, c cluster, master *status.Node, force bool) error {
	found, err := o.doubts(ctx, c)
	if err != nil && !force {
		return err
	}
	i := slices.IndexFunc(found, func(d doubt) bool { return d.Home == master.ID })
	switch {
	case i < 0:
	case !force:
		return fmt.Errorf("%s is down, and %s waits for it to give the outcome of a transaction: bring it back, or see shoal cluster settle %s",
			master.Address, found[i].master.Address, c.seed)
	default:
		o.Report.Say("Transactions of %s stay in doubt, and their keys wait, until you settle them: see shoal cluster settle %s.", master.Address, c.seed)
	}
	return nil
}

package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/observe/status"
	"shoal/internal/wire/remote"
)

// Clearing chooses among the reports of writes that may have been lost.
type Clearing struct {
	// Names are the epochs of promotions and the names of set-aside files, as status shows them.
	Names []string
	// All chooses every report that there is.
	All bool
	// Delete also deletes the chosen files.
	Delete bool
}

// A finding is one such report, with the command that clears it.
type finding struct {
	name, text string
	address    string
	command    []any
	isFile     bool
	// cleared is set for a file that is only left to be deleted.
	cleared bool
}

// ClearLosses ends the chosen reports. With none chosen it lists them. Naming them
// keeps one that arose after the operator looked from being cleared unseen.
func (o *Operator) ClearLosses(ctx context.Context, address string, choice Clearing) error {
	c, _, err := o.open(ctx, address)
	if err != nil {
		return err
	}
	found, unasked, err := o.findings(ctx, c)
	if err != nil {
		return err
	}
	if !choice.All && len(choice.Names) == 0 {
		return o.list(found, unasked, address)
	}
	for _, name := range choice.Names {
		if !slices.ContainsFunc(found, func(f finding) bool { return f.name == name }) {
			return errors.Join(fmt.Errorf("no node that answers reports %q: list the reports with shoal cluster clear-losses %s", name, address), unasked)
		}
	}
	for _, f := range found {
		switch deletes := choice.Delete && f.isFile; {
		case !choice.All && !slices.Contains(choice.Names, f.name), f.cleared && !deletes:
			continue
		case deletes:
			o.say("delete the file, and clear: %s", f.text)
			f.command = append(f.command, "DELETE")
		default:
			o.say("clear: %s", f.text)
		}
		if o.DryRun {
			continue
		}
		if err := o.Dialer.Client(f.address).Do(ctx, f.command...).Err(); err != nil {
			return remote.Explain(f.address, err)
		}
	}
	if o.DryRun {
		return nil
	}
	if _, err := o.awaitAgreement(ctx, c); err != nil {
		return err
	}
	if choice.All && unasked != nil {
		return unasked
	}
	o.Report.Say("Cleared.")
	return nil
}

// findings also returns an error that names the nodes whose files are unknown.
func (o *Operator) findings(ctx context.Context, c cluster) (found []finding, unasked, err error) {
	known, err := o.knowledge(ctx, c.Source)
	if err != nil {
		return nil, nil, err
	}
	for _, l := range known.Topology.Losses {
		found = append(found, finding{
			name: strconv.FormatUint(l.Epoch, 10), text: "writes may have been lost by " + c.Describe(status.LossOf(l)),
			address: c.Source, command: []any{"CLUSTER", "CLEAR-LOSSES", l.Epoch}, cleared: l.Cleared,
		})
	}
	var silent []string
	for _, node := range c.Nodes() {
		if node.Facts == nil {
			silent = append(silent, node.Address)
			continue
		}
		known, err := o.knowledge(ctx, node.Address)
		if err != nil {
			return nil, nil, err
		}
		for _, f := range known.SetAside {
			found = append(found, finding{
				name: f.Name, text: f.Describe(node.Address), isFile: true,
				address: node.Address, command: []any{"CLUSTER", "CLEAR-SET-ASIDE", f.Name}, cleared: f.Cleared,
			})
		}
	}
	if len(silent) > 0 {
		unasked = fmt.Errorf("what %s may have set aside is unknown until it answers", strings.Join(silent, " or "))
	}
	return found, unasked, nil
}

func (o *Operator) list(found []finding, unasked error, address string) error {
	var open []string
	for _, f := range found {
		switch {
		case !f.cleared:
			o.Report.Say("%q: %s.", f.name, f.text)
			open = append(open, f.name)
		case f.isFile:
			o.Report.Say("%q, cleared and kept: %s.", f.name, f.text)
		}
	}
	if len(open) > 0 {
		return errors.Join(fmt.Errorf("nothing was cleared; once you have dealt with these, run: shoal cluster clear-losses %s %s", address, strings.Join(open, " ")), unasked)
	}
	if unasked == nil {
		o.Report.Say("No loss is reported.")
	}
	return unasked
}

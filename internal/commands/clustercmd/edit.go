package clustercmd

import (
	"context"
	"errors"
	"slices"
	"strings"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
)

// request is one subcommand that changes the cluster.
type request struct {
	// args are those after the subcommand's name.
	args    [][]byte
	cluster *cluster.Cluster
	replay  func(records []byte) (int, error)
	self    topology.NodeID
	// draft is the topology with the transaction's earlier changes applied.
	draft *topology.Topology
}

// step is what a request comes to: a change for the voters, or else an action.
type step struct {
	change topology.Change
	act    func(context.Context) error
	// reply, if set, replaces OK.
	reply func(w *resp.Writer, after *topology.Topology)
}

// edit checks a request and works out its step. It changes nothing.
type edit func(r request) (step, error)

func (f *family) editSpecs() []*engine.Spec {
	batch := &engine.Batch{Run: f.runBatch}
	var specs []*engine.Spec
	for _, e := range slices.Concat(slotEdits(), memberEdits(), removalEdits(), lossEdits(), standbyEdits()) {
		spec := &e.Spec
		spec.Flags, spec.Batch, spec.Run = spec.Flags|changing, batch, f.runAlone
		f.edits[spec.Name] = e.edit
		specs = append(specs, spec)
	}
	return specs
}

// editSpec declares a subcommand that changes the cluster.
type editSpec struct {
	engine.Spec
	edit edit
}

func (f *family) plan(c *engine.Call, args [][]byte, draft *topology.Topology) (step, error) {
	return f.edits[strings.ToUpper(string(args[1]))](request{args[2:], f.cluster, f.Replay, f.cluster.View().Self, draft})
}

func (f *family) runAlone(c *engine.Call) error {
	s, err := f.plan(c, c.Args, f.report(c).Topology)
	if err == nil {
		err = f.take(c, s)
	}
	f.answer(c, s, err)
	return nil
}

// take goes on if the client leaves, so that a command that was read takes effect.
func (f *family) take(c *engine.Call, s step) error {
	ctx := context.WithoutCancel(c.Context())
	if s.act != nil {
		return s.act(ctx)
	}
	return f.cluster.Commit(ctx, s.change)
}

func (f *family) answer(c *engine.Call, s step, err error) {
	switch {
	case err != nil:
		c.Reply.Error(engine.ErrorText(worded(err)))
	case s.reply != nil:
		s.reply(c.Reply, f.cluster.Topology())
	default:
		c.Reply.OK()
	}
}

// runBatch commits a transaction's changes as one. As in Redis, a command that
// fails does not stop the others. An action, such as MEET, runs in its place,
// and so divides the changes before it from those after it.
func (f *family) runBatch(c *engine.Call, requests [][][]byte) {
	if f.cluster == nil {
		for range requests {
			c.Reply.Error(string(errDisabled))
		}
		return
	}
	f.cluster.CatchUp(c.Context())
	g := group{draft: f.cluster.Topology()}
	for _, args := range requests {
		s, err := f.plan(c, args, g.draft)
		if err != nil || s.act == nil {
			g.add(s, err)
			continue
		}
		f.commit(c, g)
		f.answer(c, s, f.take(c, s))
		g = group{draft: f.cluster.Topology()}
	}
	f.commit(c, g)
}

// group is the steps that are to commit together.
type group struct {
	draft    *topology.Topology
	steps    []step
	refusals []error // one for each step
	changes  []topology.Change
}

func (g *group) add(s step, err error) {
	if err == nil {
		var next *topology.Topology
		if next, err = g.draft.Apply(s.change); err == nil {
			g.draft = next
		} else if errors.Is(err, topology.ErrLastVoter) {
			err = nil // The leader appoints another first.
		}
	}
	if err == nil {
		g.changes = append(g.changes, s.change)
	}
	g.steps, g.refusals = append(g.steps, s), append(g.refusals, err)
}

func (f *family) commit(c *engine.Call, g group) {
	var failure error
	if len(g.changes) > 0 {
		failure = f.cluster.Commit(context.WithoutCancel(c.Context()), g.changes...)
	}
	for i, s := range g.steps {
		if g.refusals[i] != nil {
			f.answer(c, s, g.refusals[i])
		} else {
			f.answer(c, s, failure)
		}
	}
}

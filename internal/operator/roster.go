package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/wire/remote"
)

// maxDials bounds the nodes that are greeted at once.
const maxDials = 64

// listed is a node that the user's addresses lead to.
type listed struct {
	// address has an IP, and given indexes the user's address that led to it.
	address string
	given   int
	id      string
	// node is as own, its cluster, has it. Both are unset if there is an error.
	node *status.Node
	own  cluster
	err  error
}

// roster is the listed nodes in order of preference, and the cluster that they are to form.
type roster struct {
	cluster
	listed []listed
}

// discover finds out who is at the addresses. The cluster is unset if nobody is.
func (o *Operator) discover(ctx context.Context, addresses []string) (r roster, err error) {
	for i, address := range addresses {
		host, port, _ := net.SplitHostPort(address) // it has been checked
		ips, err := lookUp(ctx, host)
		if err != nil {
			r.listed = append(r.listed, listed{address: address, given: i, err: remote.Explain(address, err)})
		}
		for _, ip := range ips {
			r.listed = append(r.listed, listed{address: net.JoinHostPort(ip.String(), port), given: i})
		}
	}
	var greeting errgroup.Group
	greeting.SetLimit(maxDials)
	for i := range r.listed {
		if l := &r.listed[i]; l.err == nil {
			greeting.Go(func() error { l.id, l.err = o.identify(ctx, l.address); return nil })
		}
	}
	_ = greeting.Wait() // each has its own error
	for i := range r.listed {
		if err := o.place(ctx, &r, &r.listed[i]); err != nil {
			return r, err
		}
	}
	r.sort()
	return r, nil
}

// place finds the cluster of a listed node, and makes that the roster's if it is the one with slots, or the largest.
func (o *Operator) place(ctx context.Context, r *roster, l *listed) error {
	if l.err != nil {
		return nil
	}
	if r.Report != nil {
		if _, l.node = r.find(l.id); l.node != nil {
			l.own = r.cluster
			return nil
		}
	}
	switch l.own, l.node, l.err = o.open(ctx, l.address); {
	case l.err != nil:
	case r.Report != nil && r.hasSlots() && l.own.hasSlots():
		return lasting{fmt.Errorf("%s and %s are in two clusters that each have slots: name the nodes of one", r.seed, l.address)}
	case r.Report == nil, l.own.hasSlots(), !r.hasSlots() && l.own.size() > r.size():
		r.cluster = l.own
	}
	return nil
}

// sort orders the nodes behind one name by their own host names, with pod-9 before pod-10.
// One that does not answer may be any of them, so it comes first.
func (r *roster) sort() {
	name := func(l listed) string {
		if l.err != nil {
			return ""
		}
		return "." + l.node.Hostname
	}
	slices.SortStableFunc(r.listed, func(a, b listed) int {
		return cmp.Or(cmp.Compare(a.given, b.given), compareNames(name(a), name(b)))
	})
	seen := map[string]bool{}
	r.listed = slices.DeleteFunc(r.listed, func(l listed) bool {
		identity := cmp.Or(l.id, l.address)
		defer func() { seen[identity] = true }()
		return seen[identity]
	})
}

func compareNames(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

func isName(address string) bool { _, err := netip.ParseAddrPort(address); return err != nil }

// skipsNobody is the condition that a name for many nodes leaves out no member that would be wanted.
// DNS does so while a pod restarts, and a spare one, which may be about to be deleted, would take its place.
func (r roster) skipsNobody(g Goal) error {
	if len(r.listed) < g.nodes() {
		return nil
	}
	last := r.listed[g.nodes()-1]
	isPeer := func(l listed) bool { return l.given == last.given && l.address != last.address }
	if last.err != nil || !isName(g.Addresses[last.given]) || len(g.Addresses) > 1 && !slices.ContainsFunc(r.listed, isPeer) {
		return nil
	}
	for _, member := range r.Nodes() {
		// One that has come back empty has another id.
		isThere := func(l listed) bool { return l.err == nil && (l.id == member.ID || l.node.Hostname == member.Hostname) }
		if member.Hostname != "" && compareNames(member.Hostname, last.node.Hostname) < 0 && !slices.ContainsFunc(r.listed, isThere) {
			return fmt.Errorf("%s does not lead to %s, which ranks before %s: if that node is to go, run shoal cluster remove-node %.8s --via %s",
				g.Addresses[last.given], member.Hostname, last.node.Hostname, member.ID, r.seed)
		}
	}
	return nil
}

// vet returns a listed node as the cluster has it or would, or why it cannot take its place now.
func (o *Operator) vet(ctx context.Context, r roster, l listed) (*status.Node, error) {
	if reply, refused := errors.AsType[redis.Error](l.err); refused && !redis.IsLoadingError(reply) {
		return nil, lasting{l.err}
	} else if l.err != nil {
		return nil, l.err
	}
	_, member := r.find(l.id)
	switch {
	case member != nil && !member.Up():
		return nil, fmt.Errorf("%s is out of touch with the other nodes", l.address)
	case member != nil && (r.size() > 1 || r.hasSlots()):
		return member, nil
	case l.node.Facts == nil:
		return nil, fmt.Errorf("%s does not answer (%s)", l.address, l.node.Error)
	case l.node.Facts.Keys > 0 && !o.isMereCopy(ctx, r.cluster, l.address):
		return nil, lasting{holdsKeys(l.address, l.node)}
	}
	for _, peer := range l.own.Nodes() {
		if !slices.ContainsFunc(r.listed, func(l listed) bool { return l.id == peer.ID }) {
			return nil, lasting{taken(l.address, l.own)}
		}
	}
	// A node learns its own address when it meets another.
	newcomer := *l.node
	newcomer.Address = l.address
	newcomer.Host, _, _ = net.SplitHostPort(l.address)
	return &newcomer, nil
}

// isMereCopy reports whether a master with slots has all of the log that a node had when it left
// the cluster, by the test of a partial sync. CLUSTER DROP-COPY tests that it has had no slots since.
func (o *Operator) isMereCopy(ctx context.Context, c cluster, address string) bool {
	replication := func(address string) remote.Info {
		return remote.Info(o.Dialer.Client(address).Info(ctx, "replication").Val())
	}
	own := replication(address)
	history, end := own.Field("master_replid2"), own.Int("second_repl_offset")-1
	if own.Field("role") != "master" { // It has yet to begin a history of its own.
		history, end = own.Field("master_replid"), own.Int("master_repl_offset")
	}
	// Two nodes that give no answer must not pass for having one history.
	return history != "" && end >= 0 && slices.ContainsFunc(c.serving(plan.Nobody), func(shard int) bool {
		if !c.Shards[shard].Master.Up() {
			return false
		}
		theirs := replication(c.Shards[shard].Master.Address)
		return theirs.Field("master_replid") == history && theirs.Int("master_repl_offset") >= end ||
			theirs.Field("master_replid2") == history && theirs.Int("second_repl_offset") > end
	})
}

package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shoal/internal/config"
	"shoal/internal/topology"
)

// The kinds of risk in which nodes differ.
const (
	usersDiffer    = "users-differ"
	usersNotTaken  = "users-not-taken"
	usersForced    = "users-forced"
	settingDiffers = "setting-differs"
	settingRefused = "setting-refused"
	sharedLag      = "shared-lag"
)

// vital are the settings by which a failover or a move changes what clients can do, or what they may lose.
var vital = strings.Fields(`maxmemory maxmemory-policy cluster-write-ack cluster-node-timeout cluster-require-full-coverage
	min-replicas-to-write notify-keyspace-events proto-max-bulk-len`)

// checkDrift finds the differences in users and settings. A node that lags is reported for that alone.
func (a *Assessment) checkDrift() {
	telling := a.matching(func(_ *Shard, n *Node) bool { return n.Shared != nil })
	if len(telling) == 0 {
		return
	}
	latest := slices.MaxFunc(telling, func(x, y *Node) int { return cmp.Compare(x.Shared.Revision, y.Shared.Revision) }).Shared
	lags := func(_ *Shard, n *Node) bool {
		if n.Shared != nil && !n.Facts.Loading {
			return n.Shared.Revision < latest.Revision
		}
		return slices.Contains(latest.Behind, topology.NodeID(n.ID))
	}
	a.flag(Warning, sharedLag, lags, "The latest change to the cluster's users or settings has not reached %s.",
		"Each adopts it once it is up and in touch with the voters. Until then, an old password may work there.")
	nodes := slices.DeleteFunc(telling, func(n *Node) bool { return lags(nil, n) })
	if len(nodes) == 0 {
		return
	}
	a.checkUsers(nodes)
	for _, name := range slices.Sorted(maps.Keys(latest.InForce)) {
		a.checkSetting(name, latest.Kept, nodes)
	}
}

// group is the nodes that have one value.
type group struct {
	value string
	nodes []*Node
}

// groups starts with the largest. Of equals, the one with the first master comes first.
func groups(nodes []*Node, valueOf func(*Node) string) (all []group) {
	for _, node := range nodes {
		value := valueOf(node)
		i := slices.IndexFunc(all, func(g group) bool { return g.value == value })
		if i < 0 {
			i, all = len(all), append(all, group{value: value})
		}
		all[i].nodes = append(all[i].nodes, node)
	}
	slices.SortStableFunc(all, func(x, y group) int { return cmp.Compare(len(y.nodes), len(x.nodes)) })
	return all
}

func outside(all []group, value string) (nodes []*Node) {
	for _, g := range all {
		if g.value != value {
			nodes = append(nodes, g.nodes...)
		}
	}
	return nodes
}

func (a *Assessment) checkUsers(nodes []*Node) {
	settle := func(from *Node) string {
		advice := "Compare ACL LIST on them. " + tool("share-users", from.Address) + " gives all nodes the users of that one; name another if its are right."
		if a.upgrading() {
			return "Finish the upgrade first. " + advice
		}
		return advice
	}
	if all := groups(nodes, func(n *Node) string { return n.Shared.UsersDigest }); len(all) > 1 {
		others := outside(all, all[0].value)
		a.add(Warning, usersDiffer, others, fmt.Sprintf("The users of %s differ from those of %s, so a failover may lock clients out.",
			addresses(others), addresses(all[0].nodes)), settle(all[0].nodes[0]))
	}
	among := func(test func(*topology.SharedReport) bool) []*Node {
		return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !test(n.Shared) })
	}
	if own := among(func(s *topology.SharedReport) bool { return len(s.OwnUsers) > 0 }); len(own) > 0 {
		from := slices.Concat(among(func(s *topology.SharedReport) bool { return len(s.OwnUsers) == 0 }), own)[0]
		a.add(Warning, usersDiffer, own, fmt.Sprintf("The cluster's definition of %s is not in force on %s, so a failover may lock clients out.",
			userNames(own, func(s *topology.SharedReport) []string { return s.OwnUsers }), addresses(own)), settle(from))
	}
	if stale := among(func(s *topology.SharedReport) bool { return len(s.NotTaken) > 0 }); len(stale) > 0 {
		a.add(Notice, usersNotTaken, stale, fmt.Sprintf("A change to %s in the settings of %s was not taken, since it would bring back what has been replaced.",
			userNames(stale, func(s *topology.SharedReport) []string { return s.NotTaken }), addresses(stale)),
			"If it was meant, make it with ACL SETUSER. This notice ends at the node's next start.")
	}
	if forced := among(func(s *topology.SharedReport) bool { return s.Forced }); len(forced) > 0 {
		a.add(Notice, usersForced, forced, config.ForceUsersFlag+" was given to "+addresses(forced)+", and brings back the passwords in its settings at each start.",
			"Start it without that flag the next time.")
	}
}

func userNames(nodes []*Node, of func(*topology.SharedReport) []string) string {
	var names []string
	for _, node := range nodes {
		names = append(names, of(node.Shared)...)
	}
	slices.Sort(names)
	if names[0] == "" {
		return "some users"
	}
	return "user " + some(slices.Compact(names))
}

func (a *Assessment) checkSetting(name string, keptValues map[string]string, nodes []*Node) {
	kept, isKept := keptValues[name]
	var having []*Node
	for _, node := range nodes {
		if cause := node.Shared.Refused[name]; cause != "" {
			a.add(Warning, settingRefused, []*Node{node}, fmt.Sprintf("%s cannot take the cluster's %s of %s: %s.", node.Address, name, shellWord(kept), cause),
				fmt.Sprintf("Remove the cause and restart it, or give all nodes its value with %s.", a.setShared(name, node.Shared.InForce[name])))
		} else if _, has := node.Shared.InForce[name]; has { // A node of another release may lack it.
			having = append(having, node)
		}
	}
	all := groups(having, func(n *Node) string { return n.Shared.InForce[name] })
	if len(all) == 0 || len(all) == 1 && (!isKept || all[0].value == kept) {
		return
	}
	var shares []string
	for _, g := range all {
		shares = append(shares, shellWord(g.value)+" on "+addresses(g.nodes))
	}
	problem, grade, usual := name+" is "+strings.Join(shares[:min(len(shares), 4)], "; "), Notice, all[0].value
	if slices.Contains(vital, name) && (isKept || !a.sizedByShard(name)) {
		grade = Warning
	}
	advice := "Restart the others with " + name + " " + shellWord(usual) + ", unless that is intended."
	switch {
	case isKept:
		problem, usual = problem+", and the cluster's is "+shellWord(kept), kept
		advice = "Put that in force again with " + a.setShared(name, usual) + "."
	case config.Shareable(name) && !a.upgrading():
		advice = "Give all nodes one value, with " + a.setShared(name, usual) + " or " + a.setShared(name, all[1].value) + "."
	}
	a.add(grade, settingDiffers, outside(all, usual), problem+".", advice)
}

// sizedByShard reports whether the setting is maxmemory, and each shard has one limit: hosts may differ in size.
func (a *Assessment) sizedByShard(name string) bool {
	return name == "maxmemory" && len(a.matching(func(s *Shard, n *Node) bool {
		return n.Shared != nil && (n.Shared.InForce[name] == "0" || s.Master.Shared != nil && s.Master.Shared.InForce[name] != n.Shared.InForce[name])
	})) == 0
}

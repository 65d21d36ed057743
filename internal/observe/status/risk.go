package status

import (
	"cmp"
	"fmt"
	"slices"
)

// Grade says how urgent a risk is.
type Grade string

// The grades, from the most urgent.
const (
	// Critical means that requests fail, that writes may have been lost, or that the cluster cannot fail over.
	Critical Grade = "critical"
	// Warning means that the cluster serves, with less protection than it was built for.
	Warning Grade = "warning"
	// Notice means something worth knowing about a healthy cluster.
	Notice Grade = "notice"
)

// Risk is something that is wrong, or could go wrong.
type Risk struct {
	Grade Grade `json:"grade"`
	// Kind is a fixed name, for programs.
	Kind string `json:"kind"`
	// Problem and Advice are sentences of one line each. Advice has each command between
	// backticks, to be run as it stands once any word in capitals, such as NEW, is filled in.
	Problem string `json:"problem"`
	Advice  string `json:"advice"`
	// Nodes are the ids of the nodes concerned. A shard goes by its master.
	Nodes []string `json:"nodes"`
}

// Assessment is a report and what follows from it.
type Assessment struct {
	// Healthy says that no risk is above a notice.
	Healthy bool `json:"healthy"`
	// Risks start with the most urgent. Nodes that share a problem share a risk.
	Risks []Risk `json:"risks"`
	*Report
}

// Assess finds the risks in a report.
func Assess(report *Report) Assessment {
	a := Assessment{Report: report, Risks: []Risk{}}
	switch {
	case report.Standalone:
		a.checkStandalone()
	case len(a.matching(refusing)) > 0:
		a.checkSlots()
		a.checkRefusals()
		a.checkMoves()
	default:
		a.checkSlots()
		a.checkVoters()
		a.checkMasters()
		a.checkService()
		a.checkAgreement()
		a.checkSpareNodes()
		a.checkReplicas()
		a.checkMoves()
		a.checkPlacement("host", func(n *Node) string { return n.Host })
		a.checkPlacement("zone", func(n *Node) string { return n.Zone })
		a.checkBalance()
		a.checkSettings()
	}
	a.checkDrift()
	a.checkDoubts()
	a.checkFollowers()
	a.checkLosses()
	a.checkDisks()
	a.checkPersistence()
	a.checkMemory()
	a.checkTier()

	order := []Grade{Critical, Warning, Notice}
	slices.SortStableFunc(a.Risks, func(x, y Risk) int {
		return cmp.Compare(slices.Index(order, x.Grade), slices.Index(order, y.Grade))
	})
	a.Healthy = len(a.Risks) == 0 || a.Risks[0].Grade == Notice
	return a
}

func (a *Assessment) add(grade Grade, kind string, nodes []*Node, problem, advice string) {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ID
	}
	a.Risks = append(a.Risks, Risk{grade, kind, plain(problem), plain(advice), ids})
}

// flag adds one risk for all the nodes that match, if any do. Their addresses
// take the place of %s in the problem.
func (a *Assessment) flag(grade Grade, kind string, match func(*Shard, *Node) bool, problem, advice string) {
	if nodes := a.matching(match); len(nodes) > 0 {
		a.add(grade, kind, nodes, fmt.Sprintf(problem, addresses(nodes)), advice)
	}
}

// flagEach is flag for advice that has a command for each node. Those take the place of its %s.
func (a *Assessment) flagEach(grade Grade, kind string, match func(*Shard, *Node) bool, problem, advice string, command func(*Node) string) {
	a.flag(grade, kind, match, problem, fmt.Sprintf(advice, each(a.matching(match), command)))
}

func (r *Report) matching(match func(*Shard, *Node) bool) (nodes []*Node) {
	for shard, node := range r.Nodes() {
		if match(shard, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// saying matches the nodes whose facts pass a test.
func saying(test func(*Facts) bool) func(*Shard, *Node) bool {
	return func(_ *Shard, n *Node) bool { return n.Facts != nil && test(n.Facts) }
}

// serving matches the masters of the shards that have slots and pass a test.
func serving(test func(*Shard) bool) func(*Shard, *Node) bool {
	return func(s *Shard, n *Node) bool { return n == &s.Master && len(s.Slots) > 0 && test(s) }
}

func addresses(nodes []*Node) string { return each(nodes, func(n *Node) string { return n.Address }) }

// each lists what a function says of the first few nodes.
func each(nodes []*Node, say func(*Node) string) string {
	texts := make([]string, len(nodes))
	for i, node := range nodes {
		texts[i] = say(node)
	}
	return some(texts)
}

// addressOf returns a node's address, or the start of its id if it has left the cluster.
func (r *Report) addressOf(id string) string {
	if _, node := r.Find(id); node != nil {
		return node.Address
	}
	return fmt.Sprintf("the former node %.8s", id)
}

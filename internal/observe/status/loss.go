package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/topology"
)

// Loss is a promotion that may have lost acknowledged writes.
type Loss struct {
	// Epoch is the one that the promotion began, and names the loss.
	Epoch uint64    `json:"epoch"`
	At    time.Time `json:"at,omitzero"`
	// Node is the id of the promoted node.
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// SetAsideFile holds keys that a node saved before it dropped them.
type SetAsideFile struct {
	Name string `json:"name"`
	// Path is on the node's host.
	Path    string    `json:"path"`
	At      time.Time `json:"at,omitzero"`
	Reason  string    `json:"reason"`
	Keys    int64     `json:"keys"`
	Cleared bool      `json:"cleared,omitempty"`
}

// Knowledge is a node's reply to CLUSTER TOPOLOGY.
type Knowledge struct {
	topology.Report
	SetAside []SetAsideFile `json:"setAside"`
}

// ReadKnowledge asks a node for its topology, which is certain to list that node.
func ReadKnowledge(ctx context.Context, client *redis.Client) (known Knowledge, err error) {
	text, err := client.Do(ctx, "CLUSTER", "TOPOLOGY").Text()
	if err != nil {
		return known, err
	}
	if err := json.Unmarshal([]byte(text), &known); err != nil {
		return known, err
	}
	if known.Topology == nil || known.Topology.Node(known.Self) == nil {
		return known, errors.New("it does not list itself")
	}
	return known, nil
}

// LossOf converts the topology's record.
func LossOf(l topology.Loss) Loss {
	loss := Loss{Epoch: l.Epoch, Node: string(l.Node), Reason: l.Reason}
	if l.At != 0 {
		loss.At = time.UnixMilli(l.At).UTC()
	}
	return loss
}

// describeLosses asks for the details of what the nodes have counted. Where it gets
// none, the count alone is reported.
func (g *gathering) describeLosses(ctx context.Context, report *Report) {
	if g.skipLosses {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, node := range report.Nodes() {
		if f := node.Facts; f == nil || f.SetAsideFiles == 0 && (f.Losses == 0 || node.ID != report.sourceID) {
			continue
		}
		client := g.dial(g.addressOf(node))
		asking.Go(func() {
			known, err := ReadKnowledge(ctx, client)
			if err != nil {
				return
			}
			if node.SetAside = known.SetAside; node.ID == report.sourceID {
				for _, loss := range known.Topology.UnclearedLosses() {
					report.Losses = append(report.Losses, LossOf(loss))
				}
			}
		})
	}
	asking.Wait()
}

// Describe words a loss, with no capital and no full stop.
func (r *Report) Describe(l Loss) string { return plain(r.describe(l)) }

func (r *Report) describe(l Loss) string {
	return fmt.Sprintf("the promotion of %s%s, to epoch %d (%s)", r.addressOf(l.Node), when(l.At), l.Epoch, l.Reason)
}

// Describe words a file of the node at address, with no full stop.
func (f SetAsideFile) Describe(address string) string { return plain(f.describe(address)) }

func (f SetAsideFile) describe(address string) string {
	keys := "keys"
	if f.Keys > 0 {
		keys = Count(f.Keys, "key")
	}
	return fmt.Sprintf("%s set aside %s%s in %s (%s)", address, keys, when(f.At), f.Path, f.Reason)
}

func when(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return " at " + at.UTC().Format("2006-01-02 15:04:05 MST")
}

func (a *Assessment) checkLosses() {
	clearing := "`shoal cluster clear-losses " + a.Source
	if n := len(a.Losses); n > 0 {
		last, earlier := a.Losses[n-1], ""
		if n > 1 {
			earlier = ", and by " + Count(n-1, "earlier promotion")
		}
		a.add(Critical, "writes-lost", a.matching(func(_ *Shard, n *Node) bool { return n.ID == last.Node }),
			"Acknowledged writes may have been lost by "+a.describe(last)+earlier+".",
			"Start the shard's other nodes if their directories survive: one that has such writes sets them aside. Then run "+
				clearing+" "+strconv.FormatUint(last.Epoch, 10)+"`.")
	}
	details := "List them with " + clearing + "`, as a user who may run CLUSTER TOPOLOGY."
	a.flag(Critical, "writes-lost", func(_ *Shard, n *Node) bool {
		return len(a.Losses) == 0 && n.Facts != nil && n.Facts.Losses > 0 && n.Facts.Version >= a.Version
	}, "A promotion may have lost acknowledged writes, say %s.", details)

	for _, node := range a.Nodes() {
		for _, f := range node.SetAside {
			if !f.Cleared {
				a.add(Critical, "set-aside", []*Node{node}, f.describe(node.Address)+". They may exist nowhere else.",
					"With that file at hand, `shoal cluster restore --merge "+shellWord(f.Path)+" "+a.Source+
						"` adds the keys that the cluster lacks, and lists those that differ. Then run "+clearing+" "+f.Name+"`.")
			}
		}
	}
	a.flag(Critical, "set-aside", func(_ *Shard, n *Node) bool { return n.Facts != nil && n.Facts.SetAsideFiles > 0 && n.SetAside == nil },
		"Keys that may exist nowhere else were set aside by %s.", details)
}

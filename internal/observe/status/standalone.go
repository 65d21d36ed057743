package status

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

// Link is a standalone node's word on its master, or on one of its replicas. They
// are not asked: a replica may announce any address, and must not be sent a password.
type Link struct {
	Address string `json:"address"`
	Master  bool   `json:"master"`
	Up      bool   `json:"up"`
	// Lag is how many bytes of the log a replica has not acknowledged.
	Lag *int64 `json:"lag_bytes,omitempty"`
}

// standalone reports on the seed alone, as the master of a shard without slots.
func (g *gathering) standalone(ctx context.Context) (*Report, error) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	asked := time.Now()
	text, err := g.dial(g.seed).Info(ctx).Result()
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %s", g.seed, g.explain(err))
	}
	info := remote.Info(text)
	facts := parseFacts(info)
	facts.Down, facts.AnswerMillis = false, time.Since(asked).Milliseconds()
	node := Node{ID: info.Field("run_id"), Address: g.seed, InSync: true, Facts: &facts}
	node.Host, _, _ = net.SplitHostPort(g.seed) // It has been dialled.
	return &Report{
		Source: g.seed, Standalone: true, Links: parseLinks(info, facts), Unowned: topology.SlotSet{}, Moves: []Move{},
		Shards: []Shard{{Slots: topology.SlotSet{}, Master: node, Replicas: []Node{}}},
	}, nil
}

func parseLinks(info remote.Info, facts Facts) (links []Link) {
	if host := info.Field("master_host"); host != "" {
		links = append(links, Link{Address: shown(net.JoinHostPort(host, info.Field("master_port"))), Master: true, Up: facts.Linked})
	}
	for i := range info.Int("connected_slaves") {
		field := func(name string) string { return info.Subfield("slave"+strconv.FormatInt(i, 10), name) }
		links = append(links, Link{
			Address: shown(net.JoinHostPort(field("ip"), field("port"))), Up: field("state") == "online",
			Lag: new(max(0, facts.Offset-number(field("offset")))),
		})
	}
	return links
}

func (a *Assessment) checkStandalone() {
	a.flag(Critical, "loading", saying(func(f *Facts) bool { return f.Loading }),
		"%s is out of service while it loads its data.", "Wait; INFO persistence shows the progress.")
	var behind []string
	for _, link := range a.Links {
		switch {
		case link.Up:
		case link.Master:
			a.add(Warning, "master-link-down", nil, "This replica does not follow its master, "+link.Address+", so its data is old.",
				"It keeps trying. If this lasts, check the master, and read this node's log.")
		default:
			behind = append(behind, link.Address)
		}
	}
	if len(behind) > 0 {
		a.add(Warning, "replica-out-of-sync", nil, "Still receiving a full copy: "+some(behind)+".", "If this lasts, read the replica's log.")
	}
	a.flag(Notice, "no-append-only-file", saying(func(f *Facts) bool { return !f.AppendOnly }),
		"%s keeps no append-only file, so a crash loses the writes since its last snapshot.", a.appendOnlyAdvice())
}

package chaos

import "shoal/e2e/internal/netns"

// Clients and the tool reach every node, whatever is cut.

func cutOff(f *fault) error { return f.cut((*netns.Host).Isolate, f.others) }
func deafen(f *fault) error { return f.cut((*netns.Host).Deafen, f.others) }

// cutLink parts a node from the rest of its shard.
func cutLink(f *fault) error {
	return f.cut((*netns.Host).Isolate, func(n *node) []*node { return without(f.shardOf(f.view, n), n) })
}

func (f *fault) others(n *node) []*node { return without(f.nodes, n) }

func (f *fault) cut(filter func(*netns.Host, ...*netns.Host) error, from func(*node) []*node) error {
	n, err := f.seizeOne()
	if err != nil {
		return err
	}
	var hosts []*netns.Host
	for _, other := range from(n) {
		hosts = append(hosts, other.Net)
	}
	if err := filter(n.Net, hosts...); err != nil {
		return err
	}
	f.last()
	return n.Net.Isolate()
}

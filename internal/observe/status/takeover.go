package status

// TakeoverAdvice says how to go on when most voters are gone. It names a master if
// one is up, since a takeover there deposes nobody.
func (r *Report) TakeoverAdvice() string {
	where := "a node that is up"
	for _, fits := range []func(*Shard, *Node) bool{
		func(s *Shard, n *Node) bool { return n == &s.Master },
		func(_ *Shard, n *Node) bool { return n.InSync },
	} {
		if nodes := r.matching(func(s *Shard, n *Node) bool { return n.Facts != nil && fits(s, n) }); len(nodes) > 0 {
			where = nodes[0].Address
			break
		}
	}
	return "send CLUSTER FAILOVER TAKEOVER to " + where
}

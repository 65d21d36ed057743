package cluster

import "testing"

// The address book may not have been stored yet when every node moves.
func TestTheTopologyGivesPeersTheirHostNames(t *testing.T) {
	top := resharding(t)
	top.Node("a").BusPort = 10001
	if peers := peersOf(top); len(peers) == 0 || peers[0].Hostname != "alpha" {
		t.Errorf("the peers are %+v", peers)
	}
}

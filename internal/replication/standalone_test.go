package replication

import (
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"time"

	"shoal/internal/config"
)

func endpointOf(n *testNode) config.Endpoint {
	addr := netip.MustParseAddrPort(n.addr)
	return config.Endpoint{Host: addr.Addr().String(), Port: int(addr.Port())}
}

func TestAReplicaDoesNotPassForAMasterWhileItLoads(t *testing.T) {
	master := endpointOf(startNode(t, nil))
	link := loadingNode(t, nil, "--replicaof", master.Host, strconv.Itoa(master.Port)).Status().Master
	if link == nil || link.Port != master.Port || link.Up {
		t.Errorf("its link is %+v", link)
	}
}

func TestStartKeepsAReplicaOfThatIsUnderWay(t *testing.T) {
	master, n := endpointOf(startNode(t, nil)), loadingNode(t, nil)
	var starting sync.WaitGroup
	n.switching.Lock()
	starting.Go(n.Start)
	time.Sleep(20 * time.Millisecond) // for Start to reach the lock
	n.replicaOf(master)
	n.switching.Unlock()
	if starting.Wait(); n.following() == nil {
		t.Error("it is a master")
	}
}

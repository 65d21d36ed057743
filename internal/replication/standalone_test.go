package replication

import (
	"strconv"
	"sync"
	"testing"
	"time"
)

func TestAReplicaDoesNotPassForAMasterWhileItLoads(t *testing.T) {
	master := startNode(t, nil).endpoint()
	link := loadingNode(t, nil, "--replicaof", master.Host, strconv.Itoa(master.Port)).Status().Master
	if link == nil || link.Port != master.Port || link.Up {
		t.Errorf("its link is %+v", link)
	}
}

func TestStartKeepsAReplicaOfThatIsUnderWay(t *testing.T) {
	master, n := startNode(t, nil).endpoint(), loadingNode(t, nil)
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

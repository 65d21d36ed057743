package cluster

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"shoal/gossip"
	"shoal/internal/topology"
)

const (
	proxiesPipe = "proxies-1"
	// proxiesPatience bounds one question to the other nodes' proxies.
	proxiesPatience = 3 * time.Second
	// maxProxiesMessage is above the list of a million clients.
	maxProxiesMessage = 512 << 20
)

// AnswerProxies has answer take what other nodes send by AskProxies. Both are JSON.
func (c *Cluster) AnswerProxies(answer func(question json.RawMessage) json.RawMessage) {
	c.bus.HandlePipe(proxiesPipe, func(_ context.Context, _ gossip.Peer, conn net.Conn) {
		_ = conn.SetDeadline(time.Now().Add(proxiesPatience))
		if question := readJSON(conn); question != nil {
			_, _ = conn.Write(answer(question)) // the asker does without it
		}
	})
}

// AskProxies returns the answers of the other nodes that have a proxy, are up, and give one in time.
func (c *Cluster) AskProxies(ctx context.Context, question json.RawMessage) []json.RawMessage {
	view := c.View()
	if view.Topology.SpokenByAll() < topology.LevelDatabases {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, proxiesPatience)
	defer cancel()
	answers := make([]json.RawMessage, len(view.Topology.Nodes))
	var asking sync.WaitGroup
	for i := range answers {
		if node := &view.Topology.Nodes[i]; node.ID != view.Self && !node.Failed {
			asking.Go(func() { answers[i] = c.askProxy(ctx, node.ID, question) })
		}
	}
	asking.Wait()
	return slices.DeleteFunc(answers, func(answer json.RawMessage) bool { return answer == nil })
}

func (c *Cluster) askProxy(ctx context.Context, node topology.NodeID, question json.RawMessage) json.RawMessage {
	conn, err := c.bus.DialPipe(ctx, string(node), proxiesPipe)
	if err != nil {
		return nil
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if _, err := conn.Write(question); err != nil {
		return nil
	}
	return readJSON(conn)
}

// readJSON returns nil unless a whole value comes.
func readJSON(conn net.Conn) (value json.RawMessage) {
	if json.NewDecoder(io.LimitReader(conn, maxProxiesMessage)).Decode(&value) != nil {
		return nil
	}
	return value
}

package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"shoal/internal/topology"
)

const (
	proxiesPipe = "proxies-1"
	// proxiesPatience bounds one question to the other nodes' proxies.
	proxiesPatience = 3 * time.Second
)

// AnswerProxies has answer take what other nodes send by AskProxies. Both are JSON.
func (c *Cluster) AnswerProxies(answer func(question json.RawMessage) json.RawMessage) {
	c.Answer(proxiesPipe, proxiesPatience, func(_ context.Context, question json.RawMessage) json.RawMessage { return answer(question) })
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
			asking.Go(func() { answers[i] = c.Ask(ctx, node.ID, proxiesPipe, question) })
		}
	}
	asking.Wait()
	return slices.DeleteFunc(answers, func(answer json.RawMessage) bool { return answer == nil })
}

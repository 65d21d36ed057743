package cluster

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"time"

	"shoal/gossip"
	"shoal/internal/topology"
)

// maxQuestion bounds a question or an answer. It is above the list of a million clients.
const maxQuestion = 512 << 20

// Answer has answer take what other nodes send to a pipe by Ask. It has patience for each.
func (c *Cluster) Answer(pipe string, patience time.Duration, answer func(ctx context.Context, question json.RawMessage) json.RawMessage) {
	c.bus.HandlePipe(pipe, func(ctx context.Context, _ gossip.Peer, conn net.Conn) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = conn.SetDeadline(time.Now().Add(patience))
		if question := readJSON(conn); question != nil {
			_, _ = conn.Write(answer(ctx, question)) // the asker does without it
		}
	})
}

// Ask returns another node's answer to a question, or nil if it gives none before ctx ends.
func (c *Cluster) Ask(ctx context.Context, node topology.NodeID, pipe string, question json.RawMessage) json.RawMessage {
	conn, err := c.bus.DialPipe(ctx, string(node), pipe)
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
	if json.NewDecoder(io.LimitReader(conn, maxQuestion)).Decode(&value) != nil {
		return nil
	}
	return value
}

// Package exclusive keeps two commands from filling or reshaping one cluster at once. Each holds
// a named connection to every node, and then looks for another's. So of two that
// overlap, at least one refuses or waits, and one that dies leaves nothing to clean up. It
// may import status and remote.
package exclusive

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"sync"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/observe/status"
	"shoal/internal/wire/remote"
)

// Command is one of those that fill a cluster.
type Command string

// The commands.
const (
	Import  Command = "import"
	Restore Command = "restore"
)

// ClientName is for any other connection of the command that is to keep others out.
func (c Command) ClientName() string { return "shoal-" + string(c) }

var holderPattern = regexp.MustCompile(`(?m)^id=(\d+) .* name=(shoal-(import|restore)\S*) `)

const (
	// renewal keeps a connection from idling out, and replaces one that broke.
	renewal = 500 * time.Millisecond
	// grace is for a node to notice that a command has just ended.
	grace     = time.Second
	gracePoll = 20 * time.Millisecond
)

// Hold keeps other commands out of the cluster of the node at address until release,
// or refuses if one is there. What the caller then reads, no other command changes.
func (c Command) Hold(ctx context.Context, dialer *remote.Dialer, address string) (release func(), err error) {
	report, err := status.Gather(ctx, dialer.Client, address, status.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	if report.IsStandby() {
		return nil, fmt.Errorf("the cluster of %s is a standby, which takes only its source's writes: promote it first", address)
	}
	h := c.newHolder(ctx, dialer)
	defer func() {
		if err != nil {
			h.release()
		}
	}()
	// Replicas too, since any of them may be the master that the next command asks.
	var nodes []string
	for _, node := range report.Nodes() {
		if node.Facts != nil {
			if err := h.announce(ctx, node.Address); err != nil {
				return nil, remote.Explain(node.Address, err)
			}
			nodes = append(nodes, node.Address)
		}
		h.renew(node.Address)
	}
	for _, node := range nodes {
		if err := awaitAlone(ctx, dialer, node, h.name); err != nil {
			return nil, err
		}
	}
	return h.release, nil
}

// holder keeps the named connections of one run.
type holder struct {
	name     string
	own      *remote.Dialer
	holding  context.Context
	stop     context.CancelFunc
	renewing sync.WaitGroup
}

func (c Command) newHolder(ctx context.Context, dialer *remote.Dialer) *holder {
	h := &holder{name: c.ClientName() + "-" + rand.Text()[:8], own: dialer.Fork()}
	h.holding, h.stop = context.WithCancel(context.WithoutCancel(ctx))
	return h
}

func (h *holder) announce(ctx context.Context, address string) error {
	return h.own.Client(address).Do(ctx, "CLIENT", "SETNAME", h.name).Err()
}

func (h *holder) renew(address string) {
	client := h.own.Client(address)
	h.renewing.Go(func() {
		for pulse.Sleep(h.holding, renewal) == nil {
			_ = client.Do(h.holding, "CLIENT", "SETNAME", h.name).Err() // the node may be down
		}
	})
}

func (h *holder) release() {
	h.stop()
	h.own.Close()
	h.renewing.Wait()
}

func awaitAlone(ctx context.Context, dialer *remote.Dialer, address, own string) error {
	for deadline := time.Now().Add(grace); ; {
		list, err := dialer.Client(address).ClientList(ctx).Result()
		if err != nil {
			return remote.Explain(address, err)
		}
		var other error
		for _, holder := range holderPattern.FindAllStringSubmatch(list, -1) {
			if holder[2] != own {
				other = fmt.Errorf("another %s is writing to %s: let it end, or stop it. If its host has died, send that node CLIENT KILL ID %s", holder[3], address, holder[1])
			}
		}
		if other == nil || time.Now().After(deadline) {
			return other
		}
		if err := pulse.Sleep(ctx, gracePoll); err != nil {
			return err
		}
	}
}

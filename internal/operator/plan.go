// Package operator is the tool behind "shoal cluster". It drives nodes from
// outside, through the commands that any client has, and of Shoal imports only
// slots.
package operator

import (
	"fmt"
	"math"
	"net/netip"

	"shoal/slots"
)

// Shard is a master, its replicas and the slots that they are to serve.
type Shard struct {
	Master      netip.AddrPort
	Replicas    []netip.AddrPort
	First, Last int
}

// Plan is the shape of a new cluster.
type Plan []Shard

// NewPlan makes the first nodes masters, with even shares of the slots in
// order, and deals the others out as their replicas. The shares are those of
// "redis-cli --cluster create".
func NewPlan(nodes []netip.AddrPort, masters int) (Plan, error) {
	if most := min(len(nodes), slots.Count); masters < 1 || masters > most {
		return nil, fmt.Errorf("the number of masters must be between 1 and %d, not %d", most, masters)
	}
	boundary := func(i int) int { return int(math.Round(float64(i*slots.Count) / float64(masters))) }
	plan := make(Plan, masters)
	for i := range plan {
		plan[i] = Shard{Master: nodes[i], First: boundary(i), Last: boundary(i+1) - 1}
	}
	for i, replica := range nodes[masters:] {
		shard := &plan[i%masters]
		shard.Replicas = append(shard.Replicas, replica)
	}
	return plan, nil
}

func (p Plan) nodes() []netip.AddrPort {
	var masters, replicas []netip.AddrPort
	for _, shard := range p {
		masters = append(masters, shard.Master)
		replicas = append(replicas, shard.Replicas...)
	}
	return append(masters, replicas...)
}

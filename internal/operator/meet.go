package operator

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/observe/status"
	"shoal/internal/wire/remote"
)

// This file brings nodes together.

var ownPorts = regexp.MustCompile(`:(\d+)@(\d+)\S* myself`)

// meet has a node join the cluster of a host.
func (o *Operator) meet(ctx context.Context, address, host string) error {
	ip, err := resolve(ctx, host)
	if err != nil {
		return err
	}
	nodes, err := o.Dialer.Client(host).ClusterNodes(ctx).Result()
	if err != nil {
		return remote.Explain(host, err)
	}
	ports := ownPorts.FindStringSubmatch(nodes)
	if ports == nil {
		return fmt.Errorf("%s does not list itself in CLUSTER NODES", host)
	}
	return o.insist(ctx, address, "meet "+host, "CLUSTER", "MEET", ip, ports[1], ports[2])
}

// awaitKnown waits until a node lists others.
func (o *Operator) awaitKnown(ctx context.Context, address string, ids ...string) error {
	return o.awaitNode(ctx, address, "join the others over the cluster bus", func(ctx context.Context, client *redis.Client) error {
		nodes, err := client.ClusterNodes(ctx).Result()
		for _, id := range ids {
			if err == nil && !strings.Contains(nodes, id) {
				return fmt.Errorf("it does not know node %s", id)
			}
		}
		return err
	})
}

func (o *Operator) replicate(ctx context.Context, address string, master *status.Node) error {
	return o.insist(ctx, address, "follow "+master.Address, "CLUSTER", "REPLICATE", master.ID)
}

// resolve returns the IP address of HOST:PORT, since CLUSTER MEET takes no name.
// Of several it takes the lowest, so IPv4 and the same on every run.
func resolve(ctx context.Context, address string) (string, error) {
	host, _, err := net.SplitHostPort(remote.Bracketed(address))
	if err != nil {
		return "", err
	}
	ips, err := lookUp(ctx, host)
	if err != nil {
		return "", remote.Explain(address, err)
	}
	return ips[0].String(), nil
}

// lookUp returns the IP addresses of a host in rising order: those of IPv4, if it has any.
func lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	if len(ips) > 0 && ips[0].Is4() {
		ips = slices.DeleteFunc(ips, netip.Addr.Is6)
	}
	return ips, err
}

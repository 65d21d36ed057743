package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"shoal/internal/config"
	"shoal/internal/operator"
	"shoal/internal/operator/progress"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

const (
	// formTimeout bounds each step of forming an embedded cluster.
	formTimeout = time.Minute
	// portTries is how often a node is given other ports, if another program takes one first.
	portTries = 5
)

// Cluster is a whole cluster within this process, for tests.
type Cluster struct {
	nodes []*Node
	addrs []string
}

// StartCluster starts so many masters, each with so many replicas, on free
// ports of 127.0.0.1, and returns once they take writes. ctx bounds only the
// start.
//
// Each node keeps its data and its log in a new numbered folder under dir.
// settings are "--name value" flags for every node, as Start takes them.
func StartCluster(ctx context.Context, dir string, masters, replicas int, settings ...string) (*Cluster, error) {
	if masters < 1 || replicas < 0 || replicas >= topology.MaxNodes/masters {
		return nil, fmt.Errorf("%d masters with %d replicas each: a cluster has at least one master, and at most %d nodes", masters, replicas, topology.MaxNodes)
	}
	common, err := config.Load(settings, os.Environ())
	if err != nil {
		return nil, err
	}
	c := new(Cluster)
	for i := range masters * (1 + replicas) {
		if err := c.add(filepath.Join(dir, strconv.Itoa(i)), settings); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	dialer := &remote.Dialer{Password: common.Current().RequirePass}
	defer dialer.Close()
	tool := operator.Operator{Dialer: dialer, Report: progress.New(io.Discard), Timeout: formTimeout}
	if err := tool.Create(ctx, c.addrs, replicas); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) add(dir string, settings []string) error {
	if err := os.Mkdir(dir, 0o750); err != nil {
		return err
	}
	for try := 1; ; try++ {
		port, busPort, err := freePorts()
		if err != nil {
			return err
		}
		n, err := Start(slices.Concat(settings, []string{
			"--cluster-enabled", "yes", "--bind", "127.0.0.1", "--port", port, "--cluster-port", busPort, "--dir", dir, "--logfile", "log",
		}))
		if err == nil {
			c.nodes, c.addrs = append(c.nodes, n), append(c.addrs, "127.0.0.1:"+port)
			return nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) || try == portTries {
			return err
		}
	}
}

func freePorts() (port, busPort string, err error) {
	for _, free := range []*string{&port, &busPort} {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return "", "", err
		}
		defer listener.Close() // only once both are known, so that they differ
		_, *free, _ = net.SplitHostPort(listener.Addr().String())
	}
	return port, busPort, nil
}

// Addrs returns the HOST:PORT of each node. To try a failover, send one SHUTDOWN.
func (c *Cluster) Addrs() []string { return slices.Clone(c.addrs) }

// Close stops the nodes and waits for them. It may be called more than once.
func (c *Cluster) Close() error {
	errs := make([]error, len(c.nodes))
	var stopping sync.WaitGroup
	for i, n := range c.nodes {
		stopping.Go(func() { errs[i] = n.Close() })
	}
	stopping.Wait()
	return errors.Join(errs...)
}

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
)

const twemproxy proc.Program = "twemproxy"

const proxyShards = 3

// proxySuite gives each proxy the server's core. Behind Shoal's are three masters
// and behind twemproxy three standalone Shoal nodes, all on the load generator's core.
func proxySuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 100_000, "keys in the keyspace")
	requests := r.flags.Int("requests", 100_000, "requests in a run without a pipeline; one with a pipeline has 6 times as many")
	r.rounds = 3
	if err := r.parse(); err != nil {
		return err
	}
	settings, behind := []string{"--save", "", "--appendonly", "no"}, []string{"taskset", "-c", r.loadCPU}
	cluster, err := clusters.Start(clusters.Options{Masters: proxyShards, Args: settings, Wrapper: behind})
	if err != nil {
		return err
	}
	defer cluster.Close()
	own, err := r.startProxy(cluster)
	if err != nil {
		return err
	}
	loose, err := r.startProxy(cluster, "--loose-order")
	if err != nil {
		return err
	}
	var nodes []*proc.Server
	for range proxyShards {
		node, err := proc.Start(proc.Options{Args: settings, Wrapper: behind})
		if err != nil {
			return err
		}
		defer node.Close()
		nodes = append(nodes, node)
	}
	peer, err := r.startTwemproxy(nodes)
	if err != nil {
		return err
	}

	proxies, results := []*proc.Server{own, peer}, &table{programs: []proc.Program{proc.Shoal, twemproxy}}
	for _, proxy := range proxies {
		if err := r.apply(ctx, proxy, load{command: setCommand, keyspace: *keys, requests: *keys, sequential: true, pipeline: 16}); err != nil {
			return err
		}
	}
	plain := func(command string) load { return load{command: command, keyspace: *keys, requests: *requests} }
	pipelined := func(command string) load {
		return load{command: command, keyspace: *keys, requests: 6 * *requests, pipeline: 16}
	}
	mget := load{command: "MGET" + strings.Repeat(" "+strings.Fields(getCommand)[1], 10), keyspace: *keys, requests: *requests / 2}
	if err := r.measureSpeeds(ctx, results, proxies, []speedRow{
		{"GET", atLeast(1.2), plain(getCommand)},
		{"SET", atLeast(1.2), plain(setCommand)},
		{"GET, pipeline 16", atLeast(0.7), pipelined(getCommand)},
		{"SET, pipeline 16", atLeast(0.7), pipelined(setCommand)},
		{"MGET of 10 keys", atLeast(0.7), mget},
	}); err != nil {
		return err
	}
	if err := r.measureSpeeds(ctx, results, []*proc.Server{loose, peer}, []speedRow{
		{"GET, pipeline 16, loose order", atLeast(1.2), pipelined(getCommand)},
		{"SET, pipeline 16, loose order", atLeast(1.2), pipelined(setCommand)},
		{"MGET of 10 keys, loose order", atLeast(1), mget},
	}); err != nil {
		return err
	}
	fmt.Println("\nRequests per second of the proxy's CPU time:")
	return results.print(os.Stdout)
}

// startProxy starts Shoal's on the server's core. It runs until the suite ends.
func (r *rig) startProxy(cluster *clusters.Cluster, flags ...string) (*proc.Server, error) {
	proxy, err := proc.Start(proc.Options{Seeds: cluster.Addrs(), Args: append(flags, strings.Fields(r.shoalArgs)...), Wrapper: []string{"taskset", "-c", r.serverCPU}})
	if err == nil {
		r.running = append(r.running, proxy)
	}
	return proxy, err
}

func (r *rig) startTwemproxy(nodes []*proc.Server) (*proc.Server, error) {
	server, err := proc.New(proc.Options{Program: twemproxy})
	if err != nil {
		return nil, err
	}
	r.running = append(r.running, server)
	text := fmt.Sprintf("pool:\n  listen: %s\n  redis: true\n  hash: fnv1a_64\n  distribution: ketama\n  preconnect: true\n  servers:\n", server.Addr())
	for _, node := range nodes {
		text += fmt.Sprintf("    - %s:1\n", node.Addr())
	}
	file := filepath.Join(server.Dir, "nutcracker.yml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return nil, err
	}
	server.Child, err = proc.Spawn(exec.Command("taskset", "-c", r.serverCPU, "nutcracker", "--conf-file", file,
		"--stats-addr", server.Host, "--stats-port", strconv.Itoa(server.Port+proc.HTTPOffset)))
	if err != nil {
		return nil, err
	}
	return server, server.WaitReady()
}

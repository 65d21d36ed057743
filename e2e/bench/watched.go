package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
)

// dashboardData is what an open page asks for each second.
const dashboardData = "/status.json"

// watchedSuite measures what it costs Shoal to be scraped each second with the dashboard open.
func watchedSuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 1_000_000, "how many keys the server holds")
	requests := r.flags.Int("requests", 200_000, "requests in a run without a pipeline; with one, 10 times as many")
	idle := r.flags.Duration("idle", 15*time.Second, "how long servers are watched with no load")
	if err := r.parse(); err != nil {
		return err
	}
	r.programs = []proc.Program{proc.Shoal}
	ports, err := proc.ReservePorts(1)
	if err != nil {
		return err
	}
	defer ports.Release()
	server, err := r.startNode(proc.Shoal, "--http-port", fmt.Sprint(ports.First))
	if err != nil {
		return err
	}
	if err := errors.Join(r.fillStrings(ctx, server, *keys), useCommands(server)); err != nil {
		return err
	}
	site, results := fmt.Sprintf("http://%s:%d", server.Host, ports.First), r.newTable()
	urls := []string{site + "/metrics", site + dashboardData}

	kept := bar{ratio: 0.98, absolute: true}
	for round := range r.rounds {
		for _, row := range []speedRow{
			{"watched to plain: GET", kept, load{command: getCommand, keyspace: *keys, requests: *requests}},
			{"watched to plain: GET, pipeline 16", kept, load{command: getCommand, keyspace: *keys, requests: 10 * *requests, pipeline: 16}},
			{"watched to plain: SET, pipeline 16", kept, load{command: setCommand, keyspace: *keys, requests: 10 * *requests, pipeline: 16}},
		} {
			if !r.rows.MatchString(row.name) {
				continue
			}
			share, err := r.shareOfUnwatchedSpeed(ctx, server, row.load, urls, round)
			if err != nil {
				return err
			}
			log.Printf("round %d/%d  %s: %.3f", round+1, r.rounds, row.name, share)
			results.add(row.name, row.bar, proc.Shoal, share)
		}
	}
	if err := r.measureIdleWatch(ctx, results, server, urls, *idle); err != nil {
		return err
	}
	fmt.Printf("\nEach node is scraped once a second, with one dashboard open. Speeds are requests per second of server CPU time: "+
		"%d keys, %d connections, median of %d. The idle rows count all the CPU time of a node with no load, and are far less noisy.\n\n", *keys, connections, r.rounds)
	return results.print(os.Stdout)
}

// useCommands gives a server as many series as an application would, since each command has its own.
func useCommands(server *proc.Server) error {
	const commands = "GET SET MGET MSET SETEX DEL EXISTS EXPIRE TTL INCR TYPE HGET HSET HDEL HGETALL HMGET HINCRBY LPUSH RPUSH LPOP " +
		"LRANGE LLEN SADD SREM SMEMBERS SISMEMBER ZADD ZREM ZRANGE ZSCORE ZCARD XADD XREAD XACK PUBLISH EVALSHA SCAN MULTI EXEC PING"
	for name := range strings.FieldsSeq(commands) {
		if _, err := server.Do(name); err != nil { // a refusal counts too
			return err
		}
	}
	return nil
}

// shareOfUnwatchedSpeed runs a load with and without watchers. They take turns to go first.
func (r *rig) shareOfUnwatchedSpeed(ctx context.Context, server *proc.Server, l load, urls []string, round int) (float64, error) {
	var speeds [2]float64
	for _, i := range []int{round % 2, 1 - round%2} {
		err := whilePolling(ctx, [2][]string{nil, urls}[i], func(ctx context.Context) (err error) {
			speeds[i], err = r.perCPUSecond(ctx, l, server)
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return speeds[1] / speeds[0], nil
}

// measureIdleWatch adds the share of a core that is left to the lone server, and to
// the node of a cluster that gathers the dashboard's data.
func (r *rig) measureIdleWatch(ctx context.Context, results *table, lone *proc.Server, urls []string, period time.Duration) error {
	names := []string{"idle: core left to that node", "idle: core left to the dashboard's node of 6"}
	if !r.rows.MatchString(names[0]) && !r.rows.MatchString(names[1]) {
		return nil
	}
	c, err := clusters.Start(clusters.Options{Replicas: 1, HTTP: true, Wrapper: []string{"taskset", "-c", r.serverCPU}})
	if err != nil {
		return err
	}
	defer c.Close()
	urls = append(urls, "http://"+c.Nodes[0].HTTPAddr()+dashboardData)
	for _, n := range c.Nodes {
		if err := useCommands(n.Server); err != nil {
			return err
		}
		urls = append(urls, "http://"+n.HTTPAddr()+"/metrics")
	}

	servers := []*proc.Server{lone, c.Nodes[0].Server}
	var spent [2]time.Duration
	count := func(sign time.Duration) error {
		for i, server := range servers {
			used, err := cpuTime(server)
			if err != nil {
				return err
			}
			spent[i] += sign * used
		}
		return nil
	}
	err = whilePolling(ctx, urls, func(ctx context.Context) error {
		if err := count(-1); err != nil {
			return err
		}
		select {
		case <-time.After(period):
			return count(1)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	for i, name := range names {
		results.add(name, bar{ratio: 0.98, absolute: true}, proc.Shoal, 1-spent[i].Seconds()/period.Seconds())
	}
	return err
}

// whilePolling reads each URL once a second, starting half a second in, while work runs.
func whilePolling(ctx context.Context, urls []string, work func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	for _, url := range urls {
		group.Go(func() error {
			for next := time.Now().Add(time.Second / 2); ; next = next.Add(time.Second) {
				select {
				case <-done:
					return nil
				case <-time.After(time.Until(next)):
				}
				if err := readURL(ctx, url); err != nil {
					return err
				}
			}
		})
	}
	group.Go(func() error {
		defer close(done)
		return work(ctx)
	})
	return group.Wait()
}

func readURL(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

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

// watchedSuite measures what it costs Shoal to be scraped each second with the
// dashboard open. Its figures are the share of a core that the watchers leave.
func watchedSuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 1_000_000, "how many keys each loaded server holds")
	requests := r.flags.Int("requests", 1_000_000, "GETs, and as many SETs, in a round")
	period := r.flags.Duration("period", 10*time.Second, "how long the cluster is left alone, and then watched")
	if err := r.parse(); err != nil {
		return err
	}
	r.programs = []proc.Program{proc.Shoal}
	results := r.newTable()
	for _, row := range []struct {
		name string
		cost func() (float64, error)
	}{
		{"one node under GET and SET, pipeline 16", func() (float64, error) { return r.costUnderLoad(ctx, *keys, *requests) }},
		{"the dashboard's node in an idle cluster of 6", func() (float64, error) { return r.costInCluster(ctx, *period) }},
	} {
		if !r.rows.MatchString(row.name) {
			continue
		}
		cost, err := row.cost()
		if err != nil {
			return err
		}
		results.add(row.name, bar{ratio: 0.98, absolute: true}, proc.Shoal, 1-cost)
		r.stopAll()
	}
	fmt.Printf("\nThe share of a core that is left to a node that is scraped each second, with the dashboard open: %d keys, %d connections.\n\n", *keys, connections)
	return results.print(os.Stdout)
}

func watchedURLs(server *proc.Server) []string {
	return []string{"http://" + server.HTTPAddr() + "/metrics", "http://" + server.HTTPAddr() + dashboardData}
}

// costUnderLoad gives twin servers the same load at the same time on the same core,
// since runs in turn differ by more than the bar. Each is watched for half of the time.
// It sums the rounds, because a median would leave out the rare search for big keys.
func (r *rig) costUnderLoad(ctx context.Context, keys, requests int) (float64, error) {
	var twins [2]*proc.Server
	for i := range twins {
		var err error
		if twins[i], err = r.startNode(proc.Shoal); err != nil {
			return 0, err
		}
		twins[i].EnableHTTP()
		if err := twins[i].Restart(); err != nil {
			return 0, err
		}
		if err := errors.Join(useCommands(twins[i]), r.fillStrings(ctx, twins[i], keys)); err != nil {
			return 0, err
		}
	}
	var extra time.Duration
	start := time.Now()
	for i, watched := range twins {
		spent, err := cpuDuring(twins[:], func() error {
			return whilePolling(ctx, watchedURLs(watched), func(ctx context.Context) error {
				for run := range 2 * r.rounds {
					l := load{command: []string{getCommand, setCommand}[run%2], keyspace: keys, requests: requests, pipeline: 16}
					var both errgroup.Group
					for _, server := range twins {
						both.Go(func() error { return r.apply(ctx, server, l) })
					}
					if err := both.Wait(); err != nil {
						return err
					}
				}
				return nil
			})
		})
		if err != nil {
			return 0, err
		}
		log.Printf("CPU time of the watched twin %s, and of the other %s", spent[i], spent[1-i])
		extra += spent[i] - spent[1-i]
	}
	return extra.Seconds() / time.Since(start).Seconds(), nil
}

// costInCluster scrapes every node, and measures the one that also gathers the dashboard's data.
func (r *rig) costInCluster(ctx context.Context, period time.Duration) (float64, error) {
	c, err := clusters.Start(clusters.Options{Replicas: 1, HTTP: true, Wrapper: []string{"taskset", "-c", r.serverCPU}})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	urls := watchedURLs(c.Nodes[0].Server)[1:]
	for _, n := range c.Nodes {
		if err := useCommands(n.Server); err != nil {
			return 0, err
		}
		urls = append(urls, watchedURLs(n.Server)[0])
	}
	var spent []time.Duration
	for _, polled := range [][]string{nil, urls} {
		used, err := cpuDuring([]*proc.Server{c.Nodes[0].Server}, func() error {
			return whilePolling(ctx, polled, func(ctx context.Context) error {
				select {
				case <-time.After(period):
				case <-ctx.Done():
				}
				return ctx.Err()
			})
		})
		if err != nil {
			return 0, err
		}
		spent = append(spent, used[0])
	}
	log.Printf("CPU time in %s: %s alone, %s watched", period, spent[0], spent[1])
	return (spent[1] - spent[0]).Seconds() / period.Seconds(), nil
}

// cpuDuring returns the CPU time that each server uses while work runs.
func cpuDuring(servers []*proc.Server, work func() error) ([]time.Duration, error) {
	spent := make([]time.Duration, len(servers))
	read := func() error {
		for i, server := range servers {
			now, err := cpuTime(server)
			if err != nil {
				return err
			}
			spent[i] = now - spent[i]
		}
		return nil
	}
	for _, step := range []func() error{read, work, read} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return spent, nil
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

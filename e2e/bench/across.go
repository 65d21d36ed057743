package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
)

// twoKeyTransaction writes a key under each of two hash tags. Of three shards, a and b are on different ones.
func twoKeyTransaction(first, second string) string {
	return fmt.Sprintf("MULTI ; INCR {%s}from:__rand_int__ ; INCR {%s}to:__rand_int__ ; EXEC", first, second)
}

// acrossSuite compares requests across shards with their like, through one proxy. CPU time is that of all processes.
func acrossSuite(ctx context.Context, r *rig) error {
	requests := r.flags.Int("requests", 20_000, "requests in a run")
	elements := r.flags.Int("elements", 1_000_000, "the length of the long lists")
	r.rounds = 3
	if err := r.parse(); err != nil {
		return err
	}
	cluster, err := clusters.Start(clusters.Options{Masters: proxyShards, Args: []string{"--save", "", "--appendonly", "no"}})
	if err != nil {
		return err
	}
	defer cluster.Close()
	proxy, err := r.startProxy(cluster)
	if err != nil {
		return err
	}
	var nodes []*proc.Server
	for _, n := range cluster.Nodes {
		nodes = append(nodes, n.Server)
	}
	for name, length := range map[string]int{"short": 10, "long": *elements} {
		for _, tag := range []string{"{a}", "{b}"} {
			if err := fillList(proxy, tag+name, length); err != nil {
				return err
			}
		}
	}

	speed := func(command string) func() (float64, error) {
		return func() (float64, error) {
			return r.perCPUSecond(ctx, load{command: command, keyspace: 100_000, requests: *requests}, proxy, nodes...)
		}
	}
	latency := func(first, second string) func() (float64, error) {
		return func() (float64, error) { return transactionMicros(proxy, first, second, max(1, *requests/10)) }
	}
	moves := func(name string) func() (float64, error) {
		return func() (float64, error) {
			return rateOf(*requests, func() error { return moveToAndFro(proxy, name, *requests) }, append(nodes, proxy)...)
		}
	}
	results := &table{programs: []proc.Program{proc.Shoal, baseline}}
	for range r.rounds {
		for _, row := range []struct {
			name               string
			bar                bar
			measured, baseline func() (float64, error)
		}{
			{"Two-key MULTI per CPU-second, to one within a slot", atLeast(0.3), speed(twoKeyTransaction("a", "b")), speed(twoKeyTransaction("a", "a"))},
			{"Its median latency in µs, to one within a slot", atMost(3), latency("a", "b"), latency("a", "a")},
			{"LMOVE between long lists per CPU-second, to lists of ten", atLeast(0.8), moves("long"), moves("short")},
		} {
			if !r.rows.MatchString(row.name) {
				continue
			}
			for i, measure := range []func() (float64, error){row.measured, row.baseline} {
				figure, err := measure()
				if err != nil {
					return err
				}
				results.add(row.name, row.bar, results.programs[i], figure)
			}
		}
	}
	fmt.Printf("\nAcross shards, through the proxy: long lists have %d elements, median of %d.\n\n", *elements, r.rounds)
	return results.print(os.Stdout)
}

// baseline heads the column of what a row is compared with.
const baseline proc.Program = "baseline"

func fillList(server *proc.Server, key string, length int) error {
	for ; length > 0; length -= 10_000 {
		if _, err := server.Call(append([]string{"RPUSH", key}, slices.Repeat([]string{"element"}, min(length, 10_000))...)...); err != nil {
			return err
		}
	}
	return nil
}

// moveToAndFro uses one connection, so that the lists keep their lengths and no move waits for another.
func moveToAndFro(server *proc.Server, name string, moves int) error {
	conn, err := server.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	for from, to := "{a}"+name, "{b}"+name; moves > 0 && err == nil; from, to, moves = to, from, moves-1 {
		_, err = conn.Call("LMOVE", from, to, "LEFT", "RIGHT")
	}
	return err
}

// transactionMicros returns the median time of one client's transactions.
func transactionMicros(server *proc.Server, first, second string, count int) (float64, error) {
	conn, err := server.Dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	times := make([]time.Duration, count)
	for i := range times {
		n, began := strconv.Itoa(i), time.Now()
		replies, err := conn.Pipeline([][]string{{"MULTI"}, {"INCR", "{" + first + "}from:" + n}, {"INCR", "{" + second + "}to:" + n}, {"EXEC"}})
		if times[i] = time.Since(began); err == nil {
			err = replies[len(replies)-1].Err()
		}
		if err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return microsAt(times, 0.5), nil
}

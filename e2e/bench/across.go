package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
	"shoal/slots"
)

// acrossSuite compares requests across shards with their like, through one proxy. CPU time is that of all processes.
func acrossSuite(_ context.Context, r *rig) error {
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
	processes := []*proc.Server{proxy}
	for _, n := range cluster.Nodes {
		processes = append(processes, n.Server)
	}
	for name, length := range map[string]int{"short": 10, "long": *elements} {
		for _, tag := range []string{"{a}", "{b}"} { // which are on different shards
			if err := fillList(proxy, tag+name, length); err != nil {
				return err
			}
		}
	}

	tags := tagsByShard()
	// A transaction's second key is on the shard that many after the first's, and with 0 in the same slot.
	speed := func(apart int) func() (float64, error) {
		return func() (float64, error) {
			each := max(1, *requests/connections)
			return rateOf(each*connections, func() error {
				var clients errgroup.Group
				for id := range connections {
					clients.Go(func() error { _, err := transact(proxy, tags, apart, id, each); return err })
				}
				return clients.Wait()
			}, processes...)
		}
	}
	latency := func(apart int) func() (float64, error) {
		return func() (float64, error) { return transact(proxy, tags, apart, 0, max(1, *requests/10)) }
	}
	moves := func(name string) func() (float64, error) {
		return func() (float64, error) {
			return rateOf(*requests, func() error { return moveToAndFro(proxy, name, *requests) }, processes...)
		}
	}
	results := &table{programs: []proc.Program{proc.Shoal, baseline}}
	for range r.rounds {
		for _, row := range []struct {
			name               string
			bar                bar
			measured, baseline func() (float64, error)
		}{
			{"Two-key MULTI per CPU-second, to one within a slot", atLeast(0.3), speed(1), speed(0)},
			{"Its median latency in µs, to one within a slot", atMost(3), latency(1), latency(0)},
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

// tagsByShard returns hash tags all over each shard's slots, so that transactions seldom meet.
func tagsByShard() (tags [proxyShards][]string) {
	for i := range slots.Count {
		tag := "{" + strconv.Itoa(i) + "}"
		shard := ((int(slots.Of([]byte(tag)))+1)*proxyShards - 1) / slots.Count
		tags[shard] = append(tags[shard], tag)
	}
	return tags
}

// transact runs one client's transactions of two keys, and returns their median time in microseconds.
func transact(server *proc.Server, tags [proxyShards][]string, apart, client, count int) (float64, error) {
	conn, err := server.Dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	times, random := make([]time.Duration, count), rand.New(rand.NewPCG(1, uint64(client))) //nolint:gosec // it is no secret
	pick := func(shard int) string { return tags[shard%proxyShards][random.IntN(len(tags[shard%proxyShards]))] }
	for i := range times {
		from := pick(client + i)
		to := from
		if apart > 0 {
			to = pick(client + i + apart)
		}
		began := time.Now()
		replies, err := conn.Pipeline([][]string{{"MULTI"}, {"DECR", from + "from"}, {"INCR", to + "to"}, {"EXEC"}})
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

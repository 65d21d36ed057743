package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
)

const megabyte = 1 << 20

// cacheSuite measures eviction, and what clients feel when many keys go at once.
func cacheSuite(ctx context.Context, r *rig) error {
	r.rounds = 1
	if err := r.parse(); err != nil {
		return err
	}
	results := r.newTable()
	for round := range r.rounds {
		for _, part := range []struct {
			rows    string
			measure func(context.Context, *table, *proc.Server) error
		}{
			{"resident as sizes shift", r.measureShift},
			{"resident with expiring keys", r.measureExpiring},
			{"Zipf hit rate", measureHitRates},
			{"mass expiry", r.measureMassExpiry},
			{"deleting", r.measureDeletes},
		} {
			if !r.rows.MatchString(part.rows) {
				continue
			}
			for _, program := range r.programs {
				log.Printf("round %d/%d  %s: %s", round+1, r.rounds, part.rows, program)
				server, err := r.startNode(program)
				if err != nil {
					return err
				}
				if err := errors.Join(part.measure(ctx, results, server), ctx.Err()); err != nil {
					return fmt.Errorf("%s: %w", server, err)
				}
				r.stopAll()
			}
		}
	}
	fmt.Printf("\nMedian of %d.\n\n", r.rounds)
	return results.print(os.Stdout)
}

// filling sends a command once for each number below n, with values of that size.
func filling(command string, n, size int) load {
	return load{
		command: command, keyspace: n, requests: n, sequential: true, pipeline: 100,
		options: func(*proc.Server) []string { return []string{"-d", strconv.Itoa(size)} },
	}
}

// during runs act, and beside it a watcher whose context ends with act.
func during(ctx context.Context, act func() error, watch func(context.Context) error) error {
	var group errgroup.Group
	ctx, stop := context.WithCancel(ctx)
	group.Go(func() error { return watch(ctx) })
	err := act()
	stop()
	return errors.Join(err, group.Wait())
}

func (r *rig) measureShift(ctx context.Context, results *table, server *proc.Server) error {
	return r.measureResident(ctx, results, server, "Resident as sizes shift",
		filling("SET a:__rand_int__ __data__", 2_500_000, 100),
		filling("SET b:__rand_int__ __data__", 400_000, 1000),
		filling("SET c:__rand_int__ __data__", 4_000_000, 30))
}

func (r *rig) measureExpiring(ctx context.Context, results *table, server *proc.Server) error {
	return r.measureResident(ctx, results, server, "Resident with expiring keys", filling(setCommand+" EX 3600", 4_000_000, 60))
}

func (r *rig) measureResident(ctx context.Context, results *table, server *proc.Server, name string, phases ...load) error {
	const limit = 200 // MB
	if _, err := server.Call("CONFIG", "SET", "maxmemory", fmt.Sprint(limit, "mb"), "maxmemory-policy", "allkeys-lru"); err != nil {
		return err
	}
	var last, peak float64
	err := during(ctx, func() error {
		for _, phase := range phases {
			if err := r.apply(ctx, server, phase); err != nil {
				return err
			}
		}
		return nil
	}, func(ctx context.Context) (err error) {
		for ; ctx.Err() == nil && err == nil; time.Sleep(10 * time.Millisecond) {
			last, err = residentBytes(server)
			peak = max(peak, last)
		}
		return err
	})
	results.add(name+", at the end, MB", within(1.25*limit+20), server.Program, last/megabyte)
	results.add(name+", at most, MB", within(1.25*limit+20), server.Program, peak/megabyte)
	return err
}

func measureHitRates(_ context.Context, results *table, server *proc.Server) error {
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
		_, err := server.Call("FLUSHALL")
		if err == nil {
			_, err = server.Call("CONFIG", "SET", "maxmemory", "32mb", "maxmemory-policy", policy)
		}
		if err != nil {
			return err
		}
		rate, err := hitRate(server)
		if err != nil {
			return err
		}
		results.add("Zipf hit rate, "+policy+", %", atLeast(1), server.Program, 100*rate)
	}
	return nil
}

// hitRate reads keys, sets those that it misses, and counts the second half. It
// keeps one pace on every server, since their clocks of accesses tick by the second.
func hitRate(server *proc.Server) (float64, error) {
	const keys, batches, batch, pace = 5_000_000, 2000, 1000, 5 * time.Millisecond
	conn, err := server.Dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	zipf, value := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, keys), strings.Repeat("x", 100)
	hits, reads, started := 0, make([][]string, batch), time.Now()
	for n := range batches {
		time.Sleep(time.Until(started.Add(time.Duration(n) * pace)))
		for i := range reads {
			reads[i] = []string{"GET", fmt.Sprintf("key:%012d", zipf.Uint64())}
		}
		replies, err := conn.Pipeline(reads)
		if err != nil {
			return 0, err
		}
		var fills [][]string
		for i, reply := range replies {
			if reply.Text != value {
				fills = append(fills, []string{"SET", reads[i][1], value})
			} else if n >= batches/2 {
				hits++
			}
		}
		if _, err := conn.Pipeline(fills); err != nil {
			return 0, err
		}
	}
	return float64(hits) / (batches / 2 * batch), nil
}

const (
	million = 1_000_000
	// noStall bounds a GET, in milliseconds.
	noStall = 10
)

// addSlowestGet adds a row for the slowest GET while act runs.
func addSlowestGet(ctx context.Context, results *table, name string, server *proc.Server, act func() error) error {
	return during(ctx, act, func(ctx context.Context) error {
		slowest, err := slowestGet(ctx, server)
		results.add(name+", slowest GET, ms", within(noStall), server.Program, 1000*slowest.Seconds())
		return err
	})
}

func (r *rig) measureMassExpiry(ctx context.Context, results *table, server *proc.Server) error {
	started := time.Now()
	if err := r.apply(ctx, server, filling(setCommand, million, valueBytes)); err != nil {
		return err
	}
	due := time.Now().Add(2*time.Since(started) + time.Second)
	if err := r.apply(ctx, server, filling(fmt.Sprint("SET due:__rand_int__ __data__ PXAT ", due.UnixMilli()), million, valueBytes)); err != nil {
		return err
	}
	lead := time.Until(due) - 100*time.Millisecond
	if lead < 0 {
		return errors.New("the keys fell due before all were set")
	}
	time.Sleep(lead)
	return addSlowestGet(ctx, results, "Mass expiry", server, func() error {
		left, err := awaitSize(server, million, due.Add(10*time.Second))
		results.add("Mass expiry, reclaiming, s (10 at most)", within(3), server.Program, time.Since(due).Seconds())
		results.add("Mass expiry, keys left by then", bar{}, server.Program, float64(left))
		return err
	})
}

// awaitSize waits until a server holds no more than size keys, and returns how many too many it
// has at the deadline. That is no error: Redis slows down once few of the keys it samples are due.
func awaitSize(server *proc.Server, size int64, deadline time.Time) (excess int64, err error) {
	for ; ; time.Sleep(25 * time.Millisecond) {
		reply, err := server.Call("DBSIZE")
		if err != nil {
			return 0, err
		}
		held, ok := reply.Int()
		if !ok {
			return 0, fmt.Errorf("DBSIZE gives %s", reply)
		}
		if held <= size || time.Now().After(deadline) {
			return max(held-size, 0), nil
		}
	}
}

func (r *rig) measureDeletes(ctx context.Context, results *table, server *proc.Server) error {
	const hash = "HSET huge field:__rand_int__ __data__"
	for _, row := range []struct{ name, fill, command string }{
		{"Deleting 2M fields by UNLINK", hash, "UNLINK huge"},
		{"Deleting 2M fields by DEL", hash, "DEL huge"},
		{"Deleting 2M keys by FLUSHALL ASYNC", setCommand, "FLUSHALL ASYNC"},
	} {
		if err := r.apply(ctx, server, filling(row.fill, 2*million, valueBytes)); err != nil {
			return err
		}
		if err := addSlowestGet(ctx, results, row.name, server, func() error {
			const warmUp, freeing = 50 * time.Millisecond, 2500 * time.Millisecond
			time.Sleep(warmUp)
			_, err := server.Call(strings.Fields(row.command)...)
			time.Sleep(freeing)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

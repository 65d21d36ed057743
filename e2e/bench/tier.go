package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
)

const (
	tierValueBytes = 2000
	// tierMemory is maxmemory for each million keys.
	tierMemory = 200 * megabyte
	// hotShare is how many times fewer keys than all are read to measure the hot ones.
	hotShare = 50
)

// tierBench is a run of the suite for values on disk.
type tierBench struct {
	*rig
	results        *table
	dir            string
	keys, requests int
	overwrites     int
}

// tierSuite measures a node with ten times more data than memory, beside Kvrocks with a cache of that memory's size.
func tierSuite(ctx context.Context, r *rig) (err error) {
	b := &tierBench{rig: r}
	r.rounds, r.programs = 3, []proc.Program{proc.Shoal, proc.Kvrocks}
	r.flags.IntVar(&b.keys, "keys", million, "how many values of 2 kB; maxmemory is 200 MB for each million")
	r.flags.IntVar(&b.requests, "requests", 300_000, "requests in each measurement of speed")
	r.flags.IntVar(&b.overwrites, "overwrites", 5, "how often all is overwritten before the segments are measured")
	r.flags.StringVar(&b.dir, "dir", "/var/tmp", "a `directory` on the disk to measure, with room for five times the data")
	if err := r.parse(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp(b.dir, "shoal-bench-"); err != nil {
		return err
	}
	defer func() {
		r.stopAll()
		err = errors.Join(err, os.RemoveAll(b.dir))
	}()
	b.results = r.newTable()
	var servers []*proc.Server
	for _, program := range r.programs {
		server, err := b.start(program)
		if err != nil {
			return err
		}
		if program == proc.Kvrocks {
			defer keepUncached(ctx, server.Dir)()
		}
		log.Printf("filling %s", server)
		if servers = append(servers, server); errors.Join(b.fill(ctx, server), settle(server)) != nil {
			return fmt.Errorf("%s could not be filled; its log:\n%s", server, server.Log())
		}
	}
	for _, part := range []struct {
		rows    string
		measure func(context.Context, []*proc.Server) error
	}{
		{"uniform cold reads", b.measureUniform}, {"Zipf", b.measureZipf}, {"hot keys", onShoal(b.measureHot)},
		{"segments' space", onShoal(b.measureSpace)}, {"resident", onShoal(b.measureCopies)}, {"a cold key", onShoal(b.measureColdKeys)},
	} {
		if r.rows.MatchString(part.rows) {
			log.Print(part.rows)
			if err := errors.Join(part.measure(ctx, servers), ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", part.rows, err)
			}
		}
	}
	fmt.Printf("\n%d values of %d bytes, in %d MB. Neither server has the page cache. Median of %d.\n\n", b.keys, tierValueBytes, b.memory()/megabyte, r.rounds)
	return b.results.print(os.Stdout)
}

func onShoal(measure func(context.Context, *proc.Server) error) func(context.Context, []*proc.Server) error {
	return func(ctx context.Context, servers []*proc.Server) error {
		if i := slices.IndexFunc(servers, func(s *proc.Server) bool { return s.Program == proc.Shoal }); i >= 0 {
			return measure(ctx, servers[i])
		}
		return nil
	}
}

func (b *tierBench) memory() int { return b.keys * (tierMemory / megabyte) / million * megabyte }

// start starts a server that writes no log of its writes, and compresses nothing.
func (b *tierBench) start(program proc.Program, settings ...string) (*proc.Server, error) {
	args := []string{"--save", "", "--appendonly", "no", "--maxmemory", strconv.Itoa(b.memory()), "--tier-max-size", strconv.Itoa(4 * b.keys * tierValueBytes)}
	if args = slices.Concat(args, settings, strings.Fields(b.shoalArgs)); program == proc.Kvrocks {
		args = []string{
			"--workers", "4", "--rocksdb.block_cache_size", strconv.Itoa(b.memory() / megabyte), "--rocksdb.compression", "no",
			"--rocksdb.write_options.disable_wal", "yes", "--rocksdb.block_size", "4096",
		}
	}
	dir, err := os.MkdirTemp(b.dir, string(program))
	if err != nil {
		return nil, err
	}
	server, err := proc.Start(proc.Options{Program: program, Args: args, Dir: dir, Wrapper: []string{"taskset", "-c", b.serverCPU}})
	if err == nil {
		b.running = append(b.running, server)
	}
	return server, err
}

// settle has Kvrocks compact its files, so that its reads are at their best.
func settle(server *proc.Server) error {
	if server.Program != proc.Kvrocks {
		return nil
	}
	if _, err := server.Call("COMPACT"); err != nil {
		return err
	}
	return awaitField(server, "is_compacting", "no")
}

func awaitField(server *proc.Server, field, want string) error {
	return proc.Poll(time.Hour, func() error {
		reply, err := server.Call("INFO")
		if got := reply.Info()[field]; err == nil && got != want {
			return fmt.Errorf("%s is %q", field, got)
		}
		return err
	})
}

func infoNumber(server *proc.Server, field string) (float64, error) {
	reply, err := server.Call("INFO")
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(reply.Info()[field], 64)
}

func ratioBar(b bar) bar {
	b.absolute = true
	return b
}

// measureSpeed adds a row of requests for each second of CPU time, and one of those for each second.
func (b *tierBench) measureSpeed(name string, perCPU, perSecond bar, servers []*proc.Server, send func(*proc.Server) error) error {
	for round := -1; round < b.rounds; round++ { // the first only fills the caches
		for _, server := range servers {
			started := time.Now()
			speed, err := rateOf(b.requests, func() error { return send(server) }, server)
			if err != nil {
				return err
			}
			if log.Printf("%s: %s %.1f µs", name, server.Program, 1e6/speed); round >= 0 {
				b.results.add(name+", per CPU-second", perCPU, server.Program, speed)
				b.results.add(name+", per second", perSecond, server.Program, float64(b.requests)/time.Since(started).Seconds())
			}
		}
	}
	return nil
}

func (b *tierBench) reads(keys int) load {
	return load{command: "GET key:__rand_int__", keyspace: keys, requests: b.requests}
}

func (b *tierBench) measureUniform(ctx context.Context, servers []*proc.Server) error {
	err := b.measureSpeed("Uniform reads", atLeast(1), atLeast(1), servers, func(server *proc.Server) error { return b.apply(ctx, server, b.reads(b.keys)) })
	if err != nil {
		return err
	}
	return onShoal(func(ctx context.Context, server *proc.Server) error {
		cold, err1 := infoNumber(server, "tier_keys")
		before, err2 := infoNumber(server, "tier_reads")
		err3 := b.apply(ctx, server, b.reads(b.keys))
		after, err4 := infoNumber(server, "tier_reads")
		coldReads := float64(b.requests) * cold / float64(b.keys)
		b.results.add("Disk reads for a GET of a cold key", ratioBar(within(1.01)), proc.Shoal, (after-before)/coldReads)
		return errors.Join(err1, err2, err3, err4)
	})(ctx, servers)
}

func (b *tierBench) measureZipf(ctx context.Context, servers []*proc.Server) error {
	return b.measureSpeed("Zipf, nine reads to a write", atLeast(2), atLeast(0), servers, func(server *proc.Server) error { return b.zipf(ctx, server) })
}

// measureHot compares the reads of keys that are in memory with those on a server that has no others.
func (b *tierBench) measureHot(ctx context.Context, server *proc.Server) error {
	hot := b.reads(b.keys / hotShare)
	plain, err := b.start(proc.Shoal, "--tier-max-size", "0")
	if err != nil {
		return err
	}
	defer plain.Close()
	if err := errors.Join(b.apply(ctx, plain, filling(setCommand, hot.keyspace, tierValueBytes)), b.apply(ctx, server, hot)); err != nil {
		return err
	}
	paced := pacedLoad{
		args: []string{"GET", pacedKey}, keyspace: hot.keyspace, rate: 20_000, length: 2 * time.Second,
		replySize: len(fmt.Sprintf("$%d\r\n\r\n", tierValueBytes)) + tierValueBytes,
	}
	p99 := func() (float64, error) {
		waits, err := paced.apply(server, b.loadCPU)
		if slices.Sort(waits); err != nil {
			return 0, err
		}
		return microsAt(waits, 0.99), nil
	}
	for range b.rounds {
		for _, pipeline := range []int{1, 16} {
			hot.pipeline, hot.requests = pipeline, b.requests*(1+pipeline/4)
			on, err1 := b.perCPUSecond(ctx, hot, server)
			off, err2 := b.perCPUSecond(ctx, hot, plain)
			if err := errors.Join(err1, err2); err != nil {
				return err
			}
			b.results.add(fmt.Sprintf("GET of hot keys, pipeline %d, to tiering off", pipeline), ratioBar(atLeast(0.9)), proc.Shoal, on/off)
		}
		alone, err := p99()
		var beside float64
		if err == nil {
			err = during(ctx, func() (err error) { beside, err = p99(); return err }, func(ctx context.Context) error { return b.trickleColdReads(ctx, server) })
		}
		if err != nil {
			return err
		}
		b.results.add("p99 of hot keys, µs", atMost(0), proc.Shoal, alone)
		b.results.add("p99 of hot keys beside cold reads, to that", ratioBar(atMost(2)), proc.Shoal, beside/alone)
	}
	return nil
}

func (b *tierBench) measureSpace(ctx context.Context, server *proc.Server) error {
	for range b.overwrites {
		if err := b.fill(ctx, server); err != nil {
			return err
		}
	}
	size, err1 := infoNumber(server, "tier_segments_size")
	live, err2 := infoNumber(server, "tier_used")
	b.results.add(fmt.Sprintf("Segments after %d overwrites, to the live data", b.overwrites), ratioBar(atMost(1.5)), proc.Shoal, size/live)
	return errors.Join(err1, err2)
}

// measureCopies reports the peak of each process, which for the first covers all that has been measured.
func (b *tierBench) measureCopies(_ context.Context, server *proc.Server) error {
	note := func(name string, s *proc.Server) error {
		peak, err := peakResidentBytes(s)
		b.results.add("Resident at most, "+name+", to maxmemory", ratioBar(atMost(1.5)), proc.Shoal, peak/float64(b.memory()))
		return err
	}
	if err := note("serving", server); err != nil {
		return err
	}
	started := time.Now()
	if _, err := server.Call("BGSAVE"); err != nil {
		return err
	}
	if err := errors.Join(awaitField(server, "rdb_bgsave_in_progress", "0"), note("and saving", server)); err != nil {
		return err
	}
	b.results.add("Saving, s", atMost(0), proc.Shoal, time.Since(started).Seconds())
	started = time.Now()
	if err := server.Launch(); err != nil {
		return err
	}
	if err := errors.Join(awaitField(server, "rdb_last_load_keys_loaded", strconv.Itoa(b.keys)), note("loading", server)); err != nil {
		return err
	}
	b.results.add("Loading, s", atMost(0), proc.Shoal, time.Since(started).Seconds())
	replica, err := b.start(proc.Shoal, "--replicaof", server.Host+" "+strconv.Itoa(server.Port))
	if err != nil {
		return err
	}
	defer replica.Close()
	return errors.Join(awaitField(replica, "master_link_status", "up"), note("and sending a full sync", server), note("taking one", replica))
}

func (b *tierBench) measureColdKeys(_ context.Context, server *proc.Server) error {
	_, err := server.Call("CONFIG", "SET", "tier-spill-percent", "0")
	if err == nil {
		err = awaitField(server, "tier_keys", strconv.Itoa(b.keys))
	}
	if err == nil {
		_, err = server.Call("MEMORY", "PURGE")
	}
	size, failure := infoNumber(server, "allocator_resident")
	b.results.add("Bytes of the arena for a cold key", ratioBar(within(56)), proc.Shoal, size/float64(b.keys))
	return errors.Join(err, failure)
}

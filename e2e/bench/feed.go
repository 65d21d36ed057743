package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
	"shoal/e2e/internal/tool"
	"shoal/internal/wire/remote"
)

const (
	feedKeys = 100_000
	// copyPatience bounds a copy of the most keys.
	copyPatience = 20 * time.Minute
)

// followerKinds are the tools that the suite runs, by the kind that they report.
var followerKinds = []string{"standby", "backup"}

// feedBench measures followers of a source of one shard. Only the load generator has a core of its own.
type feedBench struct {
	*rig
	results  *table
	requests int
}

// feedSuite's baseline is a second replica in the first rows, and the fewer keys in the last.
func feedSuite(ctx context.Context, r *rig) error {
	requests := r.flags.Int("requests", 200_000, "requests in a run, or 4 times as many in pipelines")
	length := r.flags.Duration("length", 20*time.Second, "how long to write at half of the peak rate")
	keys := r.flags.Int("keys", 10_000_000, "the most keys; the fewest are a tenth")
	r.rounds = 3
	if err := r.parse(); err != nil {
		return err
	}
	b := feedBench{r, &table{programs: []proc.Program{proc.Shoal, baseline}}, *requests}
	for _, part := range []struct {
		rows string
		run  func() error
	}{
		{"cost", func() error { return b.cost(ctx) }},
		{"lag", func() error { return errors.Join(b.lag(ctx, 1, *length), b.lag(ctx, 16, *length)) }},
		{"memory", func() error { return errors.Join(b.memory(ctx, baseline, *keys/10), b.memory(ctx, proc.Shoal, *keys)) }},
	} {
		if r.rows.MatchString(part.rows) {
			if err := part.run(); err != nil {
				return err
			}
		}
	}
	return b.results.print(os.Stdout)
}

// followed is a source, with a standby and a directory for its followers.
type followed struct {
	source, standby *clusters.Cluster
	master          *proc.Server
	dir             string
	runs            map[string]*tool.Run
}

func (b feedBench) start(replicas int) (f *followed, err error) {
	f = &followed{source: new(clusters.Cluster), standby: new(clusters.Cluster), runs: map[string]*tool.Run{}}
	args := append([]string{"--save", "", "--appendonly", "no", "--cluster-node-timeout", "15000"}, strings.Fields(b.shoalArgs)...)
	source, err := clusters.Start(clusters.Options{Masters: 1, Replicas: replicas, Args: args})
	if err != nil {
		return nil, err
	}
	f.source, f.master = source, source.Nodes[0].Server
	standby, err := clusters.Start(clusters.Options{Masters: 2, Args: args})
	if err == nil {
		f.standby = standby
		f.dir, err = os.MkdirTemp("", "shoal-bench-")
	}
	if err != nil {
		f.close()
	}
	return f, err
}

func (f *followed) close() {
	for _, run := range f.runs {
		run.Close()
	}
	f.source.Close()
	f.standby.Close()
	_ = os.RemoveAll(f.dir) // It is temporary.
}

func operator(args ...string) (*exec.Cmd, error) {
	path, err := proc.Shoal.Path()
	return exec.Command(path, append([]string{"cluster"}, args...)...), err
}

// follow starts a follower, and waits until it has caught up.
func (f *followed) follow(kind string, flags ...string) error {
	args := []string{"follow", f.master.Addr(), f.standby.Nodes[0].Addr()}
	if kind == "backup" {
		args = []string{"backup", f.master.Addr(), filepath.Join(f.dir, "backup"), "--follow"}
	}
	cmd, err := operator(append(args, flags...)...)
	if err != nil {
		return err
	}
	run, err := tool.Launch(cmd)
	if err != nil {
		return err
	}
	f.runs[kind] = run
	return f.awaitCaughtUp(kind)
}

func (f *followed) awaitCaughtUp(kind string) error {
	var ended error
	return errors.Join(proc.Poll(copyPatience, func() error {
		lag, whole, err := f.lagOf(kind)
		if run := f.runs[kind]; !run.Running() {
			ended = fmt.Errorf("the %s ended:\n%s", kind, run.Output())
		} else if !whole || lag > time.Second {
			return errors.Join(err, fmt.Errorf("the %s is %v behind", kind, lag))
		}
		return nil
	}), ended)
}

// lagOf returns what the source says of a follower.
func (f *followed) lagOf(kind string) (lag time.Duration, whole bool, err error) {
	reply, err := f.master.Call("INFO", "cluster")
	for i, info := 0, remote.Info(reply.Text); i < len(followerKinds); i++ {
		if field := "shoal_follower" + strconv.Itoa(i); info.Subfield(field, "kind") == kind {
			lag, err = time.ParseDuration(info.Subfield(field, "lag_ms") + "ms")
			return lag, info.Subfield(field, "state") == "following", err
		}
	}
	return 0, false, err
}

// stop ends a follower, and returns the most memory that it has had, in MiB.
func (f *followed) stop(kind string) (float64, error) {
	run := f.runs[kind]
	defer run.Close()
	peak, err := peakMegabytes(run.PID())
	return peak, errors.Join(err, run.Signal(syscall.SIGTERM), run.Wait())
}

func peakMegabytes(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	kilobytes, err := strconv.ParseFloat(strings.TrimSuffix(remote.Info(status).Field("VmHWM"), " kB"), 64)
	return kilobytes / 1024, err
}

func (b feedBench) writes(pipeline int) load {
	return load{command: "SET key:__rand_int__ __data__", keyspace: feedKeys, requests: b.requests * min(pipeline, 4), pipeline: pipeline}
}

// cost compares a master that has a replica and a follower with one that has two replicas.
func (b feedBench) cost(ctx context.Context) error {
	twice, err := b.start(2)
	if err != nil {
		return err
	}
	defer twice.close()
	f, err := b.start(1)
	if err != nil {
		return err
	}
	defer f.close()
	for _, kind := range followerKinds {
		if err := f.follow(kind); err != nil {
			return err
		}
		for round := range 2 * b.rounds {
			pipeline := []int{1, 16}[round%2]
			row := fmt.Sprintf("Cost: SET per CPU-second of a master with a %s, pipeline %d", kind, pipeline)
			for column, master := range map[proc.Program]*proc.Server{proc.Shoal: f.master, baseline: twice.master} {
				// The master's work for a follower that lags counts too.
				speed, err := rateOf(b.writes(pipeline).requests, func() error {
					return errors.Join(b.apply(ctx, master, b.writes(pipeline)), f.awaitCaughtUp(kind))
				}, master)
				if err != nil {
					return err
				}
				b.results.add(row, atLeast(1), column, speed)
			}
		}
		if _, err := f.stop(kind); err != nil {
			return err
		}
	}
	return nil
}

// lag writes at half of the rate that the source reaches with no follower.
func (b feedBench) lag(ctx context.Context, pipeline int, length time.Duration) error {
	f, err := b.start(1)
	if err != nil {
		return err
	}
	defer f.close()
	writes, began := b.writes(pipeline), time.Now()
	if err := b.apply(ctx, f.master, writes); err != nil {
		return err
	}
	half := float64(writes.requests) / time.Since(began).Seconds() / 2
	writes.requests, writes.options = int(half*length.Seconds()), func(*proc.Server) []string { return []string{"--rps", strconv.Itoa(int(half))} }
	if err := errors.Join(f.follow("standby"), f.follow("backup")); err != nil {
		return err
	}
	ended, worst := make(chan error), map[string]time.Duration{}
	began = time.Now()
	go func() { ended <- b.apply(ctx, f.master, writes) }()
	for ticks := time.Tick(100 * time.Millisecond); ended != nil; {
		select {
		case failed := <-ended:
			err, ended = errors.Join(err, failed), nil
		case <-ticks:
		}
		for _, kind := range followerKinds {
			lag, _, failed := f.lagOf(kind)
			worst[kind], err = max(worst[kind], lag), errors.Join(err, failed)
		}
	}
	rate := float64(writes.requests) / time.Since(began).Seconds()
	log.Printf("pipeline %d: half of the peak is %.0f writes a second, and the source took %.0f", pipeline, half, rate)
	row := fmt.Sprintf("Lag: writes a second beside both, and half of the peak, pipeline %d", pipeline)
	b.results.add(row, atLeast(0.95), proc.Shoal, rate)
	b.results.add(row, atLeast(0.95), baseline, half)
	for _, kind := range followerKinds {
		b.results.add(fmt.Sprintf("Lag: the %s's longest then, ms, pipeline %d", kind, pipeline), bar{ceiling: 1000, lowerIsBetter: true, absolute: true},
			proc.Shoal, float64(worst[kind].Milliseconds()))
	}
	return err
}

// memory has the standby copy over a key of its own, which takes the most.
func (b feedBench) memory(ctx context.Context, column proc.Program, keys int) error {
	f, err := b.start(0)
	if err != nil {
		return err
	}
	defer f.close()
	if err := b.apply(ctx, f.master, load{command: "SET key:__rand_int__ __data__", keyspace: keys, requests: keys, sequential: true, pipeline: 32}); err != nil {
		return err
	}
	if _, err := f.standby.Nodes[0].Call("SET", "b", "stale"); err != nil {
		return err
	}
	// The collector's timing alone moves a peak by a quarter.
	flat := atMost(1.25)
	for _, kind := range followerKinds {
		flags := map[string][]string{"standby": {"--replace"}}[kind]
		if err := errors.Join(f.follow(kind, flags...), b.apply(ctx, f.master, b.writes(1)), f.awaitCaughtUp(kind)); err != nil {
			return err
		}
		peak, err := f.stop(kind)
		if err != nil {
			return err
		}
		b.results.add(fmt.Sprintf("Memory: the %s's tool with the most keys, and with a tenth, MiB", kind), flat, column, peak)
	}
	return nil
}

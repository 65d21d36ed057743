package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
	clusters "shoal/e2e/internal/rig"
)

// framework is a program beside this file that adds JOBS jobs, works them, and prints "seconds: S".
type framework struct {
	name    string
	jobs    int
	command []string
}

// frameworksSuite puts three masters and their proxy on the core that one Valkey gets.
func frameworksSuite(ctx context.Context, r *rig) error {
	jobs := r.flags.Int("jobs", 500, "jobs in a run of RQ; one of Sidekiq has 20 times as many")
	r.rounds = 3
	if err := r.parse(); err != nil {
		return err
	}
	pinned := []string{"taskset", "-c", r.serverCPU}
	cluster, err := clusters.Start(clusters.Options{Masters: proxyShards, Args: []string{"--save", "", "--appendonly", "no"}, Wrapper: pinned})
	if err != nil {
		return err
	}
	defer cluster.Close()
	proxy, err := proc.Start(proc.Options{Seeds: cluster.Addrs(), Args: strings.Fields(r.shoalArgs), Wrapper: pinned})
	if err != nil {
		return err
	}
	defer proxy.Close()
	peer, err := r.start(proc.Valkey)
	if err != nil {
		return err
	}
	// RQ's library is known only to the Python beside its own program.
	rq, err := exec.LookPath("rq")
	if err != nil {
		return err
	}
	servers, results := []*proc.Server{proxy, peer}, &table{programs: []proc.Program{proc.Shoal, proc.Valkey}}
	for _, f := range []framework{
		{"RQ", *jobs, []string{filepath.Join(filepath.Dir(rq), "python3"), "rq_jobs.py"}},
		{"Sidekiq", 20 * *jobs, []string{"sidekiq", "--require", "./sidekiq_jobs.rb", "--queue", "default", "--queue", "mail"}},
	} {
		for turn := 0; turn < r.rounds*len(servers) && r.rows.MatchString(f.name); turn++ {
			server := servers[turn%len(servers)]
			speed, err := r.jobsPerSecond(ctx, f, server)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", f.name, server, err)
			}
			results.add(f.name, atLeast(0.7), server.Program, speed)
			log.Printf("round %d/%d  %s:  %s %.0f jobs a second", turn/len(servers)+1, r.rounds, f.name, server.Program, speed)
		}
	}
	fmt.Println("\nJobs a second, added and worked, through the proxy of three shards and on one Valkey:")
	return results.print(os.Stdout)
}

func (r *rig) jobsPerSecond(ctx context.Context, f framework, server *proc.Server) (float64, error) {
	root, err := proc.Root()
	if err != nil {
		return 0, err
	}
	if _, err := server.Call("FLUSHALL"); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute) // A worker waits for ever for a job that is lost.
	defer cancel()
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", r.loadCPU}, f.command...)...)
	cmd.Dir, cmd.Env = filepath.Join(root, "e2e/bench"), append(os.Environ(), "REDIS_URL=redis://"+server.Addr(), "JOBS="+strconv.Itoa(f.jobs))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	_, figure, _ := strings.Cut(string(out), "seconds: ")
	var seconds float64
	if _, err := fmt.Sscan(figure, &seconds); err != nil {
		return 0, fmt.Errorf("it printed no time:\n%s", out)
	}
	return float64(f.jobs) / seconds, nil
}

package main

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"shoal/e2e/internal/proc"
)

// rig holds what all suites share: the common flags and the running servers.
type rig struct {
	flags *flag.FlagSet
	args  []string

	programs           []proc.Program
	rounds             int
	rows               *regexp.Regexp
	standalone         bool
	serverCPU, loadCPU string
	shoalArgs          string

	// saving means that a load can start a snapshot or a rewrite, which is then part of its cost.
	saving  bool
	running []*proc.Server
}

func newRig(suite string, args []string, usage string) *rig {
	r := &rig{
		flags:    flag.NewFlagSet(suite, flag.ContinueOnError),
		args:     args,
		programs: []proc.Program{proc.Shoal, proc.Valkey, proc.Redis},
		rows:     regexp.MustCompile(""),
	}
	r.flags.Usage = func() {
		fmt.Fprintf(r.flags.Output(), "%s\nFlags of %s:\n", usage, suite)
		r.flags.PrintDefaults()
	}
	r.flags.IntVar(&r.rounds, "rounds", 5, "runs of each row on each server; the table shows their median")
	r.flags.BoolVar(&r.standalone, "standalone", false, "run the servers outside cluster mode")
	r.flags.StringVar(&r.serverCPU, "server-cpu", "0", "the `cores` of the server, as taskset lists them")
	r.flags.StringVar(&r.loadCPU, "load-cpu", "1", "the `cores` of the load generator")
	r.flags.StringVar(&r.shoalArgs, "shoal-args", "", "more `settings` for Shoal, with blanks between them")
	r.flags.Func("rows", "measure only the rows whose name matches this `regexp`", func(text string) (err error) {
		r.rows, err = regexp.Compile("(?i)" + text)
		return err
	})
	r.flags.Func("servers", "a `list` out of shoal,valkey,redis, or for tier shoal,kvrocks (default all)", r.choosePrograms)
	return r
}

func (r *rig) choosePrograms(list string) error {
	known := []proc.Program{proc.Shoal, proc.Valkey, proc.Redis, proc.Kvrocks}
	r.programs = nil
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(known, proc.Program(name)) {
			return fmt.Errorf("%q is none of %v", name, known)
		}
		r.programs = append(r.programs, proc.Program(name))
	}
	return nil
}

// parse reads the command line, once the suite has added its flags.
func (r *rig) parse() error {
	if err := r.flags.Parse(r.args); err != nil {
		return err
	}
	if r.flags.NArg() > 0 {
		return fmt.Errorf("unexpected %q: the suite comes before the flags", r.flags.Arg(0))
	}
	if r.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	return nil
}

// start starts a server on the server's core, without persistence unless the
// settings turn it on. It runs until it is closed or the suite ends.
func (r *rig) start(program proc.Program, settings ...string) (*proc.Server, error) {
	args := slices.Concat([]string{"--save", "", "--appendonly", "no"}, settings)
	if program == proc.Shoal {
		args = append(args, strings.Fields(r.shoalArgs)...)
	}
	server, err := proc.Start(proc.Options{Program: program, Args: args, Wrapper: []string{"taskset", "-c", r.serverCPU}})
	if err == nil {
		r.running = append(r.running, server)
	}
	return server, err
}

// startNode starts a cluster node that serves every slot, or with -standalone a
// plain server.
func (r *rig) startNode(program proc.Program, settings ...string) (*proc.Server, error) {
	if r.standalone {
		return r.start(program, settings...)
	}
	server, err := r.start(program, append([]string{"--cluster-enabled", "yes"}, settings...)...)
	if err != nil {
		return nil, err
	}
	if _, err := server.Call("CLUSTER", "ADDSLOTSRANGE", "0", "16383"); err != nil {
		return nil, fmt.Errorf("%s: %w", server, err)
	}
	return server, proc.Poll(proc.Patience, func() error {
		_, err := server.Call("DEL", "probe")
		return err
	})
}

// startNodes calls startNode for each program.
func (r *rig) startNodes(settings ...string) ([]*proc.Server, error) {
	servers := make([]*proc.Server, len(r.programs))
	for i, program := range r.programs {
		var err error
		if servers[i], err = r.startNode(program, settings...); err != nil {
			return nil, err
		}
	}
	return servers, nil
}

// stopAll stops every server that has been started so far.
func (r *rig) stopAll() {
	for _, server := range r.running {
		server.Close()
	}
	r.running = nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/resize"
	clusters "shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

const (
	movedSlots   = 4096
	movedStrings = 250_000
	movedFields  = 1_000_000
	movedValue   = 100 // bytes in a string
	movedWriters = 4
	// afterMove is how long the writers go on once the source has dropped its
	// keys, so that they feel it free the memory.
	afterMove = 500 * time.Millisecond

	stallBar      = 50 * time.Millisecond
	resizeWaitBar = 250 * time.Millisecond
)

// outcome is what one server's rounds of a row gave.
type outcome struct {
	seconds, waits []float64
	traffic.Felt
}

func (o *outcome) add(took time.Duration, felt traffic.Felt) {
	o.seconds, o.waits = append(o.seconds, took.Seconds()), append(o.waits, felt.LongestWait.Seconds()*1000)
	o.Add(felt)
}

func (o *outcome) cells(title, bar string, fastEnough bool) []string {
	verdict := ""
	if bar != "" {
		verdict = "MISSED"
		if fastEnough && o.Errors == 0 && o.Lost == 0 {
			verdict = "met"
		}
	}
	return []string{
		title, fmt.Sprintf("%.2f s", median(o.seconds)), fmt.Sprintf("%.0f ms (%.0f)", median(o.waits), slices.Max(o.waits)),
		strconv.Itoa(o.Errors), strconv.Itoa(o.Lost), bar, verdict,
	}
}

// migrationSuite forms a new cluster for each round. Nothing is pinned to a core.
func migrationSuite(ctx context.Context, r *rig) error {
	r.rounds, r.flags.Lookup("rounds").DefValue = 3, "3"
	replicas := r.flags.Int("replicas", 1, "replicas of each master in the row \"move\"")
	appendOnly := r.flags.String("appendonly", "no", "that setting, for every server in the row \"move\"")
	if err := r.parse(); err != nil {
		return err
	}
	header := []string{"", "Time", "Longest stall", "Client errors", "Lost writes", "bar", ""}
	lines := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	var notes strings.Builder
	if r.rows.MatchString("move") {
		rows, err := r.moveRows(ctx, *replicas, []string{"--save", "", "--appendonly", *appendOnly})
		if err != nil {
			return err
		}
		lines = append(lines, rows...)
		fmt.Fprintf(&notes, "Move: %d slots with %d strings of %d bytes and a hash of %d fields, under two-key writes to those slots "+
			"and to others on both sides. Every server has 3 masters with %d replica(s) each, node timeout 2 s, appendonly %s and no snapshots. "+
			"Shoal's replies wait for the replicas, and the peers' do not.\n",
			movedSlots, movedStrings, movedValue, movedFields, *replicas, *appendOnly)
	}
	if r.rows.MatchString("resize") && slices.Contains(r.programs, proc.Shoal) {
		rows, err := r.resizeRows(ctx)
		if err != nil {
			return err
		}
		lines = append(lines, rows...)
		fmt.Fprintln(&notes, "Resize: from 3+3 nodes to 5+5 and back with `shoal cluster`, on default settings for the servers and the clients.")
	}
	fmt.Printf("\n%sTime and stall are medians of %d, with the worst stall in brackets. Errors and losses are sums.\n\n", &notes, r.rounds)
	return printAligned(os.Stdout, lines)
}

func (r *rig) moveRows(ctx context.Context, replicas int, settings []string) (rows [][]string, err error) {
	outcomes := make([]outcome, len(r.programs))
	for range r.rounds {
		for i, program := range r.programs {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			took, felt, err := measureMove(clusters.Options{Program: program, Replicas: replicas, Args: r.settingsFor(program, settings)})
			if err != nil {
				return nil, fmt.Errorf("moving slots on %s: %w", program, err)
			}
			log.Printf("move on %s: %v, %+v", program, took, felt)
			outcomes[i].add(took, felt)
		}
	}
	fastest := slices.MinFunc(outcomes, func(a, b outcome) int { return cmp.Compare(median(a.seconds), median(b.seconds)) })
	for i, o := range outcomes {
		bar := ""
		if r.programs[i] == proc.Shoal && len(r.programs) > 1 {
			bar = fmt.Sprintf("as fast as the faster peer, stall under %v", stallBar)
		}
		met := median(o.seconds) <= median(fastest.seconds) && median(o.waits) < float64(stallBar.Milliseconds())
		rows = append(rows, o.cells("Move, "+string(r.programs[i]), bar, met))
	}
	return rows, nil
}

func measureMove(options clusters.Options) (took time.Duration, felt traffic.Felt, err error) {
	c, err := clusters.Start(options)
	if err != nil {
		return 0, felt, err
	}
	defer c.Close()
	m := move.Move{Spelling: move.Valkey, Source: c.Nodes[0], Target: c.Nodes[1], Last: movedSlots - 1}
	if options.Program == proc.Redis {
		m.Spelling = move.Redis
	}
	// The first writer shares the slot of the hash. The last two stay on the source and on the target.
	tags := m.Keys("tag", movedWriters)
	hash := "{" + tags[0] + "}hash"
	tags = append(tags, move.Move{First: movedSlots, Last: movedSlots + 100}.Keys("tag", 1)[0], clusters.Tags[1])
	if err := fillSlots(m, hash, options.Replicas); err != nil {
		return 0, felt, err
	}

	writers := traffic.StartPairs(c.Addrs(), proc.Patience, tags...)
	defer writers.Stop()
	began := time.Now()
	if _, err := m.Start(); err != nil {
		return 0, felt, err
	}
	if err := proc.Poll(2*proc.Patience, m.Done); err != nil {
		return 0, felt, err
	}
	took = time.Since(began)
	if err := proc.Poll(proc.Patience, func() error { return expectCount(m.Source, 0, movedStrings/10, "DBSIZE") }); err != nil {
		return 0, felt, err
	}
	time.Sleep(afterMove)
	if felt, err = writers.Finish(); err != nil {
		return 0, felt, err
	}
	return took, felt, errors.Join(
		expectCount(m.Target, movedFields, movedFields, "HLEN", hash),
		expectCount(m.Target, movedStrings+1, movedStrings+1+2*felt.Writes, "DBSIZE"))
}

func expectCount(n *clusters.Node, least, most int, command ...string) error {
	reply, err := n.Call(command...)
	if count, _ := reply.Int(); err == nil && (count < int64(least) || count > int64(most)) {
		return fmt.Errorf("%v on %s gives %d, want %d to %d", command, n, count, least, most)
	}
	return err
}

func fillSlots(m move.Move, hash string, replicas int) error {
	var commands [][]string
	value := strings.Repeat("x", movedValue)
	for _, key := range m.Keys("key:", movedStrings) {
		commands = append(commands, []string{"SET", key, value})
	}
	return fillHash(m.Source, hash, replicas, commands)
}

// fillHash runs commands first. It returns once the node's replicas have the data too.
func fillHash(n *clusters.Node, hash string, replicas int, commands [][]string) error {
	const batch = 1000
	conn, err := n.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	for first := 0; first < movedFields; first += batch {
		command := []string{"HSET", hash}
		for n := first; n < first+batch; n++ {
			command = append(command, "field:"+strconv.Itoa(n), "value:"+strconv.Itoa(n))
		}
		commands = append(commands, command)
	}
	for some := range slices.Chunk(append(commands, []string{"WAIT", strconv.Itoa(replicas), "0"}), batch) {
		replies, err := conn.Pipeline(some)
		for _, reply := range replies {
			err = cmp.Or(err, reply.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) resizeRows(ctx context.Context) (rows [][]string, err error) {
	var goRedis, ioredis outcome
	for range r.rounds {
		result, err := r.measureResize(ctx)
		if err != nil {
			return nil, fmt.Errorf("resizing: %w", err)
		}
		log.Printf("resize: %+v", result)
		goRedis.add(result.Took, result.GoRedis)
		ioredis.add(result.Took, result.Ioredis)
	}
	bar := fmt.Sprintf("never a stall over %v", resizeWaitBar)
	return [][]string{
		goRedis.cells("Resize, go-redis", bar, goRedis.LongestWait <= resizeWaitBar),
		ioredis.cells("Resize, ioredis", bar, ioredis.LongestWait <= resizeWaitBar),
	}, nil
}

func (r *rig) measureResize(ctx context.Context) (resize.Result, error) {
	c, err := clusters.Start(clusters.Options{Replicas: 1, Args: r.settingsFor(proc.Shoal, nil)})
	if err != nil {
		return resize.Result{}, err
	}
	defer c.Close()
	return resize.Run(ctx, c)
}

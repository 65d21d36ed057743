package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"shoal/e2e/internal/proc"
)

var expiringHash = collection{"expiring hash", "HSETEX KEY EX 3600 FIELDS 1 elt:__rand_int__ val:__rand_int__", "HLEN"}

// fieldsSuite measures hashes whose fields expire.
func fieldsSuite(ctx context.Context, r *rig) error {
	size := r.flags.Int("size", 100_000, "fields in the hash that speed is measured on")
	requests := r.flags.Int("requests", 800_000, "requests in a run")
	if err := r.parse(); err != nil {
		return err
	}
	results := r.newTable()
	if err := errors.Join(
		r.measureFieldSpeeds(ctx, results, *size, *requests),
		r.measureMemory(ctx, results, expiringHash, 100_000, 10, atMost(1)),
		r.measureMemory(ctx, results, expiringHash, 1, million, atMost(1)),
	); err != nil {
		return err
	}
	for _, program := range r.programs {
		if !r.rows.MatchString("mass expiry") {
			break
		}
		server, err := r.startNode(program)
		if err == nil {
			err = r.measureFieldExpiry(ctx, results, server)
		}
		if r.stopAll(); err != nil {
			return fmt.Errorf("%s: %w", program, err)
		}
	}
	fmt.Printf("\nRequests per second of server CPU time, on %d fields of 16 bytes: pipeline 16, %d connections, median of %d.\n"+
		"Memory is the growth of the resident size, in bytes a field.\n\n", *size, connections, r.rounds)
	return results.print(os.Stdout)
}

func (r *rig) measureFieldSpeeds(ctx context.Context, results *table, size, requests int) error {
	var rows []speedRow
	for _, row := range [][2]string{
		{"HSETEX", "HSETEX key:0 EX 3600 FIELDS 1 elt:__rand_int__ val:__rand_int__"},
		{"HEXPIRE", "HEXPIRE key:0 3600 FIELDS 1 elt:__rand_int__"},
		{"HGETEX", "HGETEX key:0 EX 3600 FIELDS 1 elt:__rand_int__"},
		{"HTTL", "HTTL key:0 FIELDS 1 elt:__rand_int__"},
		{"HGET", "HGET key:0 elt:__rand_int__"},
		{"HSETEX, hashes of one field", "HSETEX small:__rand_int__ EX 3600 FIELDS 1 field val:__rand_int__"},
	} {
		if r.rows.MatchString(row[0]) {
			rows = append(rows, speedRow{row[0], atLeast(1.2), load{command: row[1], keyspace: size, requests: requests, pipeline: 16}})
		}
	}
	if len(rows) == 0 {
		return nil
	}
	defer r.stopAll()
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	for _, server := range servers {
		if err := expiringHash.fill(server, "key", 1, size); err != nil {
			return err
		}
	}
	return r.measureSpeeds(ctx, results, servers, rows)
}

// measureFieldExpiry has a million fields of one hash fall due together. One field lasts,
// so that the hash cannot be dropped whole.
func (r *rig) measureFieldExpiry(ctx context.Context, results *table, server *proc.Server) error {
	started := time.Now()
	if err := r.apply(ctx, server, filling("HSET huge field:__rand_int__ __data__", million, valueBytes)); err != nil {
		return err
	}
	due := time.Now().Add(3*time.Since(started) + time.Second)
	if _, err := server.Call("HSET", "huge", "lasting", "1"); err != nil {
		return err
	}
	if err := r.apply(ctx, server, filling(fmt.Sprint("HPEXPIREAT huge ", due.UnixMilli(), " FIELDS 1 field:__rand_int__"), million, valueBytes)); err != nil {
		return err
	}
	lead := time.Until(due) - 100*time.Millisecond
	if lead < 0 {
		return errors.New("the fields fell due before all had their time")
	}
	time.Sleep(lead)
	return addSlowestGet(ctx, results, "Mass expiry", server, func() error {
		for time.Since(due) < 10*time.Second {
			time.Sleep(25 * time.Millisecond)
			reply, err := server.Call("INFO", "stats")
			if err != nil {
				return err
			}
			if info := reply.Info(); info["expired_fields"] == fmt.Sprint(million) || info["expired_subkeys"] == fmt.Sprint(million) {
				break
			}
		}
		results.add("Mass expiry, reclaiming, s (10 at most)", atMost(0), server.Program, time.Since(due).Seconds())
		return nil
	})
}

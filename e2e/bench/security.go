package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"shoal/e2e/internal/proc"
)

// securitySuite measures what protections cost.
func securitySuite(ctx context.Context, r *rig) error {
	keys := r.flags.Int("keys", 1_000_000, "how many keys each server holds")
	requests := r.flags.Int("requests", 100_000, "requests in a run without a pipeline; with one, 8 times as many")
	if err := r.parse(); err != nil {
		return err
	}
	results := r.newTable()
	if err := r.measureACL(ctx, results, *keys, *requests); err != nil {
		return err
	}
	if err := r.measureTLS(ctx, results, *keys, *requests); err != nil {
		return err
	}
	fmt.Printf("\nSpeeds are requests per second of server CPU time: %d keys, %d-byte values, %d connections, median of %d.\n\n",
		*keys, valueBytes, connections, r.rounds)
	return results.print(os.Stdout)
}

// measureACL compares the default user with one whose third key pattern matches.
func (r *rig) measureACL(ctx context.Context, results *table, keys, requests int) error {
	kept := bar{ratio: 0.9, absolute: true}
	rows := slices.DeleteFunc([]speedRow{
		{"ACL user to plain: GET", kept, load{command: getCommand, keyspace: keys, requests: requests}},
		{"ACL user to plain: GET, pipeline 16", kept, load{command: getCommand, keyspace: keys, requests: 8 * requests, pipeline: 16}},
		{"ACL user to plain: SET, pipeline 16", kept, load{command: setCommand, keyspace: keys, requests: 8 * requests, pipeline: 16}},
	}, func(row speedRow) bool { return !r.rows.MatchString(row.name) })
	if len(rows) == 0 {
		return nil
	}
	servers, err := r.startNodes("--user", "app", "on", ">secret", "~session:*", "%R~shared:*", "~key:*", "+@all", "-@admin", "+config|get")
	if err != nil {
		return err
	}
	for _, server := range servers {
		if err := r.fillStrings(ctx, server, keys); err != nil {
			return err
		}
		for round := range r.rounds {
			for _, row := range rows {
				share, err := r.shareOfPlainSpeed(ctx, server, row.load, round)
				if err != nil {
					return err
				}
				results.add(row.name, row.bar, server.Program, share)
			}
		}
		server.Close()
	}
	return nil
}

// shareOfPlainSpeed runs a load as both users. They take turns to go first.
func (r *rig) shareOfPlainSpeed(ctx context.Context, server *proc.Server, plain load, round int) (_ float64, err error) {
	loads, speeds := [2]load{plain, plain}, [2]float64{}
	loads[1].options = func(*proc.Server) []string { return []string{"--user", "app", "-a", "secret"} }
	for _, i := range []int{round % 2, 1 - round%2} {
		if speeds[i], err = r.perCPUSecond(ctx, loads[i], server); err != nil {
			return 0, err
		}
	}
	return speeds[1] / speeds[0], nil
}

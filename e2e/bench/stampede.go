package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/stampede"
)

// stampedeSuite counts the loads when many clients miss one key together.
func stampedeSuite(ctx context.Context, r *rig) error {
	clients := r.flags.Int("clients", 1000, "clients that miss together")
	query := r.flags.Duration("query", 100*time.Millisecond, "how long a load from the database takes")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	results := r.newTable()
	for round := range r.rounds {
		for _, server := range servers {
			fetch := stampede.Plain
			if server.Program == proc.Shoal {
				fetch = stampede.Leased
			}
			result, err := stampede.Run(server, *clients, "row:"+strconv.Itoa(round), fetch, func() { time.Sleep(*query) })
			if err := errors.Join(err, ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", server, err)
			}
			results.add("loads", within(1), server.Program, float64(result.Loads))
			results.add("until all have the value, ms", atMost(0), server.Program, 1000*result.Slowest.Seconds())
		}
	}
	fmt.Printf("\n%d clients miss one key, which takes %v to load: GETLEASE on Shoal, GET and SET on its peers. Median of %d.\n\n", *clients, *query, r.rounds)
	return results.print(os.Stdout)
}

package main

import (
	"context"
	"fmt"
	"os"

	"shoal/e2e/internal/proc"
)

// idleSuite measures what connections cost that have run one command and then wait.
func idleSuite(_ context.Context, r *rig) error {
	count := r.flags.Int("connections", 10_000, "how many connections each server gets")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	results := r.newTable()
	for _, server := range servers {
		before, after, err := residentWithIdle(server, *count)
		if err != nil {
			return fmt.Errorf("%s: %w", server, err)
		}
		results.add("Resident bytes a connection", atMost(1), server.Program, (after-before)/float64(*count))
		results.add("Resident MB in all", atMost(0), server.Program, after/1e6)
	}
	fmt.Printf("\nMemory with %d idle connections.\n\n", *count)
	return results.print(os.Stdout)
}

func residentWithIdle(server *proc.Server, count int) (before, after float64, err error) {
	if _, err = server.Call("CONFIG", "SET", "maxclients", fmt.Sprint(count+10)); err != nil {
		return 0, 0, err
	}
	if before, err = residentBytes(server); err != nil {
		return 0, 0, err
	}
	for range count {
		conn, err := server.Dial()
		if err != nil {
			return 0, 0, err
		}
		defer conn.Close()
		if _, err := conn.Call("GET", "key"); err != nil {
			return 0, 0, err
		}
	}
	after, err = residentBytes(server)
	return before, after, err
}

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

const (
	subscribers    = 100
	publishCommand = "PUBLISH news __data__"
)

// pubsubSuite measures PUBLISH to a channel whose subscribers keep up.
func pubsubSuite(ctx context.Context, r *rig) error {
	requests := r.flags.Int("requests", 30_000, "messages in a run without a pipeline; with one, 4 times as many")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	defer r.stopAll()
	for _, server := range servers {
		for range subscribers {
			conn, err := net.Dial("tcp", server.Addr())
			if err != nil {
				return err
			}
			if _, err := wire.NewConn(conn).Call("SUBSCRIBE", "news"); err != nil {
				return err
			}
			readers.Go(func() {
				defer conn.Close()
				_ = conn.SetDeadline(time.Time{})
				_, _ = io.Copy(io.Discard, conn) // until the server stops
			})
		}
	}
	results := r.newTable()
	if err := r.measureSpeeds(ctx, results, servers, []speedRow{
		{"PUBLISH", atLeast(1), load{command: publishCommand, requests: *requests}},
		{"PUBLISH, pipeline 16", atLeast(1), load{command: publishCommand, requests: 4 * *requests, pipeline: 16}},
	}); err != nil {
		return err
	}
	for _, server := range servers {
		if err := checkAudience(server); err != nil {
			return err
		}
	}
	fmt.Printf("\nMessages per second of server CPU time: %d subscribers, %d bytes, %d publishers, median of %d.\n\n",
		subscribers, valueBytes, connections, r.rounds)
	return results.print(os.Stdout)
}

// checkAudience fails if the server has saved work by cutting subscribers off.
func checkAudience(server *proc.Server) error {
	reply, err := server.Call("PUBLISH", "news", "")
	if heard, _ := reply.Int(); err == nil && heard != subscribers {
		err = fmt.Errorf("%s has only %d subscribers left", server, heard)
	}
	return err
}

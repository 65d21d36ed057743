// Package stampede has many clients miss one key together, and counts how many of
// them load it. The test and the benchmark of leases share it. It imports proc and wire.
package stampede

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

const loaded = "the row"

// Fetch gets a key's value through the cache, and calls load if it must.
type Fetch func(conn *wire.Conn, key string, load func() string) (string, error)

// Plain is a Fetch with GET and SET.
func Plain(conn *wire.Conn, key string, load func() string) (string, error) {
	reply, err := conn.Call("GET", key)
	if err != nil || !reply.Nil {
		return reply.Text, err
	}
	value := load()
	_, err = conn.Call("SET", key, value, "PX", "600000")
	return value, err
}

// Leased is a Fetch with GETLEASE and SETLEASE.
func Leased(conn *wire.Conn, key string, load func() string) (string, error) {
	reply, err := conn.Call("GETLEASE", key, "60000", "60000")
	token := reply.Field("lease").Text
	if err != nil || token == "" {
		return reply.Field("value").Text, err
	}
	value := load()
	_, err = conn.Call("SETLEASE", key, token, value, "PX", "600000")
	return value, err
}

// Result is what one stampede cost.
type Result struct {
	Loads int64
	// Slowest is how long it took until every client had the value.
	Slowest time.Duration
}

// Run connects the clients, and then has all fetch a missing key. Each load calls query.
func Run(server *proc.Server, clients int, key string, fetch Fetch, query func()) (Result, error) {
	conns := make([]*wire.Conn, clients)
	for i := range conns {
		conn, err := server.Dial()
		if err != nil {
			return Result{}, err
		}
		defer conn.Close()
		if _, err := conn.Call("PING"); err != nil {
			return Result{}, err
		}
		conns[i] = conn
	}
	var loads atomic.Int64
	var signal sync.WaitGroup
	var all errgroup.Group
	signal.Add(1)
	for _, conn := range conns {
		all.Go(func() error {
			signal.Wait()
			value, err := fetch(conn, key, func() string {
				loads.Add(1)
				query()
				return loaded
			})
			if err == nil && value != loaded {
				err = fmt.Errorf("a client got %q", value)
			}
			return err
		})
	}
	start := time.Now()
	signal.Done()
	err := all.Wait()
	return Result{loads.Load(), time.Since(start)}, err
}

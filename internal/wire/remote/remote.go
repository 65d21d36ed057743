// Package remote is how the operator's tool reaches a server: it checks
// addresses, makes every client, and waits for a server to reach a state. Of
// Shoal it imports only database and pulse.
package remote

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/pulse"

	"github.com/redis/go-redis/v9"
)

const (
	dialTimeout  = 2 * time.Second
	replyTimeout = 15 * time.Second
	pollInterval = 20 * time.Millisecond
	// poolSize is large because a pool stops dialling for a second once that
	// many dials have failed, as they do while a node starts.
	poolSize = 256
)

// Dialer holds a client for each server that has been addressed. The zero value
// is ready, and safe for concurrent use.
type Dialer struct {
	// User and Password, if set, log each client in. They are set before first use.
	User, Password string
	// TLS, if set, encrypts each connection.
	TLS *tls.Config
	// Greeting has commands that each connection of a client runs first.
	Greeting [][]any
	// Name, if set, is the client name of each connection.
	Name string

	mu      sync.Mutex
	clients map[pool]*redis.Client
}

// pool names a client. Connections that select a database are kept apart from those that stay in 0.
type pool struct {
	address string
	selects bool
}

// Conn opens a bare connection, for a stream that is not request and reply.
// The caller closes it.
func (d *Dialer) Conn(ctx context.Context, address string) (net.Conn, error) {
	dialer, address := net.Dialer{Timeout: dialTimeout}, Bracketed(address)
	if d.TLS != nil {
		return (&tls.Dialer{NetDialer: &dialer, Config: d.TLS}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

// Fork returns a Dialer that connects as d does, with clients of its own.
func (d *Dialer) Fork() *Dialer {
	return &Dialer{User: d.User, Password: d.Password, TLS: d.TLS, Name: d.Name, Greeting: slices.Clip(d.Greeting)}
}

// Client returns the shared client of a server, without contacting it. It
// speaks RESP2, never retries, and waits 15 s for a reply; WithTimeout gives
// one that waits longer.
func (d *Dialer) Client(address string) *redis.Client { return d.client(pool{address: address}) }

func (d *Dialer) client(p pool) *redis.Client {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.clients[p] == nil {
		if d.clients == nil {
			d.clients = map[pool]*redis.Client{}
		}
		d.clients[p] = redis.NewClient(&redis.Options{
			Addr: Bracketed(p.address), Username: d.User, Password: d.Password, TLSConfig: d.TLS,
			Dialer:   func(ctx context.Context, _, address string) (net.Conn, error) { return d.Conn(ctx, address) },
			Protocol: 2, DisableIdentity: true, ContextTimeoutEnabled: true, ReadTimeout: replyTimeout,
			MaxRetries: -1, DialerRetries: 1, DialerRetryTimeout: pollInterval, PoolSize: poolSize, OnConnect: d.greet,
		})
		if d.Name != "" {
			d.clients[p].AddHook(naming(d.Name))
		}
	}
	return d.clients[p]
}

func (d *Dialer) greet(ctx context.Context, conn *redis.Conn) error {
	for _, command := range d.Greeting {
		if err := conn.Do(ctx, command...).Err(); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the clients.
func (d *Dialer) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, client := range d.clients {
		_ = client.Close() // no request is in flight
	}
	d.clients = nil
}

// Await repeats an attempt on a server until it succeeds or ctx ends. The goal
// completes "waiting for ADDRESS to".
func (d *Dialer) Await(ctx context.Context, address, goal string, attempt func(*redis.Client) error) error {
	var last error
	for {
		err := attempt(d.Client(address))
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if pulse.Sleep(ctx, pollInterval) != nil {
			return fmt.Errorf("%w, while waiting for %s to %s (%w)", context.Cause(ctx), address, goal, last)
		}
	}
}

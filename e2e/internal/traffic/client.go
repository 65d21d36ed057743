// Package traffic drives a cluster while faults strike it, and checks afterwards
// what the cluster promised. Of Shoal, it imports only wire.
package traffic

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"shoal/e2e/internal/wire"
)

const maxRedirects = 8

// ErrUnknown marks a command that was sent and not answered: it may have run.
var ErrUnknown = errors.New("the outcome is unknown")

// Client sends commands for one slot. It follows redirects and, unlike a client
// library, never repeats a command that may have run. After a failure it turns
// to a random node.
type Client struct {
	seeds   []string
	timeout time.Duration
	addr    string
	// database is selected on each connection.
	database int
	conns    map[string]*wire.Conn
}

// NewClient returns a client that waits for timeout at each step.
func NewClient(seeds []string, timeout time.Duration) *Client {
	return &Client{seeds: seeds, timeout: timeout, addr: seeds[rand.IntN(len(seeds))], conns: map[string]*wire.Conn{}}
}

// Close closes the client's connections.
func (c *Client) Close() {
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}

// Do runs a command. Any error but ErrUnknown means that it did not run.
func (c *Client) Do(args ...string) (wire.Reply, error) {
	reply, err := c.follow(args)
	if err != nil {
		c.addr = c.seeds[rand.IntN(len(c.seeds))]
	}
	return reply, err
}

// Insist repeats a command until it succeeds or timeout has passed.
func (c *Client) Insist(timeout time.Duration, args ...string) (wire.Reply, error) {
	return insist(timeout, func() (wire.Reply, error) { return c.Do(args...) })
}

func insist(timeout time.Duration, attempt func() (wire.Reply, error)) (wire.Reply, error) {
	for deadline := time.Now().Add(timeout); ; time.Sleep(pace) {
		if reply, err := attempt(); err == nil || time.Now().After(deadline) {
			return reply, err
		}
	}
}

// transact is Do for the commands from MULTI to EXEC, which go to the owner of a key.
func (c *Client) transact(key string, commands [][]string) (wire.Reply, error) {
	if _, err := c.Do("EXISTS", key); err != nil {
		return wire.Reply{}, errors.New("found no owner: " + err.Error()) // not ErrUnknown, since nothing was written
	}
	reply, err := c.send(c.addr, commands)
	if err == nil {
		err = reply.Err()
	}
	return reply, err
}

func (c *Client) follow(args []string) (wire.Reply, error) {
	addr, commands := c.addr, [][]string{args}
	for range maxRedirects {
		reply, err := c.send(addr, commands)
		if err != nil || reply.Err() == nil {
			return reply, err
		}
		switch words := strings.Fields(reply.Text); words[0] {
		case "MOVED":
			c.addr, addr, commands = words[2], words[2], [][]string{args}
		case "ASK":
			addr, commands = words[2], [][]string{{"ASKING"}, args}
		default:
			return reply, reply.Err()
		}
	}
	return wire.Reply{}, errors.New("too many redirects")
}

// send returns the reply to the last command.
func (c *Client) send(addr string, commands [][]string) (wire.Reply, error) {
	conn := c.conns[addr]
	if conn == nil {
		var err error
		if conn, err = wire.DialWithin(addr, c.timeout); err != nil {
			return wire.Reply{}, err
		}
		if c.database != 0 {
			if _, err := conn.Call("SELECT", strconv.Itoa(c.database)); err != nil {
				return wire.Reply{}, errors.Join(err, conn.Close())
			}
		}
		c.conns[addr] = conn
	}
	replies, err := conn.Pipeline(commands)
	if err != nil {
		delete(c.conns, addr)
		return wire.Reply{}, fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	return replies[len(replies)-1], nil
}

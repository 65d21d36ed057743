// Package enginetest runs commands in tests, with no server around them.
package enginetest

import (
	"net/netip"
	"testing"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// NewEngine returns an engine with those commands and an empty keyspace.
func NewEngine(tb testing.TB, specs ...*engine.Spec) *engine.Engine {
	tb.Helper()
	settings, err := config.Load(nil, nil)
	if err != nil {
		tb.Fatal(err)
	}
	keyspace := storage.New()
	tb.Cleanup(func() { _ = keyspace.Close() })
	e := engine.New(engine.Parts{
		Settings: settings, Keyspace: keyspace, Log: replog.NewLog(), Gate: new(replog.Gate), Control: admission.New(),
	})
	e.Install(specs)
	return e
}

// Client is one connection's worth of commands.
type Client struct {
	*engine.Session
	worker *engine.Worker
	reply  resp.Writer
}

// NewClient connects a client.
func NewClient(e *engine.Engine) *Client {
	return &Client{Session: e.Connect(netip.AddrPort{}, netip.AddrPort{}, func() {}), worker: e.NewWorker()}
}

// Start runs a command as an event loop does. It returns the reply's bytes, or
// the task if the command must wait.
func (c *Client) Start(args ...string) (string, *engine.Task) {
	batch := make([]engine.Request, 1)
	for _, arg := range args {
		batch[0].Args = append(batch[0].Args, []byte(arg))
	}
	c.reply.Rewind(0)
	c.worker.Begin()
	defer c.worker.Finish()
	c.worker.Prepare(batch)
	task := c.worker.Run(c.Session, &batch[0], &c.reply)
	return string(c.reply.Buf), task
}

// Do runs a command to its end, and returns the reply's bytes.
func (c *Client) Do(args ...string) string {
	reply, task := c.Start(args...)
	if task != nil && task.Run() {
		return string(task.Reply.Buf)
	}
	return reply
}

// Close ends the client, and what its worker keeps for scripts.
func (c *Client) Close() {
	c.Session.Close()
	c.worker.Close()
}

// Ticket returns what the replies since the last call must show at the gate.
func (c *Client) Ticket() replog.Ticket { return c.worker.Ticket(c.Session) }

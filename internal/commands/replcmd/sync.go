package replcmd

import (
	"net"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/replication"
	"shoal/internal/wire/resp"
)

const syncFlags = engine.Admin | engine.NoScript | engine.NoAsyncLoading | engine.NoMulti

func (f family) replconfSpec() *engine.Spec {
	return &engine.Spec{
		Name: "REPLCONF", Arity: -1, Group: engine.Server,
		Flags:      engine.Admin | engine.NoScript | engine.Loading | engine.Stale | engine.AllowBusy,
		Summary:    "Tells a master about the replica that is about to sync.",
		Difference: "Has no second channel for the snapshot.",
		Run: func(c *engine.Call) error {
			if len(c.Args)%2 == 0 {
				return engine.ErrSyntax
			}
			// These mean something only on a link, and never get a reply.
			if len(c.Args) > 1 && (c.Is(1, "ACK") || c.Is(1, "GETACK")) && !c.InTransaction() {
				return nil
			}
			if err := clients.Attached[replication.Greeting](c.Client).Configure(c.Args[1:]); err != nil {
				return asReply(err)
			}
			return c.OK()
		},
	}
}

func (f family) psyncSpec() *engine.Spec {
	return &engine.Spec{
		Name: "PSYNC", Arity: -3, Flags: syncFlags, Group: engine.Server,
		Summary: "Turns the connection into a replica's link, resuming where that is possible.",
		Run: func(c *engine.Call) error {
			next, err := c.Int(2)
			if err != nil {
				return err
			}
			request := replication.Request{Takeover: len(c.Args) > 3 && c.Is(3, "FAILOVER")}
			request.From = replication.ResumeAt(string(c.Args[1]), next)
			f.serve(c, request)
			return nil
		},
	}
}

func (f family) syncSpec() *engine.Spec {
	return &engine.Spec{
		Name: "SYNC", Arity: 1, Flags: syncFlags, Group: engine.Server,
		Summary: "Turns the connection into a replica's link, starting with a snapshot.",
		Run: func(c *engine.Call) error {
			f.serve(c, replication.Request{Legacy: true})
			return nil
		},
	}
}

func (f family) serve(c *engine.Call, request replication.Request) {
	request.Greeting = *clients.Attached[replication.Greeting](c.Client)
	c.Client.Label(func(l *clients.Labels) { l.Replica = true })
	// A replica says nothing more until it is answered, so nothing is left unread.
	c.TakeOver(func(conn net.Conn, _ []byte) {
		if err := f.replicator.Serve(conn, request); err != nil {
			var reply resp.Writer
			reply.Error(engine.ErrorText(asReply(err)))
			_, _ = conn.Write(reply.Buf) // the connection ends either way
		}
	})
}

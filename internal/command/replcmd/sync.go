package replcmd

import (
	"net"

	"shoal/internal/command"
	"shoal/internal/replication"
	"shoal/internal/resp"
)

const syncFlags = command.Admin | command.NoScript | command.NoAsyncLoading | command.NoMulti

func (f family) replconfSpec() *command.Spec {
	return &command.Spec{
		Name: "REPLCONF", Arity: -1, Group: command.Server,
		Flags:      command.Admin | command.NoScript | command.Loading | command.Stale | command.AllowBusy,
		Summary:    "Tells a master about the replica that is about to sync.",
		Difference: "Has no rdb-filter-only, and no second channel for the snapshot.",
		Run: func(c *command.Call) error {
			if len(c.Args)%2 == 0 {
				return command.ErrSyntax
			}
			// These mean something only on a link, and never get a reply.
			if len(c.Args) > 1 && (c.Is(1, "ACK") || c.Is(1, "GETACK")) && !c.InTransaction() {
				return nil
			}
			if err := command.Attached[replication.Greeting](c.Client).Configure(c.Args[1:]); err != nil {
				return asReply(err)
			}
			c.Reply.OK()
			return nil
		},
	}
}

func (f family) psyncSpec() *command.Spec {
	return &command.Spec{
		Name: "PSYNC", Arity: -3, Flags: syncFlags, Group: command.Server,
		Summary: "Turns the connection into a replica's link, resuming where that is possible.",
		Run: func(c *command.Call) error {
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

func (f family) syncSpec() *command.Spec {
	return &command.Spec{
		Name: "SYNC", Arity: 1, Flags: syncFlags, Group: command.Server,
		Summary: "Turns the connection into a replica's link, starting with a snapshot.",
		Run: func(c *command.Call) error {
			f.serve(c, replication.Request{Legacy: true})
			return nil
		},
	}
}

func (f family) serve(c *command.Call, request replication.Request) {
	request.Greeting = *command.Attached[replication.Greeting](c.Client)
	c.Client.Label(func(l *command.Labels) { l.Replica = true })
	// A replica says nothing more until it is answered, so nothing is left unread.
	c.TakeOver(func(conn net.Conn, _ []byte) {
		if err := f.engine.Serve(conn, request); err != nil {
			var reply resp.Writer
			reply.Error(command.ErrorText(asReply(err)))
			_, _ = conn.Write(reply.Buf) // the connection ends either way
		}
	})
}

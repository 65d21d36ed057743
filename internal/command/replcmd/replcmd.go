// Package replcmd holds the commands of replication, and its part of INFO. It
// imports command and replication.
package replcmd

import (
	"errors"

	"shoal/internal/command"
	"shoal/internal/replication"
	"shoal/internal/resp"
)

type family struct{ engine *replication.Engine }

// Commands returns the family's commands.
func Commands(engine *replication.Engine) []*command.Spec {
	f := family{engine}
	return []*command.Spec{
		f.replconfSpec(), f.psyncSpec(), f.syncSpec(),
		f.replicaOfSpec("REPLICAOF"), f.replicaOfSpec("SLAVEOF"), f.failoverSpec(), f.roleSpec(),
		f.waitSpec(), f.waitAOFSpec(),
	}
}

// asReply keeps the code of an error that the engine has worded as a reply.
func asReply(err error) error {
	if reply, ok := errors.AsType[resp.ErrorReply](err); ok {
		return command.Error(reply)
	}
	return err
}

// unlocked lets a command that waits for every slot run inside a transaction,
// as Sentinel sends REPLICAOF.
func unlocked(run func(*command.Call) error) *command.Batch {
	return &command.Batch{Run: func(c *command.Call, requests [][][]byte) {
		for _, c.Args = range requests {
			if err := run(c); err != nil {
				c.Reply.Error(command.ErrorText(err))
			}
		}
	}}
}

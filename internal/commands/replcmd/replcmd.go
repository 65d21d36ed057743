// Package replcmd holds the commands of replication, and its part of INFO. It
// imports command and replication.
package replcmd

import (
	"errors"

	"shoal/internal/engine"
	"shoal/internal/replication"
	"shoal/internal/wire/resp"
)

type family struct{ replicator *replication.Replicator }

// Commands returns the family's commands.
func Commands(replicator *replication.Replicator) []*engine.Spec {
	f := family{replicator}
	return []*engine.Spec{
		f.replconfSpec(), f.psyncSpec(), f.syncSpec(),
		f.replicaOfSpec("REPLICAOF"), f.replicaOfSpec("SLAVEOF"), f.failoverSpec(), f.roleSpec(),
		f.waitSpec(), f.waitAOFSpec(),
	}
}

// asReply keeps the code of an error that the engine has worded as a reply.
func asReply(err error) error {
	if reply, ok := errors.AsType[resp.ErrorReply](err); ok {
		return engine.Error(reply)
	}
	return err
}

// unlocked lets a command that waits for every slot run inside a transaction,
// as Sentinel sends REPLICAOF.
func unlocked(run func(*engine.Call) error) *engine.Batch {
	return &engine.Batch{Run: func(c *engine.Call, requests [][][]byte) {
		for _, c.Args = range requests {
			if err := run(c); err != nil {
				c.Reply.Error(engine.ErrorText(err))
			}
		}
	}}
}

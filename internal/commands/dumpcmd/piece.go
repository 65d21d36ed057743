package dumpcmd

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

// A large value arrives in pieces under a staging key, and takes its own name in
// one step. The log gets only commands that Redis has, none of them large, so
// neither this node nor its replicas stop to decode a whole value.
//
//	RESTORE-PIECE key staging FIRST command
//	RESTORE-PIECE key staging NEXT command
//	RESTORE-PIECE key staging LAST ttl [REPLACE]

// stagingLife is how long a staging key outlasts a source that has died. It
// lasts at least half as long after each piece.
const stagingLife = 2 * time.Minute

const (
	errBusyKey     engine.Error = "BUSYKEY Target key name already exists."
	errStagingGone engine.Error = "ERR The earlier pieces of the value are gone"
)

// oldPieces are the commands with which 0.1.0 rebuilds a value.
var oldPieces = []string{
	"SET", "APPEND", "RPUSH", "SADD", "HSET", "ZADD", "BF.LOADCHUNK", "CF.LOADCHUNK",
	"XADD", "XDEL", "XTRIM", "XSETID", "XGROUP", "XCLAIM", "RESTORE", "DEL", "PEXPIREAT",
}

// isRecentPiece reports whether a piece is any other command, without parsing all of it.
// A newer option of an old command is no part of a value, and RunWithin refuses it.
func isRecentPiece(args [][]byte) bool {
	const longestStart = 48 // two headers and a name
	lines := bytes.SplitN(args[4][:min(len(args[4]), longestStart)], []byte("\r\n"), 4)
	return len(lines) < 4 || !bytes.HasPrefix(lines[0], []byte("*")) ||
		!slices.ContainsFunc(oldPieces, func(name string) bool { return engine.Is(lines[2], name) })
}

func restorePiece(c *engine.Call) error {
	key, staging := c.Args[1], c.Args[2]
	first, last := c.Is(3, "FIRST"), c.Is(3, "LAST")
	replace := last && len(c.Args) == 6 && c.Is(5, "REPLACE")
	if !first && !last && !c.Is(3, "NEXT") || len(c.Args) > 5 && !replace || string(key) == string(staging) {
		return engine.ErrSyntax
	}
	v, found := c.Keys.Peek(staging)
	switch {
	case first && found:
		return errBusyKey
	case !first && (!found || v.ExpireAt == 0):
		return errStagingGone
	case last:
		return publish(c, key, staging, replace)
	}

	parser := resp.Parser{MaxBulk: c.MaxString()}
	args, length, err := parser.Parse(c.Args[4], nil)
	if err != nil || length != len(c.Args[4]) || len(args) == 0 {
		return engine.Error("ERR A piece must be one whole command")
	}
	defer c.Mute()()
	if err := c.RunWithin(staging, args); err != nil {
		return err
	}
	if life := stagingLife.Milliseconds(); v.ExpireAt < c.Keys.Now+life/2 && c.Keys.SetExpiry(staging, c.Keys.Now+life) {
		c.LogCommand("PEXPIREAT", staging, strconv.AppendInt(nil, c.Keys.Now+life, 10))
	}
	return c.OK()
}

func publish(c *engine.Call, key, staging []byte, replace bool) error {
	expireAt, err := restoredExpiry(c, 4, false)
	if err != nil {
		return err
	}
	if _, found := c.Keys.Peek(key); found && !replace {
		c.Keys.Delete(staging)
		c.LogCommand("DEL", staging)
		return errBusyKey
	}
	c.Keys.Rename(staging, key)
	c.Keys.SetExpiry(key, expireAt)
	c.Notify(onRestore, key)
	c.LogCommand("RENAME", staging, key)
	if expireAt == 0 {
		c.LogCommand("PERSIST", key)
	} else {
		c.LogCommand("PEXPIREAT", key, strconv.AppendInt(nil, expireAt, 10))
	}
	return c.OK()
}

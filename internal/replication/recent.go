package replication

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/wire/psync"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// A replica sees its master's writes and none of its reads. So one that keeps values on
// disk opens a second link, on which the master names the keys that it has used lately, and
// holds the same values in memory. Nothing of that enters the log. A master that does not
// know the option refuses it, and the replica does without.
//
// After REPLCONF recentOption 1 and a PSYNC, the master sends an array for each key: its
// database, its name, its idle seconds and its count of accesses. A blank line ends each round.
const recentOption = "shoal-recent-keys"

const (
	// At each pulse a master looks at recentLook keys, and names recentPage bytes of them at most.
	recentLook, recentPage = 8 << 10, 128 << 10
	maxRecentKey           = 1 << 10
	// The first round reaches back for firstReach, and the others to the start of the one before.
	firstReach = time.Hour
	// recentRest is the pause between rounds, and between a replica's tries.
	recentRest = time.Second
	// refusedRest is the pause after a master has refused the option.
	refusedRest = time.Minute
)

// serveRecent is Serve for such a link. A replica has one, so they have the replicas' limit.
func (repl *Replicator) serveRecent(conn net.Conn) error {
	if err := repl.attachRecent(); err != nil {
		return err
	}
	defer repl.detachRecent()
	defer conn.Close()
	defer context.AfterFunc(repl.ctx, func() { _ = conn.Close() })()
	repl.sendRecent(conn)
	return nil
}

func (repl *Replicator) attachRecent() error {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	switch {
	case repl.ctx.Err() != nil:
		return errNoMasterLink
	case repl.recentLinks >= maxReplicas:
		return resp.ErrorReply(fmt.Sprintf("ERR this node already names its recent keys to %d replicas", maxReplicas))
	}
	repl.recentLinks++
	repl.workers.Add(1)
	return nil
}

func (repl *Replicator) detachRecent() {
	defer repl.workers.Done()
	repl.mu.Lock()
	defer repl.mu.Unlock()
	repl.recentLinks--
}

// sendRecent returns once the link breaks.
func (repl *Replicator) sendRecent(conn net.Conn) {
	var out resp.Writer
	name := func(use storage.Use) bool {
		if len(use.Key) <= maxRecentKey {
			out.Array(4)
			out.BulkInt(int64(use.DB))
			out.Bulk(use.Key)
			out.BulkInt(int64(use.Idle / time.Second))
			out.BulkInt(int64(use.Count))
		}
		return len(out.Buf) < recentPage
	}
	began := time.Now()
	for cursor, since, pause := uint64(0), began.Add(-firstReach), time.Duration(0); pulse.Sleep(repl.ctx, pause) == nil; out.Rewind(0) {
		// A key's clock counts whole seconds.
		if cursor, pause = repl.Keys.Recent(cursor, recentLook, time.Since(since)+time.Second, name), pulse.Period; cursor == 0 {
			out.Buf, since, began, pause = append(out.Buf, "\r\n"...), began, time.Now(), recentRest
		}
		_ = conn.SetWriteDeadline(time.Now().Add(repl.settings().ReplTimeout)) // the write reports a failure
		if _, err := conn.Write(out.Buf); err != nil {
			return
		}
	}
}

// stayWarm keeps such a link to the master, while values may go to disk, until ctx ends.
func (f *follower) stayWarm(ctx context.Context) {
	repl := f.replicator
	for pause := time.Duration(0); pulse.Sleep(ctx, pause) == nil; {
		if pause = recentRest; repl.settings().TierMaxSize == 0 {
			continue
		}
		if _, refused := errors.AsType[resp.ErrorReply](f.followRecent(ctx)); refused {
			pause = refusedRest
		}
	}
}

func (f *follower) followRecent(ctx context.Context) error {
	repl := f.replicator
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := repl.Dial(dialing, f.addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	client := psync.Client{In: bufio.NewReader(conn), Out: conn}
	commands := append(repl.login(), []string{"REPLCONF", recentOption, "1"})
	if err := client.Greet(commands, func(_ string, refusal resp.ErrorReply) error { return refusal }); err != nil {
		return err
	}
	if err := client.Send("PSYNC", "?", "-1"); err != nil {
		return err
	}
	return mergeUses(client.In, repl.Keys.NewTx())
}

// mergeUses returns why the stream has ended.
func mergeUses(in io.Reader, tx *storage.Tx) error {
	parser, buf := resp.Parser{MaxBulk: maxRecentKey}, make([]byte, 0, recentPage)
	var args [][]byte
	for len(buf) < cap(buf) {
		n, err := in.Read(buf[len(buf):cap(buf)])
		rest := buf[:len(buf)+n]
		tx.Now = time.Now().UnixMilli()
		for length := -1; err == nil && length != 0; rest = rest[length:] {
			if args, length, err = parser.Parse(rest, args[:0]); length > 0 && len(args) > 0 {
				err = mergeUse(args, tx)
			}
		}
		if err != nil {
			return err
		}
		buf = append(buf[:0], rest...)
	}
	return errNoUse
}

const errNoUse = resp.ErrorReply("the master sent something other than a key and its use")

func mergeUse(args [][]byte, tx *storage.Tx) error {
	if len(args) != 4 {
		return errNoUse
	}
	db, isDB := database.Parse(args[0])
	idle, isIdle := resp.ParseInt(args[2])
	count, isCount := resp.ParseInt(args[3])
	if !isDB || !isIdle || !isCount || idle < 0 {
		return errNoUse
	}
	tx.MergeUse(storage.Use{DB: db, Key: args[1], Idle: time.Duration(min(idle, int64(firstReach/time.Second))) * time.Second, Count: uint8(count)})
	return nil
}

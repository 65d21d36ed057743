package replication

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"shoal/internal/base/secret"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/psync"
	"shoal/internal/wire/resp"
)

// upstream is one connection to the master.
type upstream struct {
	*follower
	conn   net.Conn
	client psync.Client
	// deadlineSet is when the read deadline was last moved, on the clock of uptime.
	deadlineSet int64
	// broken says that a read has failed.
	broken atomic.Bool
}

// connect runs one connection until it fails.
func (f *follower) connect() error {
	f.enter(Connecting)
	dialing, cancel := context.WithTimeout(f.ctx, dialTimeout)
	conn, err := f.replicator.Dial(dialing, f.addr)
	cancel()
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(f.ctx, func() { _ = conn.Close() })()
	u := &upstream{follower: f, conn: conn}
	u.client = psync.Client{In: bufio.NewReaderSize(u, readSize), Out: conn}

	f.enter(Handshaking)
	if err := u.greet(); err != nil {
		return err
	}
	begins, full, err := u.askToSync()
	if err != nil {
		return err
	}
	f.reportTakeover(nil)
	if !full {
		f.replicator.Logger.Info("resuming from the master's backlog", "master", f.addr)
		return u.stream(begins)
	}
	f.enter(Syncing)
	if err := u.receiveSnapshot(begins); err != nil {
		return fmt.Errorf("full sync: %w", err)
	}
	return u.stream(begins)
}

// Read reads from the master, and fails if it is silent for repl-timeout.
func (u *upstream) Read(p []byte) (int, error) {
	// Moving the deadline costs as much as a command, so it moves in steps.
	const step = 100 * time.Millisecond
	if now := uptime(); u.deadlineSet == 0 || now-u.deadlineSet > int64(step) {
		u.deadlineSet = now
		if err := u.conn.SetDeadline(time.Now().Add(u.replicator.settings().ReplTimeout + step)); err != nil {
			return 0, err
		}
	}
	n, err := u.conn.Read(p)
	if err != nil {
		u.broken.Store(true)
	}
	if n > 0 {
		u.heard.Store(uptime())
		u.replicator.counts.received.Add(int64(n))
	}
	return n, err
}

// login returns the commands that open a link to the master.
func (repl *Replicator) login() [][]string {
	if settings := repl.settings(); settings.MasterAuth != "" && repl.shard == nil {
		return [][]string{psync.Auth(settings.MasterUser, settings.MasterAuth)}
	}
	return nil
}

func (u *upstream) greet() error {
	repl := u.replicator
	settings := repl.settings()
	commands := repl.login()
	port := strconv.Itoa(cmp.Or(settings.ReplicaAnnouncePort, repl.Port()))
	commands = append(commands, []string{"REPLCONF", "listening-port", port})
	if settings.ReplicaAnnounceIP != "" {
		commands = append(commands, []string{"REPLCONF", "ip-address", settings.ReplicaAnnounceIP})
	}
	commands = append(commands, psync.Capabilities(), psync.Version())
	if repl.shard != nil {
		commands = append(commands, []string{"REPLCONF", memberOption, repl.shard.Token()})
	}
	return u.client.Greet(commands, func(name string, refusal resp.ErrorReply) error {
		switch {
		case name == "AUTH" || strings.HasPrefix(string(refusal), "NOAUTH"):
			return fmt.Errorf("the master refused to log this node in; check masterauth and masteruser: %s", secret.CutEcho(string(refusal)))
		case repl.shard != nil: // a node of the cluster knows every option
			return refusal
		}
		return nil
	})
}

func (u *upstream) askToSync() (begins replog.Mark, full bool, err error) {
	repl := u.replicator
	own := repl.Log.MarkAt(repl.Log.End())
	if u.takeover != nil {
		return u.client.Sync(own, "FAILOVER")
	}
	if _, whole := repl.History(); !whole || repl.Diverged() {
		own = replog.Mark{}
	}
	return u.client.Sync(own)
}

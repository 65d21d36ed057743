package replication

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"shoal/internal/base/secret"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

// upstream is one connection to the master.
type upstream struct {
	*follower
	conn net.Conn
	in   *bufio.Reader
	// deadlineSet is when the read deadline was last moved, on the clock of uptime.
	deadlineSet int64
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
	u.in = bufio.NewReaderSize(u, readSize)

	f.enter(Handshaking)
	if err := u.greet(); err != nil {
		return err
	}
	answer, err := u.askToSync()
	if err != nil {
		return err
	}
	f.reportTakeover(nil)
	if !answer.full {
		f.replicator.Logger.Info("resuming from the master's backlog", "master", f.addr)
		return u.stream(answer)
	}
	f.enter(Syncing)
	if err := u.receiveSnapshot(answer.begins); err != nil {
		return fmt.Errorf("full sync: %w", err)
	}
	return u.stream(answer)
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
	if n > 0 {
		u.heard.Store(uptime())
		u.replicator.counts.received.Add(int64(n))
	}
	return n, err
}

func (u *upstream) send(args ...string) error {
	_, err := u.conn.Write(resp.AppendCommand(nil, args...))
	return err
}

func (u *upstream) greet() error {
	e := u.replicator
	settings := e.settings()
	var commands [][]string
	switch {
	case settings.MasterAuth == "", e.shard != nil:
	case settings.MasterUser == "":
		commands = append(commands, []string{"AUTH", settings.MasterAuth})
	default:
		commands = append(commands, []string{"AUTH", settings.MasterUser, settings.MasterAuth})
	}
	port := strconv.Itoa(cmp.Or(settings.ReplicaAnnouncePort, e.Port()))
	commands = append(commands, []string{"REPLCONF", "listening-port", port})
	if settings.ReplicaAnnounceIP != "" {
		commands = append(commands, []string{"REPLCONF", "ip-address", settings.ReplicaAnnounceIP})
	}
	commands = append(commands, []string{"REPLCONF", "capa", "eof", "capa", "psync2"})
	if e.shard != nil {
		commands = append(commands, []string{"REPLCONF", memberOption, e.shard.Token()})
	}
	var request []byte
	for _, command := range commands {
		request = resp.AppendCommand(request, command...)
	}
	if _, err := u.conn.Write(request); err != nil {
		return err
	}
	for _, command := range commands {
		_, err := resp.ReadStatus(u.in)
		var refusal resp.ErrorReply
		switch {
		case err == nil:
		case !errors.As(err, &refusal):
			return err
		case command[0] == "AUTH" || strings.HasPrefix(string(refusal), "NOAUTH"):
			return fmt.Errorf("the master refused to log this node in; check masterauth and masteruser: %s", secret.CutEcho(err.Error()))
		case e.shard != nil: // a node of the cluster knows every option
			return err
		}
	}
	return nil
}

// syncAnswer is the master's answer to PSYNC.
type syncAnswer struct {
	full bool
	// begins is the master's id, and the offset from which this node goes by it.
	begins replog.Mark
}

func (u *upstream) askToSync() (syncAnswer, error) {
	e := u.replicator
	own := e.Log.MarkAt(e.Log.End())
	request := []string{"PSYNC", own.ID, strconv.FormatInt(own.Offset+1, 10)}
	_, whole := e.History()
	switch {
	case u.takeover != nil:
		request = append(request, "FAILOVER")
	case own.ID == "" || !whole || e.Diverged():
		own, request = replog.Mark{}, []string{"PSYNC", "?", "-1"}
	}
	if err := u.send(request...); err != nil {
		return syncAnswer{}, err
	}
	line, err := resp.ReadStatus(u.in)
	if err != nil {
		return syncAnswer{}, err
	}
	return parseSyncAnswer(line, own)
}

func parseSyncAnswer(line string, own replog.Mark) (syncAnswer, error) {
	words := strings.Split(line, " ")
	answer := syncAnswer{full: words[0] == "FULLRESYNC", begins: own}
	valid := answer.full && len(words) == 3 || words[0] == "CONTINUE" && len(words) <= 3 && own.ID != ""
	if valid && len(words) > 1 {
		answer.begins.ID = words[1]
		valid = replog.ValidID(words[1])
	}
	if valid && len(words) > 2 {
		offset, err := strconv.ParseUint(words[2], 10, 62)
		answer.begins.Offset, valid = int64(offset), err == nil
	}
	if !valid {
		return syncAnswer{}, fmt.Errorf("unexpected answer to PSYNC: %.100q", line)
	}
	return answer, nil
}

// ParseSyncAnswer reads a master's answer to a PSYNC that was sent from own. It
// returns where the stream begins, and whether a snapshot comes first.
func ParseSyncAnswer(line string, own replog.Mark) (begins replog.Mark, full bool, err error) {
	answer, err := parseSyncAnswer(line, own)
	return answer.begins, answer.full, err
}

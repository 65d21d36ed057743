// Package psync is a replica's side of Redis's replication protocol: the handshake
// and the framing of a snapshot. Replicas, backups and imports all speak through
// it, to Shoal, Redis or Valkey.
package psync

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

// Client talks to a master over a connection whose deadlines are the caller's.
// A refusal comes back as a resp.ErrorReply.
type Client struct {
	In  *bufio.Reader
	Out io.Writer
}

// Auth is the command that logs in. With no user, that is as the default one.
func Auth(user, password string) []string {
	if user == "" {
		return []string{"AUTH", password}
	}
	return []string{"AUTH", user, password}
}

// Capabilities is the command that tells a master what a Client can read.
func Capabilities() []string {
	return []string{"REPLCONF", "capa", "eof", "capa", "psync2", "capa", FormatPrefix + "redis"}
}

// FormatPrefix and a value of rdb-format make the capability that asks Shoal for that form. The last one counts.
const FormatPrefix = "rdb-"

// Version is the command without which Valkey sends no hash field that expires. Redis refuses it.
func Version() []string { return []string{"REPLCONF", "version", "9.0.0"} }

// Send writes a command, and waits for no reply.
func (c Client) Send(args ...string) error {
	_, err := c.Out.Write(resp.AppendCommand(nil, args...))
	return err
}

// Greet sends the commands that come before PSYNC, all at once. For each that the
// master refuses, refused returns the error to end with, or nil to go on.
func (c Client) Greet(commands [][]string, refused func(name string, refusal resp.ErrorReply) error) error {
	var request []byte
	for _, command := range commands {
		request = resp.AppendCommand(request, command...)
	}
	_, err := c.Out.Write(request)
	for i := 0; err == nil && i < len(commands); i++ {
		_, err = resp.ReadStatus(c.In)
		if refusal, ok := errors.AsType[resp.ErrorReply](err); ok {
			err = refused(commands[i][0], refusal)
		}
	}
	return err
}

// Sync asks for the writes after from, or for everything if from has no id. It
// returns the master's id with the offset from which that holds. If full, a
// Snapshot comes first.
func (c Client) Sync(from replog.Mark, options ...string) (begins replog.Mark, full bool, err error) {
	request := []string{"PSYNC", from.ID, strconv.FormatInt(from.Offset+1, 10)}
	if from.ID == "" {
		request = []string{"PSYNC", "?", "-1"}
	}
	if err := c.Send(append(request, options...)...); err != nil {
		return replog.Mark{}, false, err
	}
	line, err := resp.ReadStatus(c.In)
	if err != nil {
		return replog.Mark{}, false, err
	}
	return parseAnswer(line, from)
}

func parseAnswer(line string, from replog.Mark) (begins replog.Mark, full bool, err error) {
	words := strings.Split(line, " ")
	begins, full = from, words[0] == "FULLRESYNC"
	valid := full && len(words) == 3 || words[0] == "CONTINUE" && len(words) <= 3 && from.ID != ""
	if valid && len(words) > 1 {
		begins.ID, valid = words[1], replog.ValidID(words[1])
	}
	if valid && len(words) > 2 {
		offset, err := strconv.ParseUint(words[2], 10, 62)
		begins.Offset, valid = int64(offset), err == nil
	}
	if !valid {
		return replog.Mark{}, false, fmt.Errorf("unexpected answer to PSYNC: %.100q", line)
	}
	return begins, full, nil
}

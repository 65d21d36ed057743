package replication

import (
	"errors"
	"net"
	"strings"
	"time"

	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

// maxGreeting bounds all that a member sends before it is served.
const maxGreeting = 4 << 10

// ResumeAt returns the state that PSYNC's id and offset say a replica holds.
func ResumeAt(id string, next int64) replog.Mark {
	if !replog.ValidID(id) {
		return replog.Mark{}
	}
	return replog.Mark{ID: id, Offset: max(next, 0) - 1}
}

// ServeMember is Serve for a connection from another node of the cluster, on
// which REPLCONF and PSYNC have yet to be read. The caller must close it.
func (repl *Replicator) ServeMember(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(repl.settings().ReplTimeout))
	request, err := readRequest(conn)
	if err == nil {
		_ = conn.SetDeadline(time.Time{})
		err = repl.Serve(conn, request)
	}
	if refusal, ok := errors.AsType[resp.ErrorReply](err); ok {
		var reply resp.Writer
		reply.Error(string(refusal))
		_, _ = conn.Write(reply.Buf) // the connection ends either way
	}
}

// readRequest answers each REPLCONF, and returns at PSYNC.
func readRequest(conn net.Conn) (request Request, err error) {
	const unexpected = resp.ErrorReply("ERR expected a short REPLCONF or PSYNC")
	parser, buf := resp.Parser{MaxBulk: maxGreeting}, make([]byte, 0, maxGreeting)
	for {
		args, length, err := parser.Parse(buf, nil)
		buf = buf[length:]
		switch {
		case err != nil, length == 0 && len(buf) == cap(buf):
			return request, unexpected
		case length == 0:
			n, err := conn.Read(buf[len(buf):cap(buf)])
			if err != nil {
				return request, err
			}
			buf = buf[:len(buf)+n]
		case len(args)%2 == 1 && strings.EqualFold(string(args[0]), "REPLCONF"):
			if err := request.Configure(args[1:]); err != nil {
				return request, err
			}
			if _, err := conn.Write([]byte("+OK\r\n")); err != nil {
				return request, err
			}
		case len(args) == 3 && strings.EqualFold(string(args[0]), "PSYNC"):
			next, ok := resp.ParseInt(args[2])
			if !ok {
				return request, unexpected
			}
			request.From = ResumeAt(string(args[1]), next)
			return request, nil
		default:
			return request, unexpected
		}
	}
}

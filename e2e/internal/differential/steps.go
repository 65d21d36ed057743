package differential

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// Scan follows a cursor, which is args[cursorAt], to its end on each server and
// compares all that was returned, in any order. Pass Pairs for HSCAN and ZSCAN.
func (s *Session) Scan(mark Mark, cursorAt int, args ...string) {
	s.flush()
	s.history = append(s.history, args)
	shoal, valkey := s.scanAll(s.link.shoal, cursorAt, args), s.scanAll(s.link.valkey, cursorAt, args)
	s.compare(step{args, mark.And(Unordered), s.place}, shoal, valkey)
}

func (s *Session) scanAll(conn *wire.Conn, cursorAt int, args []string) wire.Reply {
	args = slices.Clone(args)
	var all []wire.Reply
	for {
		reply, err := conn.Do(args...)
		s.check(err)
		if len(reply.Elems) != 2 || reply.Elems[0].Kind != wire.Bulk {
			return reply
		}
		cursor, page := reply.Elems[0], reply.Elems[1]
		all = append(all, page.Elems...)
		if args[cursorAt] = cursor.Text; cursor.Text == "0" {
			return wire.Reply{Kind: page.Kind, Elems: all}
		}
	}
}

// Await repeats a command on each server until its reply renders as want.
func (s *Session) Await(want string, args ...string) {
	for _, program := range []proc.Program{proc.Valkey, proc.Shoal} {
		s.check(proc.Poll(proc.Patience, func() error {
			if got := s.Only(program, args...).String(); got != want {
				return fmt.Errorf("%s answers %s with %s, not %s", program, wire.Format(args), got, want)
			}
			return nil
		}))
	}
}

// Block sends a command and waits until it has blocked on both servers. Receive
// compares its reply.
func (s *Session) Block(args ...string) {
	s.flush()
	s.history = append(s.history, args)
	for conn, servers := range map[*wire.Conn][]*proc.Server{s.link.shoal: s.nodes, s.link.valkey: {s.valkey}} {
		blocked := func() (counts string) {
			for _, server := range servers {
				counts += server.Must(s.t, "INFO", "clients").Info()["blocked_clients"] + " "
			}
			return counts
		}
		before := blocked()
		s.check(conn.Send(args...))
		s.check(proc.Poll(proc.Patience, func() error {
			if blocked() == before {
				return fmt.Errorf("%s does not block on %s", wire.Format(args), servers)
			}
			return nil
		}))
	}
}

// Raw sends bytes as they are.
func (s *Session) Raw(data string) {
	s.flush()
	s.check(errors.Join(s.link.shoal.SendRaw([]byte(data)), s.link.valkey.SendRaw([]byte(data))))
}

// Receive compares the next reply or push message.
func (s *Session) Receive(mark Mark) {
	s.flush()
	valkey, theirErr := s.link.valkey.Receive()
	shoal, ourErr := s.link.shoal.Receive()
	if ourErr != nil || theirErr != nil {
		s.t.Fatalf("%s no reply (shoal: %v; valkey: %v)", s.place, ourErr, theirErr)
	}
	s.compare(step{[]string{"@receive"}, mark, s.place}, shoal, valkey)
}

// Closed checks that both servers close the connection, and opens it again.
func (s *Session) Closed() {
	s.flush()
	for program, conn := range map[proc.Program]*wire.Conn{proc.Shoal: s.link.shoal, proc.Valkey: s.link.valkey} {
		if reply, err := conn.Receive(); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
			s.Failf([]string{"@closed"}, "%s left the connection open: %s, %v", program, reply, err)
		}
	}
	*s.link = *s.connect()
}

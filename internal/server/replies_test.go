package server

import (
	"testing"

	"golang.org/x/sys/unix"

	"shoal/internal/engine/enginetest"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/transport"
)

// A replica that joins lowers the gate, and may raise it again to the very place
// at which the loop last saw it.
func TestAReplyHeldByAPassingDipOfTheGateIsLookedAtAgain(t *testing.T) {
	e := enginetest.NewEngine(t)
	l, err := newLoop(&Server{engine: e, port: e.Port})
	if err != nil {
		t.Fatal(err)
	}
	defer l.run() // only to close it
	l.Stop()
	l.settings = e.Settings.Current()
	e.Gate.Hold(100)
	l.sendReplies()

	joiner := e.Gate.Hold(90)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(pair[1]) }()
	c := l.adopt(transport.Arrival{FD: pair[0]})
	c.Out.OK()
	c.seal(replog.Ticket{After: 95})
	l.send(c)
	joiner.Advance(100)

	if l.sendReplies(); c.Out.Unsent() != 0 {
		t.Fatal("the reply is still held, though the gate has passed it")
	}
}

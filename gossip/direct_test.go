package gossip

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"testing"
	"time"
)

func directPair(t *testing.T) (near, far *tcpConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	direct := func(conn *net.TCPConn, err error) *tcpConn {
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		c := newTCPConn(conn)
		c.direct.Store(true)
		return c
	}
	return direct(net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(addrPort(listener.Addr())))), direct(listener.AcceptTCP())
}

func TestDirectWritesOutwaitAFullSocket(t *testing.T) {
	near, far := directPair(t)
	if err := near.SetWriteBuffer(maxDirect / 4); err != nil {
		t.Fatal(err)
	}
	want := make([]byte, 16*maxDirect)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	failure := make(chan error, 1)
	go func() {
		var failed error
		for chunk := range slices.Chunk(want, maxDirect) {
			_, err := near.Write(chunk)
			failed = errors.Join(failed, err)
		}
		failure <- errors.Join(failed, near.CloseWrite())
	}()
	got, err := io.ReadAll(far)
	if err = errors.Join(err, <-failure); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes of %d, or other ones: %v", len(got), len(want), err)
	}
}

func TestDirectCallsTellSilenceFromAReset(t *testing.T) {
	near, far := directPair(t)
	buf := make([]byte, 1)
	_ = near.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := near.Read(buf); !errors.Is(err, os.ErrDeadlineExceeded) || stateAfter(err) != linkTimedOut {
		t.Errorf("silence gave %v", err)
	}
	if err := errors.Join(near.SetReadDeadline(time.Time{}), far.SetLinger(0), far.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := near.Read(buf); err == nil || stateAfter(err) != linkReset {
		t.Errorf("a read after a reset gave %v", err)
	}
	if _, err := near.Write(buf); err == nil || stateAfter(err) != linkReset {
		t.Errorf("a write after a reset gave %v", err)
	}
}

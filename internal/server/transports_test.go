package server

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/config"
	"shoal/internal/wire/certs/certstest"
	"shoal/internal/wire/resp"
)

// chooseTransport moves the server to TLS or to a Unix socket if the test's name begins so.
func chooseTransport(t *testing.T, settings *config.Store) (connect func() (net.Conn, error)) {
	t.Helper()
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(settings.Current().Port))
	switch {
	case strings.HasPrefix(t.Name(), "TestTLS"):
		id := certstest.New(t).Issue("server")
		settings.Record(func(s *config.Settings) {
			s.Port, s.TLSPort = 0, s.Port
			s.TLSServer, s.TLSCACertFile = config.KeyPair{CertFile: id.CertFile, KeyFile: id.KeyFile}, id.CAFile
		})
		return func() (net.Conn, error) {
			socket, err := net.Dial("tcp", address)
			if strings.Contains(t.Name(), "InPieces") {
				socket = inPieces{socket}
			}
			return tls.Client(socket, id.Client()), err
		}
	case strings.HasPrefix(t.Name(), "TestUnix"):
		path := socketPath(t)
		settings.Record(func(s *config.Settings) { s.Port, s.UnixSocket = 0, path })
		return func() (net.Conn, error) { return net.Dial("unix", path) }
	}
	return func() (net.Conn, error) { return net.Dial("tcp", address) }
}

// socketPath is shorter than one under t.TempDir.
func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "s") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

// inPieces cuts every write, so that records arrive in parts.
type inPieces struct{ net.Conn }

func (c inPieces) Write(p []byte) (n int, err error) {
	for size := 1; n < len(p) && err == nil; size *= 7 {
		var wrote int
		wrote, err = c.Conn.Write(p[n:min(len(p), n+size)])
		n += wrote
	}
	return n, err
}

func behavesAsTCP(t *testing.T) {
	t.Helper()
	t.Run("pipelines", TestPipelinesKeepTheirOrder)
	t.Run("protocol error", TestAProtocolErrorClosesOnlyItsConnection)
	t.Run("gate", TestRepliesWaitAtTheGate)
	t.Run("blocked", TestABlockedClientThatLeavesTakesNothing)
	t.Run("takeover", TestTakeOverAndKill)
	t.Run("lent", TestALentValueIsSentAsItWasRead)
	t.Run("limits", TestLimits)
	t.Run("more than the socket holds", func(t *testing.T) {
		value := strings.Repeat("0123456789", 2<<20)
		serve(t, nil).dial(string(resp.AppendCommand(nil, "PUT", "a", value)) + "READ a\r\nMIRROR\r\nend").expect("+OK\r\n+" + value + "\r\nend")
	})
}

func TestTLS(t *testing.T)         { behavesAsTCP(t) }
func TestTLSInPieces(t *testing.T) { t.Run("pipelines", TestPipelinesKeepTheirOrder) }
func TestUnix(t *testing.T)        { behavesAsTCP(t) }

func TestTLSRefusesPlainText(t *testing.T) {
	f := serve(t, nil)
	plain := f
	plain.connect = func() (net.Conn, error) { return net.Dial("tcp", f.address) }
	plain.dial("PUT a 1\r\n").expectClosed()
	f.dial("READ a\r\n").expect("+\r\n")
}

func TestSeveralBinds(t *testing.T) {
	if probe, err := net.Listen("tcp6", "[::1]:0"); err != nil {
		t.Skip("no IPv6 on loopback:", err)
	} else {
		_ = probe.Close()
	}
	f := serve(t, func(s *config.Settings) { s.Bind = []string{"127.0.0.1", "::1"} })
	f.dial("PUT a 1\r\n").expect("+OK\r\n")
	f.connect = func() (net.Conn, error) { return net.Dial("tcp", strings.Replace(f.address, "127.0.0.1", "[::1]", 1)) }
	f.dial("READ a\r\n").expect("+1\r\n")
}

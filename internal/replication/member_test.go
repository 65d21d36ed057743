package replication

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"

	"shoal/internal/resp"
)

// recital is a connection that has said all it will, and hears nothing.
type recital struct {
	net.Conn
	said io.Reader
}

func (r recital) Read(p []byte) (int, error)  { return r.said.Read(p) }
func (r recital) Write(p []byte) (int, error) { return len(p), nil }

func FuzzMemberRequest(f *testing.F) {
	f.Add(resp.AppendCommand(resp.AppendCommand(nil, "REPLCONF", memberOption, "a:1"), "PSYNC", strings.Repeat("a", 40), "7"))
	f.Add([]byte("SET a 1\r\n"))
	f.Add(bytes.Repeat([]byte("REPLCONF capa eof\r\n"), 300))
	f.Fuzz(func(t *testing.T, data []byte) {
		said := bytes.NewReader(data)
		request, err := readRequest(recital{said: said})
		if read := len(data) - said.Len(); read > maxGreeting {
			t.Errorf("read %d bytes", read)
		}
		if err == nil && (request.Takeover || request.From.Offset < -1 || strings.ContainsAny(request.IP+request.Token, " \r\n")) {
			t.Errorf("accepted %+v", request)
		}
	})
}

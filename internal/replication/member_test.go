package replication

import (
	"bytes"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"shoal/internal/ensure"
	"shoal/internal/replog"
	"shoal/internal/resp"
)

// recital is a connection that has said all it will, and hears nothing.
type recital struct {
	net.Conn
	said io.Reader
}

func (r recital) Read(p []byte) (int, error)  { return r.said.Read(p) }
func (r recital) Write(p []byte) (int, error) { return len(p), nil }

func TestTheSampleRequestOfAMemberIsRead(t *testing.T) {
	sample, err := os.ReadFile("testdata/member-1.resp")
	ensure.NoError(t, err)
	want := Request{
		Greeting: Greeting{IP: "10.0.0.2", Port: 6379, EOF: true, PSYNC2: true, Token: "5a:7:b0:2"},
		From:     replog.Mark{ID: "50a1d95d81870000000007eeeeeeeeeeeeeeeeee", Offset: 100},
	}
	if got, err := readRequest(recital{said: bytes.NewReader(sample)}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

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

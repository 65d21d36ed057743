package replication

import (
	"bytes"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"shoal/internal/base/ensure"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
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

func TestTheSampleAcknowledgementIsWrittenAndRead(t *testing.T) {
	sample, err := os.ReadFile("testdata/ack-1.resp")
	ensure.NoError(t, err)
	a := acker{told: progress{logged: 30, applied: 20, synced: 10}, arrived: readSize, arrivalAt: 30, arrivalEnds: time.Now().Add(time.Hour)}
	if a.spell(); !bytes.Equal(a.out.Buf, sample) {
		t.Errorf("wrote %q", a.out.Buf)
	}
	if n := testing.AllocsPerRun(1000, a.spell); n != 0 {
		t.Errorf("an acknowledgement takes %v allocations", n)
	}
	var shard testShard
	r := replica{replicator: &Replicator{Options: Options{Log: replog.NewLog()}}, conn: recital{said: bytes.NewReader(sample)}, member: testLink{&shard, "1"}, noteFirst: func() {}}
	r.replicator.Log.Append(make([]byte, 30))
	r.phase.Store(int32(online))
	_ = r.listen() // until the sample ends
	if got := (progress{shard.ackedBy("1"), replog.Position(r.acked.Load()), replog.Position(r.synced.Load())}); got != a.told || shard.arrivals.Load() != 1 {
		t.Errorf("read %+v, and %d arrivals", got, shard.arrivals.Load())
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

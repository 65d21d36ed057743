package psync

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"shoal/internal/replication/replog"
)

func TestASnapshotEndsExactlyAtItsMark(t *testing.T) {
	mark := replog.NewID()
	for size := range 200 {
		body := strings.Repeat(mark[:39]+"-", 5)[:size] + "."
		stream := "\n\n$EOF:" + mark + "\r\n" + body + mark + "log"
		for _, source := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			in := bufio.NewReaderSize(source, 64)
			snapshot, _, err := Client{In: in}.Snapshot()
			if err != nil {
				t.Fatal(err)
			}
			got, err := io.ReadAll(snapshot)
			rest, _ := io.ReadAll(in)
			if err != nil || string(got) != body || string(rest) != "log" {
				t.Fatalf("size %d: got %q, then %q, error %v", size, got, rest, err)
			}
		}
	}
}

func FuzzMastersAnswer(f *testing.F) {
	id := replog.NewID()
	f.Add("FULLRESYNC "+id+" 5", []byte("$3\r\nabc"))
	f.Add("CONTINUE "+id, []byte("$EOF:"+id+"\r\nabc"+id))
	f.Add("FULLRESYNC x\r\ny -1", []byte("$99999999999999\r\n"))
	f.Fuzz(func(t *testing.T, line string, stream []byte) {
		begins, _, err := parseAnswer(line, replog.Mark{ID: id})
		if err == nil && (!replog.ValidID(begins.ID) || begins.Offset < 0) {
			t.Errorf("accepted %v", begins)
		}
		if body, _, err := (Client{In: bufio.NewReader(bytes.NewReader(stream))}).Snapshot(); err == nil {
			if _, err := io.ReadAll(body); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Error(err)
			}
		}
	})
}

package cluster

import (
	"bytes"
	"os"
	"testing"

	"shoal/cluster/internal/consensus"
	"shoal/internal/base/version"
)

// Each line of the fixture is a message as format 1 has it, after its first byte.
func TestFormat1MessagesAreReadAndWrittenAlike(t *testing.T) {
	fixture, err := os.ReadFile("testdata/topology-messages-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(fixture) {
		sent := append([]byte{1}, bytes.TrimSpace(line)...)
		m, err := decode[consensus.Message](sent)
		if again := encode(m); err != nil || !bytes.Equal(again, sent) {
			t.Errorf("%s\nbecame %s, %v", sent[1:], again[1:], err)
		}
	}
}

func TestMessagesOfEveryVersionInTheRangeAreRead(t *testing.T) {
	for written := version.Protocols.Oldest; written <= version.Protocols.Newest; written++ {
		if m, err := decode[consensus.Message](append([]byte{byte(written)}, `{"cluster":"c"}`...)); err != nil || m.Cluster != "c" {
			t.Errorf("version %d is read as %v, %v", written, m, err)
		}
	}
}

func TestUnreadableMessagesAreRefused(t *testing.T) {
	for _, data := range []string{
		"",
		string(rune(version.Protocols.Newest+1)) + "{}",
		"\x01{",
		"\x01" + `{"proposal":{"changes":[{"kind":"teleport","change":{}}]}}`,
	} {
		if _, err := decode[consensus.Message]([]byte(data)); err == nil {
			t.Errorf("%q was accepted", data)
		}
	}
}

func FuzzTopologyMessage(f *testing.F) {
	fixture, err := os.ReadFile("testdata/topology-messages-1.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	for line := range bytes.Lines(fixture) {
		f.Add(append([]byte{1}, line...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decode[consensus.Message](data)
		if err != nil {
			return
		}
		if _, err := decode[consensus.Message](encode(m)); err != nil {
			t.Errorf("the message cannot be passed on: %v", err)
		}
	})
}

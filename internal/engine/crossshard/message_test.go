package crossshard

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"shoal/internal/base/database"
	"shoal/internal/engine/twophase"
	"shoal/slots"
)

// The sample has a quoted message on each line, as they go through the pipe attempts-1.
func TestTheSampleOfVersion1IsReadAndWritten(t *testing.T) {
	head := func(kind twophase.MessageKind) twophase.Message {
		return twophase.Message{Kind: kind, ID: twophase.ID{Home: "h", Epoch: 7, Seq: 9}, From: "p"}
	}
	messages := []*message{{
		Message: head(work), first: true, waits: true, last: true, client: Client{User: "u", NoTouch: true, Tracker: 12, CachingSaid: true},
		locks: Locks{Slots: []slots.Slot{5}, Keys: []database.Key{{DB: 2, Name: "k"}}},
		steps: []*Step{
			{DB: 2, Args: [][]byte{[]byte("DEL"), []byte("k")}, RESP3: true, Asking: true, Events: []Event{{4, "del"}}},
			{Kind: Check, Args: [][]byte{[]byte("k")}, Watch: 3, serial: 6},
		},
	}, {
		Message: head(results), voting: true, coverage: 8, failure: Failure{Asked, "q"}, replies: [][]byte{[]byte(":1\r\n")},
	}}
	for _, kind := range []twophase.MessageKind{
		twophase.VoteYes, twophase.VoteRead, twophase.VoteNo, twophase.Commit, twophase.Abort, twophase.Done, twophase.Inquiry, wake, unwatch, probe, gone,
	} {
		m := &message{Message: head(kind)}
		m.Time = 5
		messages = append(messages, m)
	}
	messages = append(messages, &message{
		Message: head(work), client: Client{User: "u", Replays: true, Term: 4}, steps: []*Step{{Args: [][]byte{[]byte("DEL k\r\n")}, Packed: true}},
	})
	sample, err := os.ReadFile("testdata/messages-1.txt")
	lines := strings.Split(strings.TrimSpace(string(sample)), "\n")
	if err != nil || len(lines) != len(messages) {
		t.Fatal(len(lines), err)
	}
	for i, line := range lines {
		text, _ := strconv.Unquote(strings.TrimSpace(line))
		if written := messages[i].append(nil); string(written) != text {
			t.Errorf("%s is written as %q", line, written)
		}
		if got, err := parseMessage([]byte(text)); err != nil || string(got.append(nil)) != text {
			t.Errorf("%s reads as %+v and %v", line, got, err)
		}
		for length := range len(text) {
			if _, err := parseMessage([]byte(text[:length])); err == nil {
				t.Errorf("%q was taken for whole", text[:length])
			}
		}
	}
}

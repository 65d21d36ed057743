package pubsub

import (
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestReplicationCarriesMessages(t *testing.T) {
	master := proc.Run(t, proc.Options{})
	replica := proc.Run(t, proc.Options{Args: []string{"--notify-keyspace-events", "K$"}})
	replica.Must(t, "REPLICAOF", master.Host, strconv.Itoa(master.Port))
	replica.AwaitInfo(t, "master_link_status", "up")
	listener := subscribed(t, replica, "PSUBSCRIBE", "*")
	_, err := listener.Call("SSUBSCRIBE", "news")
	rig.Check(t, err)
	replica.Must(t, "PUBLISH", "news", "0")
	_, err = master.Connect(t).Pipeline([][]string{
		{"PUBLISH", "news", "1"}, {"MULTI"}, {"SET", "k", "v"}, {"PUBLISH", "news", "2"}, {"EXEC"}, {"SPUBLISH", "news", "3"},
	})
	rig.Check(t, err)
	expect(t, listener, "pmessage * news 0", "pmessage * news 1", "pmessage * __keyspace@0__:k set", "pmessage * news 2", "smessage news 3")
}

func TestASubscriberThatDoesNotReadIsCutOff(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--client-output-buffer-limit", "pubsub 1mb 0 0"}})
	subscribed(t, server, "SUBSCRIBE", "news")
	reader, payload := subscribed(t, server, "SUBSCRIBE", "news"), strings.Repeat("x", 256<<10)
	for sent, heard := 0, int64(2); heard == 2; sent += len(payload) {
		if sent > 64<<20 {
			t.Fatal("it is still subscribed")
		}
		heard, _ = server.Must(t, "PUBLISH", "news", payload).Int()
		expect(t, reader, "message news "+payload)
	}
	server.AwaitInfo(t, "client_output_buffer_limit_disconnections", "1")
	server.AwaitInfo(t, "pubsub_clients", "1")
}

func TestASubscriberIsListedAndNeverIdle(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--timeout", "1"}})
	listener := subscribed(t, server, "PSUBSCRIBE", "n*")
	if _, err := subscribed(t, server, "PING").Receive(); err == nil {
		t.Fatal("an idle client got a reply")
	}
	if line := server.Must(t, "CLIENT", "LIST", "TYPE", "pubsub").Text; !strings.Contains(line, "flags=P db=0 sub=0 psub=1 ssub=0") {
		t.Errorf("listed as %q", line)
	}
	server.Must(t, "PUBLISH", "news", "1")
	expect(t, listener, "pmessage n* news 1")
}

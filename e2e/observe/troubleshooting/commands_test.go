// Package troubleshooting_test follows docs/troubleshooting.md.
package troubleshooting_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// send pipelines commands, which may fail.
func send(t *testing.T, conn *wire.Conn, lines ...string) []wire.Reply {
	t.Helper()
	var commands [][]string
	for _, line := range lines {
		args, err := wire.Split(line)
		rig.Check(t, err)
		commands = append(commands, args)
	}
	replies, err := conn.Pipeline(commands)
	rig.Check(t, err)
	return replies
}

func match(t *testing.T, what, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("%s is %q, which does not match %s", what, got, pattern)
	}
}

func TestCallsAreCountedExactly(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	conn := s.Connect(t)
	send(t, conn, "SET gone 1", "CONFIG RESETSTAT")
	send(t, conn, slices.Repeat([]string{"GET a"}, 50_000)...)
	send(t, conn, "GET", "RPUSH l x", "INCR l", "BLPOP none 0.01", "MULTI", "INCR n", "EXEC", `EVAL "return redis.call('INCR', 'n')" 0`)
	info := s.Must(t, "INFO", "ALL").Info()
	for field, pattern := range map[string]string{
		"cmdstat_get":                  `^calls=50000,usec=[1-9]\d*,.*,rejected_calls=1,failed_calls=0$`,
		"cmdstat_incr":                 `^calls=3,.*,rejected_calls=0,failed_calls=1$`,
		"cmdstat_blpop":                `^calls=1,`,
		"cmdstat_eval":                 `^calls=1,`,
		"cmdstat_config|resetstat":     `^calls=1,`,
		"cmdstat_set":                  `^$`,
		"errorstat_WRONGTYPE":          `^count=1$`,
		"total_error_replies":          `^2$`,
		"latency_percentiles_usec_get": `^p50=[\d.]+,p99=[\d.]+,p99\.9=[\d.]+$`,
	} {
		match(t, field, info[field], pattern)
	}
	match(t, "the histogram", s.Must(t, "LATENCY", "HISTOGRAM", "EVAL").String(), `eval.*calls.* :1 .*histogram_usec.*:\d+ :1\]`)
	if usual := s.Must(t, "INFO").Info(); usual["cmdstat_get"] != "" || usual["errorstat_ERR"] == "" {
		t.Errorf("a plain INFO should have errorstats and no commandstats: %v", usual)
	}
	proc.Eventually(t, "a rate", func() error {
		send(t, conn, "PING", "PING")
		if rate := s.Must(t, "INFO", "STATS").Info()["instantaneous_ops_per_sec"]; rate == "0" || rate == "" {
			return fmt.Errorf("it is %q", rate)
		}
		return nil
	})
}

func TestSlowCommandsAreLoggedUnderLoad(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--slowlog-log-slower-than", "1000", "--latency-monitor-threshold", "1", "--enable-debug-command", "yes"}})
	conn := s.Connect(t)
	send(t, conn, "CLIENT SETNAME app", "SETRANGE huge 50000000 x")
	// Among so many, a read is seldom sampled. GET would send the value without copying it.
	send(t, conn, append(slices.Repeat([]string{"GET small"}, 20_000), "MGET huge", "DEBUG SLEEP 0.02", "WAIT 1 100")...)
	log := s.Must(t, "SLOWLOG", "GET", "-1").String()
	match(t, "the slow log", log, `"DEBUG" "SLEEP" "0.02"\] "127.0.0.1:\d+" "app".*"MGET" "huge"`)
	if regexp.MustCompile(`:\d{6,} \*\["WAIT"`).MatchString(log) { // On a busy machine any command may take a millisecond.
		t.Errorf("a wait counts as slow: %s", log)
	}
	match(t, "the spikes", s.Must(t, "LATENCY", "LATEST").String(), `"command".*"eventloop".*"fast-command"`)
	match(t, "the graph", s.Must(t, "LATENCY", "GRAPH", "command").String(), `high \d+ ms.*###`)
	match(t, "the advice", s.Must(t, "LATENCY", "DOCTOR").String(), `SLOWLOG GET`)
	match(t, "the reset", s.Must(t, "LATENCY", "RESET", "command", "other").String(), `^:1$`)
}

func TestSecretsAreNeverShown(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--slowlog-log-slower-than", "0", "--rename-command", "ECHO", "hunter2"}})
	monitor := s.Connect(t)
	send(t, monitor, "MONITOR")
	send(t, s.Connect(t), "AUTH hunter2", "AUTH me hunter2", "HELLO 2 AUTH me hunter2", "ACL SETUSER me >hunter2", "ACL DRYRUN me AUTH hunter2",
		"CONFIG SET masterauth hunter2 cluster-secret hunter2", `MIGRATE 127.0.0.1 `+fmt.Sprint(s.Port)+` none 0 100 AUTH hunter2`,
		"MULTI", "AUTH hunter2", "EXEC", "hunter2 last")
	shown := s.Must(t, "SLOWLOG", "GET", "-1").String()
	for line := ""; !strings.Contains(line, "last"); shown += line {
		reply, err := monitor.Receive()
		rig.Check(t, err)
		line = reply.String()
	}
	if strings.Contains(strings.ToLower(shown), "hunter2") || strings.Count(shown, "(redacted)") < 10 {
		t.Errorf("got %s", shown)
	}
}

func TestMonitorShowsCommandsInOrder(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	monitor := s.Connect(t)
	send(t, monitor, "MONITOR")
	match(t, "the monitor", s.Must(t, "CLIENT", "LIST").String(), `flags=O`)
	send(t, s.Connect(t), `set "a\r\n+b" "\x00\xff\"\\"`, "CONFIG GET port", "NOPE", "MULTI", "INCR n", "EXEC", `EVAL "redis.call('get','n')" 0`, "BLPOP l 0.01", "PING")
	const client = `127\.0\.0\.1:\d+`
	for _, want := range [][2]string{
		{client, `"set" "a\r\n+b" "\x00\xff\"\\"`}, {client, `"MULTI"`}, {client, `"INCR" "n"`}, {client, `"EXEC"`},
		{client, `"EVAL" "redis.call('get','n')" "0"`}, {"lua", `"get" "n"`}, {client, `"BLPOP" "l" "0.01"`}, {client, `"PING"`},
	} {
		match(t, "the line", receive(t, monitor), `^\d+\.\d{6} \[0 `+want[0]+`\] `+regexp.QuoteMeta(want[1])+`$`)
	}
	send(t, monitor, "RESET")
	s.Must(t, "SET", "unseen", "1")
	match(t, "the reply after RESET", send(t, monitor, "PING")[0].String(), `^\+PONG$`)
}

func receive(t *testing.T, conn *wire.Conn) string {
	t.Helper()
	reply, err := conn.Receive()
	rig.Check(t, err)
	return reply.Text
}

func TestAMonitorThatDoesNotReadIsCutOff(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: []string{"--client-output-buffer-limit", "pubsub 1mb 0 0"}})
	send(t, s.Connect(t), "MONITOR")
	proc.Eventually(t, "the cut", func() error {
		s.Must(t, "SET", "k", strings.Repeat("x", 900_000))
		if cut := s.Must(t, "INFO").Info()["client_output_buffer_limit_disconnections"]; cut != "1" {
			return fmt.Errorf("%s are cut off", cut)
		}
		return nil
	})
}

package connections_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

func TestInfoCountsWhatBlockedClientsWaitFor(t *testing.T) {
	server := proc.Run(t, proc.Options{})
	server.Must(t, "XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
	for _, line := range []string{"BLPOP a b 0", "BLPOP b c 1000", "XREADGROUP GROUP g c BLOCK 0 STREAMS s >"} {
		if err := server.Connect(t).Send(strings.Fields(line)...); err != nil {
			t.Fatal(err)
		}
	}
	server.AwaitInfo(t, "blocked_clients", "3")
	info := server.Must(t, "INFO", "clients").Info()
	if got := info["total_blocking_keys"] + info["total_blocking_keys_on_nokey"] + info["clients_in_timeout_table"]; got != "411" {
		t.Errorf("got %v", info)
	}
}

func TestInfoFollowsTrafficAndPressure(t *testing.T) {
	server := proc.Run(t, proc.Options{Args: []string{"--availability-zone", "west"}})
	if got := server.Must(t, "HELLO").Field("availability_zone").Text + server.Must(t, "INFO").Info()["availability_zone"]; got != "westwest" {
		t.Errorf("the zones are %q", got)
	}
	if got := server.Must(t, "INFO").Info()["listener0"]; !strings.HasPrefix(got, "name=tcp,bind=") || !strings.HasSuffix(got, ",port="+strconv.Itoa(server.Port)) {
		t.Errorf("listener0 is %q", got)
	}
	server.Must(t, "SET", "a", "1")
	server.Must(t, "CONFIG", "SET", "maxmemory", "1")
	unfinished := server.Connect(t)
	if err := unfinished.SendRaw([]byte("*2\r\n$4\r\nECHO\r\n$9000\r\n")); err != nil {
		t.Fatal(err)
	}
	for _, field := range []string{
		"client_recent_max_input_buffer", "instantaneous_input_kbps", "instantaneous_output_kbps", "instantaneous_eventloop_cycles_per_sec",
		"total_reads_processed", "total_writes_processed", "eventloop_duration_sum", "eventloop_duration_cmd_sum", "current_eviction_exceeded_time",
	} {
		proc.Eventually(t, field+" to rise", func() error {
			if n, err := strconv.ParseFloat(server.Must(t, "INFO").Info()[field], 64); n <= 0 {
				return fmt.Errorf("it is %v (%w)", n, err)
			}
			return nil
		})
	}
	server.Must(t, "CONFIG", "SET", "maxmemory", "0")
	server.AwaitInfo(t, "current_eviction_exceeded_time", "0")
	if got := server.Must(t, "INFO").Info()["total_eviction_exceeded_time"]; got == "0" {
		t.Error("the time over the limit was not kept")
	}
}

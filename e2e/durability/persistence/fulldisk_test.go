package persistence_test

import (
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestFullDisk(t *testing.T) {
	s := prepare(t, proc.Shoal)
	if err := fault.SmallDisk(s, 8); err != nil {
		proc.Missing(t, err.Error())
	}
	rig.Check(t, s.Restart())
	undo, err := fault.FillDisk(s)
	rig.Check(t, err)

	conn, written := s.Connect(t), 0
	for ; written < 1000; written++ {
		reply, err := conn.Do("SET", strconv.Itoa(written), strings.Repeat("x", 10000))
		if rig.Check(t, err); reply.Err() != nil {
			break
		}
	}
	wantError(t, s, "MISCONF", "SET", "key", "1")
	s.AwaitInfo(t, "aof_last_write_status", "err")
	s.AwaitInfo(t, "disk_state", "full")
	if reply := s.Must(t, "STRLEN", strconv.Itoa(written-1)); reply.Text != "10000" {
		t.Errorf("the last write reads as %v", reply)
	}

	rig.Check(t, undo())
	proc.Eventually(t, "writes resume", func() error {
		_, err := s.Call("SET", "key", "1")
		return err
	})
	s.AwaitInfo(t, "disk_state", "sound")
	want := digest(t, s)
	s.Must(t, "DEBUG", "LOADAOF")
	wantDigest(t, s, want)
}

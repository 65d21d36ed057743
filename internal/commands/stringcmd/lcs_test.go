package stringcmd

import (
	"strconv"
	"strings"
	"testing"

	"shoal/internal/engine/enginetest"
)

func TestOnlyALongLCSLeavesTheLoop(t *testing.T) {
	for length, leaves := range map[int]bool{0: false, 256: false, 257: true} {
		e := enginetest.NewEngine(t, Commands()...)
		c, text := enginetest.NewClient(e), strings.Repeat("x", length)
		c.Do("MSET", "a", text, "b", text)
		reply, task := c.Start("LCS", "a", "b", "LEN")
		if (task != nil) != leaves {
			t.Fatalf("with %d bytes, the task is %v", length, task)
		} else if leaves && task.Run() {
			reply += string(task.Reply.Buf)
		}
		if reply != ":"+strconv.Itoa(length)+"\r\n" {
			t.Errorf("with %d bytes, the reply is %q", length, reply)
		}
		if commands, hits := e.Stats.Commands.Load(), e.Stats.Hits.Load(); commands != 2 || hits != 2 {
			t.Errorf("with %d bytes, %d commands and %d hits are counted", length, commands, hits)
		}

		c.Do("MULTI")
		c.Do("LCS", "a", "b", "LEN")
		if got := c.Do("EXEC"); got != "*1\r\n"+reply {
			t.Errorf("with %d bytes, a transaction replies %q", length, got)
		}
	}
}

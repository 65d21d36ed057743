// Package standby_test runs "shoal cluster follow" and "promote" between real clusters.
package standby_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/tool"
)

const (
	caughtUp = "has every change up to"
	stopped  = "still a standby"
)

var settings = []string{"--enable-debug-command", "yes"}

func cluster(t *testing.T, masters, replicas int, args ...string) *rig.Cluster {
	t.Helper()
	return rig.Run(t, rig.Options{Masters: masters, Replicas: replicas, Args: slices.Concat(settings, args)})
}

func address(c *rig.Cluster) string { return c.Nodes[0].Addr() }

func follow(t *testing.T, source, standby *rig.Cluster, flags ...string) *tool.Run {
	t.Helper()
	return tool.Start(t, append([]string{"follow", address(source), address(standby)}, flags...)...)
}

func proxyOf(t *testing.T, c *rig.Cluster) *proc.Server {
	t.Helper()
	return proc.Run(t, proc.Options{Seeds: c.Addrs()})
}

func masters(t *testing.T, c *rig.Cluster) (all []*proc.Server) {
	t.Helper()
	for _, n := range c.Nodes {
		if n.Running() && n.Must(t, "ROLE").Elems[0].Text == "master" {
			all = append(all, n.Server)
		}
	}
	return all
}

// awaitSame waits until the standby has the source's keys, with the same values and expiry times.
func awaitSame(t *testing.T, source, standby *rig.Cluster) {
	t.Helper()
	proc.Eventually(t, "the standby is like its source", func() error {
		want, err := contents.Read(masters(t, source)...)
		got, failed := contents.Read(masters(t, standby)...)
		return cmp.Or(err, failed, contents.Compare(want, got))
	})
}

// play runs commands, one a line, on one connection.
func play(t *testing.T, s *proc.Server, lines string) {
	t.Helper()
	conn := s.Connect(t)
	for line := range strings.Lines(lines) {
		if _, err := conn.Call(strings.Fields(line)...); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
}

// awaitReply waits until a command's reply, or its error, holds a text.
func awaitReply(t *testing.T, s *proc.Server, want string, args ...string) {
	t.Helper()
	proc.Eventually(t, fmt.Sprintf("%v gives %q", args, want), func() error {
		reply, err := s.Do(args...)
		if err == nil && !strings.Contains(reply.String(), want) {
			return fmt.Errorf("it gives %s", reply)
		}
		return err
	})
}

func library(name string) string {
	return fmt.Sprintf("#!lua name=%[1]s\nredis.register_function{function_name='%[1]s', callback=function() return 7 end, flags={'no-writes'}}", name)
}

// everyType has, in place of each @, a prefix. Its keys lie in many slots.
const everyType = `INCR @count
SET @text v EX 5000
APPEND @text x
MSET @a 1 @b 2
RENAME @a @renamed
COPY @text @copy REPLACE
INCRBYFLOAT @float 0.1
RPUSH @list 3 1 2
LMOVE @list @moved LEFT RIGHT
SORT @list STORE @sorted
HSET @hash a 1 b 2 c 3
HEXPIRE @hash 8000 FIELDS 2 a b
HINCRBY @hash a 1
RENAME @hash @hash2
SADD @set a b c d
SMOVE @set @other a
SPOP @set
SUNIONSTORE @union @set @other
ZADD @zset 1.5 m 2 n
ZUNIONSTORE @zunion 2 @zset @set
GEOADD @geo 13.4 52.5 berlin
XADD @stream * f 1
XADD @stream MAXLEN ~ 5 * f 2
XGROUP CREATE @stream g 0
XREADGROUP GROUP g c COUNT 1 STREAMS @stream >
PFADD @hll a b c
PFCOUNT @hll
SETBIT @bits 100 1
BITOP XOR @xor @bits @text
BF.ADD @bloom a
CF.ADD @cuckoo a
MOVE @b 3
SELECT 5
MULTI
INCRBY @count 5
RPUSH @list x
EXEC
`

func writeEveryType(t *testing.T, s *proc.Server, prefix string) {
	t.Helper()
	play(t, s, strings.ReplaceAll(everyType, "@", prefix))
}

package replcmd

import (
	"math"
	"strings"
	"time"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/replication"
)

func (f family) replicaOfSpec(name string) *engine.Spec {
	return &engine.Spec{
		Name: name, Arity: 3, Group: engine.Server,
		Flags:   engine.Admin | engine.NoScript | engine.Stale | engine.NoAsyncLoading | engine.OffLoop,
		Summary: "Makes a standalone server a replica of another, or a master again.",
		Run:     f.replicaOf, Batch: unlocked(f.replicaOf),
	}
}

func (f family) replicaOf(c *engine.Call) error {
	switch {
	case c.Settings.ClusterEnabled:
		return engine.Error("ERR REPLICAOF not allowed in cluster mode.")
	case f.replicator.FailingOver():
		return engine.Error("ERR REPLICAOF not allowed while failing over.")
	case c.Is(1, "NO") && c.Is(2, "ONE"):
		f.replicator.ReplicaOf(config.Endpoint{})
		return c.OK()
	}
	port, err := c.Int(2)
	if err != nil || port < 0 || port > math.MaxUint16 {
		return engine.Error("ERR Invalid master port")
	}
	// The host is written to the settings file, as one word.
	host := string(c.Args[1])
	if host == "" || len(host) > 255 || strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return engine.Error("ERR Invalid master host")
	}
	if f.replicator.ReplicaOf(config.Endpoint{Host: host, Port: int(port)}) {
		c.Reply.OK()
	} else {
		c.Reply.Status("OK Already connected to specified master")
	}
	return nil
}

func (f family) failoverSpec() *engine.Spec {
	return &engine.Spec{
		Name: "FAILOVER", Arity: -1, Group: engine.Server,
		Flags:   engine.Admin | engine.NoScript | engine.Stale | engine.OffLoop,
		Summary: "Swaps the roles of a standalone master and one of its replicas, losing no write.",
		Run:     f.failover, Batch: unlocked(f.failover),
	}
}

func (f family) failover(c *engine.Call) (err error) {
	if c.Settings.ClusterEnabled {
		return engine.Error("ERR FAILOVER not allowed in cluster mode.")
	}
	var plan replication.Failover
	if len(c.Args) == 2 && c.Is(1, "ABORT") {
		err = f.replicator.AbortFailover()
	} else if plan, err = parseFailover(c); err == nil {
		err = f.replicator.StartFailover(plan)
	}
	if err != nil {
		return asReply(err)
	}
	return c.OK()
}

func parseFailover(c *engine.Call) (plan replication.Failover, err error) {
	for i := 1; i < len(c.Args); i++ {
		switch left := len(c.Args) - i - 1; {
		case c.Is(i, "TIMEOUT") && left >= 1 && plan.Timeout == 0:
			i++
			millis, err := c.Int(i)
			if err != nil {
				return plan, err
			}
			if millis <= 0 {
				return plan, engine.Error("ERR FAILOVER timeout must be greater than 0")
			}
			plan.Timeout = duration(millis)
		case c.Is(i, "TO") && left >= 2 && plan.To == config.Endpoint{}:
			i += 2
			port, err := c.Int(i)
			if err != nil {
				return plan, err
			}
			plan.To = config.Endpoint{Host: string(c.Args[i-1]), Port: int(port)}
		case c.Is(i, "FORCE") && !plan.Force:
			plan.Force = true
		default:
			return plan, engine.ErrSyntax
		}
	}
	return plan, nil
}

// duration caps a time at the longest there is, some 290 years.
func duration(millis int64) time.Duration {
	return time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

func (f family) roleSpec() *engine.Spec {
	return &engine.Spec{
		Name: "ROLE", Arity: 1, Group: engine.Server,
		Flags:      engine.NoScript | engine.Loading | engine.Stale | engine.Fast,
		Categories: engine.AdminCategory | engine.DangerousCategory,
		Summary:    "Returns whether the server is a master or a replica, and its links.",
		Run: func(c *engine.Call) error {
			status := f.replicator.Status()
			if status.Master != nil {
				writeReplicaRole(c, status)
			} else {
				writeMasterRole(c, status)
			}
			return nil
		},
	}
}

func writeReplicaRole(c *engine.Call, status replication.Status) {
	c.Reply.Array(5)
	c.Reply.BulkString("slave")
	c.Reply.BulkString(status.Master.Host)
	c.Reply.Count(status.Master.Port)
	c.Reply.BulkString(status.Master.State.String())
	if status.Master.State == replication.Connected {
		c.Reply.Int(status.Applied)
	} else {
		c.Reply.Int(-1)
	}
}

func writeMasterRole(c *engine.Call, status replication.Status) {
	c.Reply.Array(3)
	c.Reply.BulkString("master")
	c.Reply.Int(status.History.Current.Offset)
	start, online := c.Reply.Mark(), 0
	for _, replica := range status.Replicas {
		if replica.Online {
			online++
			c.Reply.Array(3)
			c.Reply.BulkString(replica.IP)
			c.Reply.BulkInt(int64(replica.Port))
			c.Reply.BulkInt(replica.Offset)
		}
	}
	c.Reply.ArrayAt(start, online)
}

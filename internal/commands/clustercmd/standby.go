package clustercmd

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/observe/followers"
	"shoal/internal/topology"
)

const forStandby = "Only Shoal has it. It is a step of [`shoal cluster follow` and `promote`](standby.md#how-it-works)."

func (f *family) standbySpecs() []*engine.Spec {
	const flags = engine.Admin | engine.NoScript | engine.NoMulti
	return []*engine.Spec{{
		Name: "REPLAY", Arity: -4, Flags: flags | engine.Write | engine.Replays, Run: replay,
		Summary:    "Runs commands from another server's log as one transaction across shards, `ALWAYS` or `IFEQ key value`.",
		Difference: "Only Shoal has it. It is how [`follow`](standby.md#how-it-works), `import` and `restore --until` write.",
	}, {
		Name: "STANDBY-TERM", Arity: 3, Flags: flags | engine.Loading | engine.Stale, Run: standbyTerm, Difference: forStandby,
		Summary: "Lets this connection write to a standby, and see its keys that are past their time, for as long as a term lasts.",
	}, {
		Name: "FOLLOWER", Arity: -4, Flags: flags | engine.Loading | engine.Stale, Run: f.follower,
		Summary:    "Tells this node the Unix millisecond that a follower of a kind and a name has reached, or to `FORGET` a name.",
		Difference: "Only Shoal has it. It is how the tools [report their lag](standby.md#watching-the-lag).",
	}}
}

func standbyEdits() []editSpec {
	return []editSpec{{engine.Spec{
		Name: "SET-STANDBY", Arity: 3, Flags: engine.NoScript, Difference: forStandby,
		Summary: "Replaces the cluster's record of following another with that of the next term, in JSON.",
	}, setStandby}}
}

func setStandby(r request) (step, error) {
	var change topology.SetStandby
	if err := json.Unmarshal(r.args[0], &change.Standby); err != nil {
		return step{}, fmt.Errorf("the record of the standby is malformed: %w", err)
	}
	return step{change: change}, nil
}

// replay takes the records in pieces of any size, since an argument must fit proto-max-bulk-len.
func replay(c *engine.Call) error {
	var condition *engine.Condition
	pieces := c.Args[3:]
	switch {
	case c.Is(2, "IFEQ") && len(pieces) > 2:
		condition, pieces = &engine.Condition{Key: pieces[0], Value: pieces[1]}, pieces[2:]
	case !c.Is(2, "ALWAYS"):
		return engine.ErrSyntax
	}
	if len(pieces) == 1 {
		return c.ReplayAcross(pieces[0], condition)
	}
	return c.ReplayAcross(slices.Concat(pieces...), condition)
}

func standbyTerm(c *engine.Call) error {
	term, err := c.Int(2)
	if err != nil || term < 1 {
		return engine.ErrNotInteger
	}
	c.Client.Replays, c.Client.Term = true, uint64(term)
	return c.OK()
}

func (f *family) follower(c *engine.Call) error {
	if len(c.Args) == 4 && c.Is(2, "FORGET") {
		f.Followers.Forget(string(c.Args[3]))
		return c.OK()
	} else if len(c.Args) != 5 {
		return engine.ErrSyntax
	}
	millis, err := c.Int(4)
	if err != nil || millis < 0 {
		return engine.ErrNotInteger
	}
	var reached time.Time
	if millis > 0 {
		reached = time.UnixMilli(millis)
	}
	return c.OKUnless(f.Followers.Report(time.Now(), followers.Kind(c.Args[2]), string(c.Args[3]), reached))
}

// FollowerInfo returns the lines of INFO on those that follow the cluster, and on the one that it follows.
func FollowerInfo(member *cluster.Cluster, table *followers.Table) engine.InfoSection {
	return engine.InfoSection{Name: "Cluster", Write: func(info *engine.Info) {
		now, standby := time.Now(), member.Topology().Standby
		if standby.Active() {
			info.Text("shoal_standby", string(standby.State))
			info.Text("shoal_standby_feed", describeFollower(table.Source(now, standby.SourceAddress, time.UnixMilli(standby.Since))))
		}
		for i, follower := range table.List(now) {
			info.Text("shoal_follower"+strconv.Itoa(i), describeFollower(follower))
		}
	}}
}

func describeFollower(f followers.Follower) string {
	state := "following"
	if f.Copying {
		state = "copying"
	}
	return fmt.Sprintf("kind=%s,name=%s,state=%s,lag_ms=%d,silent_ms=%d", f.Kind, f.Name, state, f.Lag.Milliseconds(), f.Silence.Milliseconds())
}

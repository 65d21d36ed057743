package clustercmd

import (
	"slices"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/crossshard"
	"shoal/internal/engine/twophase"
)

// mostKeysListed bounds the keys that IN-DOUBT gives for each attempt.
const mostKeysListed = 100

func (f *family) attemptSpecs() []*engine.Spec {
	const (
		flags       = engine.Admin | engine.Stale | engine.NoScript | engine.NoMulti | engine.OffLoop
		forSettling = "Only Shoal has it. It is a step of [`shoal cluster settle`](across-shards.md#transactions-in-doubt)."
		forBackup   = "Only Shoal has it. It is a step of [`shoal cluster backup`](backup.md#transactions-across-shards)."
	)
	return []*engine.Spec{{
		Name: "IN-DOUBT", Arity: 2, Flags: flags, Tips: varying, Run: f.inDoubt, Difference: forSettling,
		Summary: "Lists the transactions across shards whose outcome this master waits for, oldest first.",
	}, {
		Name: "SETTLE", Arity: 4, Flags: flags, Run: f.settle, Difference: forSettling,
		Summary: "Ends this master's part in such a transaction, with `COMMIT` or `ABORT`, whatever its home has decided.",
	}, {
		Name: "HOLD-ATTEMPTS", Arity: 2, Flags: flags, Tips: varying, Run: f.holdAttempts, Difference: forBackup,
		Summary: "Holds new transactions across shards back for up to 2 seconds, and returns a token once the open ones have ended.",
	}, {
		Name: "RELEASE-ATTEMPTS", Arity: 3, Flags: flags, Tips: varying, Run: f.releaseAttempts, Difference: forBackup,
		Summary: "Ends the hold of a token, and returns 1 if no transaction across shards has begun since.",
	}}
}

func (f *family) inDoubt(c *engine.Call) error {
	attempts, t := f.Across().InDoubt(), f.cluster.Topology()
	slices.SortStableFunc(attempts, func(a, b *twophase.InDoubt) int { return a.Since.Compare(b.Since) })
	c.Reply.Array(len(attempts))
	for _, attempt := range attempts {
		entry := beginFields(c.Reply)
		entry.text("id", attempt.ID.String())
		entry.text("home-shard", string(attempt.ID.Home))
		if home := t.Shard(attempt.ID.Home); home != nil {
			entry.text("home-master", string(home.Master))
		}
		entry.number("age-ms", time.Since(attempt.Since).Milliseconds())
		entry.field("all-keys").Flag(attempt.All)
		entry.number("key-count", int64(len(attempt.Keys)))
		keys := attempt.Keys[:min(len(attempt.Keys), mostKeysListed)]
		entry.field("keys").Array(len(keys))
		for _, key := range keys {
			c.Reply.Array(2)
			c.Reply.Int(int64(key.DB))
			c.Reply.BulkString(key.Name)
		}
		entry.end()
	}
	return nil
}

func (f *family) settle(c *engine.Call) error {
	across, id, commit := f.Across(), string(c.Args[2]), engine.Is(c.Args[3], "COMMIT")
	if !commit && !engine.Is(c.Args[3], "ABORT") {
		return engine.ErrSyntax
	}
	if !across.Settle(id, commit) {
		if slices.ContainsFunc(across.InDoubt(), func(attempt *twophase.InDoubt) bool { return attempt.ID.String() == id }) {
			return engine.Error("TRYAGAIN This master takes no writes just now")
		}
		return engine.Error("ERR No transaction with that id is in doubt here; CLUSTER IN-DOUBT on a master lists them")
	}
	f.Logger.Warn("An operator has settled a transaction across shards, which may leave it in part", "id", id, "committed", commit)
	if across.AwaitGate(c.Context()) != nil {
		return engine.Error("TRYAGAIN The outcome may not have reached this master's replicas")
	}
	return c.OK()
}

func (f *family) holdAttempts(c *engine.Call) error {
	token, err := f.Across().HoldForCut(c.Context())
	if err != nil {
		return engine.Error("TRYAGAIN Nothing is held, since " + err.Error())
	}
	c.Reply.Int(int64(token))
	return nil
}

func (f *family) releaseAttempts(c *engine.Call) error {
	token, err := c.Int(2)
	if err == nil {
		c.Reply.Flag(f.Across().ReleaseCut(uint64(token)))
	}
	return err
}

// AttemptInfo returns the lines of INFO on transactions across shards.
func AttemptInfo(across func() *crossshard.Service) engine.InfoSection {
	return engine.InfoSection{Name: "Cluster", Write: func(info *engine.Info) {
		stats := across().Stats()
		info.Int("shoal_cross_shard_attempts", stats.Commits+stats.Aborts)
		info.Int("shoal_cross_shard_commits", stats.Commits)
		info.Int("shoal_cross_shard_aborts", stats.Aborts)
		info.Int("shoal_cross_shard_retries", stats.Retries)
		info.Int("shoal_cross_shard_in_doubt", stats.InDoubt)
		info.Int("shoal_cross_shard_max_in_doubt_ms", stats.OldestInDoubt.Milliseconds())
		info.Int("shoal_cross_shard_kept_outcomes", stats.KeptOutcomes)
	}}
}

package metrics

import "shoal/internal/engine/crossshard"

func (s Scrape) crossShard(stats crossshard.Stats) {
	const help = "Attempts at requests across shards that have ended, with this node as their home."
	s.Counter("cross_shard_attempts_total", help, stats.Commits, Label{"outcome", "committed"})
	s.Counter("cross_shard_attempts_total", help, stats.Aborts, Label{"outcome", "aborted"})
	s.Counter("cross_shard_retries_total", "Those of the aborted whose request was run again.", stats.Retries)
	s.Gauge("cross_shard_in_doubt", "Attempts whose outcome this master waits for.", stats.InDoubt)
	s.Real("cross_shard_max_in_doubt_seconds", "How long the oldest of them has waited.", stats.OldestInDoubt.Seconds())
	s.Gauge("cross_shard_kept_outcomes", "Commits that this master keeps until every other shard has applied them.", stats.KeptOutcomes)
}

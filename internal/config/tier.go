package config

import (
	"errors"
	"math"
)

// Tier holds the settings of values on disk.
type Tier struct {
	// TierMaxSize is 0 if no value is to go there.
	TierMaxSize      int64
	TierDir          string
	TierSpillPercent int
	TierMinValueSize int64
}

// leastTierSize leaves room for compaction beside the smallest segments.
const leastTierSize = 32 << 20

func tierSettings() []setting {
	size := memory(func(s *Settings) *int64 { return &s.TierMaxSize }, 0, math.MaxInt64)
	parse := size.parse
	size.parse = func(s *Settings, text string) error {
		err := parse(s, text)
		if err == nil && s.TierMaxSize != 0 && s.TierMaxSize < leastTierSize {
			return errors.New("argument must be 0, or at least 32mb")
		}
		return err
	}
	return []setting{
		{
			name: "tier-max-size", effect: works, initial: "0", value: size,
			doc: "The most disk space for [values that do not fit in memory](memory.md#values-on-disk), from 32mb. Three quarters of it hold values. 0 means that none goes to disk.",
		},
		{
			name: "tier-dir", effect: works, change: protected, initial: "tier",
			value: text(func(s *Settings) *string { return &s.TierDir }, "path"),
			doc:   "The directory for those values, which no other node may use. A relative path is under `dir`.",
		},
		{
			name: "tier-spill-percent", effect: works, initial: "95",
			value: integer(func(s *Settings) *int { return &s.TierSpillPercent }, 0, 99),
			doc:   "The share of `maxmemory` from which values go to disk. The rest takes bursts of writes. With 0, every value goes at once and none comes back.",
		},
		{
			name: "tier-min-value-size", effect: works, initial: "64",
			value: memory(func(s *Settings) *int64 { return &s.TierMinValueSize }, 0, math.MaxInt64),
			doc:   "The size below which a value stays in memory.",
		},
	}
}

package config

import (
	"math"
	"strings"
)

// Memory holds the memory limit, and what happens at it.
type Memory struct {
	// MaxMemory is 0 for no limit.
	MaxMemory int64
	// MaxMemoryProcess is 0 if the system is to be asked.
	MaxMemoryProcess int64
	MaxMemoryPolicy  Policy
	MaxMemorySamples int
	LFULogFactor     int
	// LFUDecayMinutes is 0 if counts never decay.
	LFUDecayMinutes int
}

// Policy says which keys are evicted.
type Policy string

// NoEviction refuses writes instead.
const NoEviction Policy = "noeviction"

// Volatile reports whether only keys that expire are evicted.
func (p Policy) Volatile() bool { return strings.HasPrefix(string(p), "volatile-") }

// LRU reports whether the keys that have been idle longest go first.
func (p Policy) LRU() bool { return strings.HasSuffix(string(p), "-lru") }

// LFU reports whether the keys that are used least often go first.
func (p Policy) LFU() bool { return strings.HasSuffix(string(p), "-lfu") }

// TTL reports whether the keys that expire soonest go first.
func (p Policy) TTL() bool { return strings.HasSuffix(string(p), "-ttl") }

func memorySettings() []setting {
	return []setting{
		{
			name: "maxmemory", effect: works, initial: "0",
			value: memory(func(s *Settings) *int64 { return &s.MaxMemory }, 0, math.MaxInt64),
			doc:   "The most [memory](memory.md) that keys and values may take. 0 means that writes are refused at three quarters of the process's limit.",
		},
		{
			name: "maxmemory-process", effect: works, initial: "0",
			value: memory(func(s *Settings) *int64 { return &s.MaxMemoryProcess }, 0, math.MaxInt64),
			doc:   "The most memory that the process may take, from which all budgets are derived. 0 means that of the cgroup, or else the host's memory.",
		},
		{
			name: "maxmemory-policy", effect: works, initial: string(NoEviction),
			value: oneOf(func(s *Settings) *Policy { return &s.MaxMemoryPolicy },
				"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "allkeys-lru", "allkeys-lfu", "allkeys-random", NoEviction),
			doc: "Which keys a master evicts at `maxmemory`.",
		},
		{
			name: "maxmemory-samples", effect: works, initial: "5",
			value: integer(func(s *Settings) *int { return &s.MaxMemorySamples }, 1, 64),
			doc:   "How many keys are looked at for each that is evicted. More choose better and take longer.",
		},
		{
			name: "lfu-log-factor", effect: works, initial: "10",
			value: integer(func(s *Settings) *int { return &s.LFULogFactor }, 0, math.MaxInt32),
			doc:   "How slowly a key's count grows under an LFU policy. At 10, about 300,000 accesses take it to its top of 255.",
		},
		{
			name: "lfu-decay-time", effect: works, initial: "1",
			value: integer(func(s *Settings) *int { return &s.LFUDecayMinutes }, 0, math.MaxInt32),
			doc:   "The minutes without an access that take 1 off that count. 0 means never.",
		},
	}
}

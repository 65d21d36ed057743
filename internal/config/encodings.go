package config

import (
	"math"
	"strconv"
)

// Encodings holds the sizes up to which collections stay packed.
type Encodings struct {
	HashMaxListpackEntries int
	HashMaxListpackValue   int
	ListMaxListpackSize    int
	ListCompressDepth      int
	SetMaxIntsetEntries    int
	SetMaxListpackEntries  int
	SetMaxListpackValue    int
	ZSetMaxListpackEntries int
	ZSetMaxListpackValue   int
	StreamNodeMaxBytes     int
	StreamNodeMaxEntries   int
	StreamIDMPDuration     int64 // seconds
	StreamIDMPMaxSize      int64
	HLLSparseMaxBytes      int
}

// The default of both stream-idmp-duration and stream-idmp-maxsize, and their limits.
const (
	UsualIDMP       = 100
	MaxIDMPDuration = 86_400
	MaxIDMPSize     = 10_000
)

func encodingSettings() []setting {
	return []setting{
		{
			name: "hash-max-listpack-entries", aliases: []string{"hash-max-ziplist-entries"}, effect: works, initial: "512",
			value: integer(func(s *Settings) *int { return &s.HashMaxListpackEntries }, 0, math.MaxInt64),
			doc:   "The most fields of a packed hash.",
		},
		{
			name: "hash-max-listpack-value", aliases: []string{"hash-max-ziplist-value"}, effect: works, initial: "64",
			value: memory(func(s *Settings) *int { return &s.HashMaxListpackValue }, 0, math.MaxInt64),
			doc:   "The longest field or value of a packed hash.",
		},
		{
			name: "list-max-listpack-size", aliases: []string{"list-max-ziplist-size"}, effect: works, initial: "-2",
			value: integer(func(s *Settings) *int { return &s.ListMaxListpackSize }, math.MinInt32, math.MaxInt32),
			doc:   "The most elements of a packed list; -1 to -5 mean 4 to 64 KB instead.",
		},
		{
			name: "list-compress-depth", effect: ignored, initial: "0",
			value: integer(func(s *Settings) *int { return &s.ListCompressDepth }, 0, math.MaxInt32),
			doc:   "How many nodes at each end of a list stay uncompressed. 0 means all.",
		},
		{
			name: "set-max-intset-entries", effect: works, initial: "512",
			value: integer(func(s *Settings) *int { return &s.SetMaxIntsetEntries }, 0, math.MaxInt64),
			doc:   "The most members of a packed set of integers.",
		},
		{
			name: "set-max-listpack-entries", effect: works, initial: "128",
			value: integer(func(s *Settings) *int { return &s.SetMaxListpackEntries }, 0, math.MaxInt64),
			doc:   "The most members of any other packed set.",
		},
		{
			name: "set-max-listpack-value", effect: works, initial: "64",
			value: integer(func(s *Settings) *int { return &s.SetMaxListpackValue }, 0, math.MaxInt64),
			doc:   "The longest member of a packed set.",
		},
		{
			name: "zset-max-listpack-entries", aliases: []string{"zset-max-ziplist-entries"}, effect: works, initial: "128",
			value: integer(func(s *Settings) *int { return &s.ZSetMaxListpackEntries }, 0, math.MaxInt64),
			doc:   "The most members of a packed sorted set.",
		},
		{
			name: "zset-max-listpack-value", aliases: []string{"zset-max-ziplist-value"}, effect: works, initial: "64",
			value: memory(func(s *Settings) *int { return &s.ZSetMaxListpackValue }, 0, math.MaxInt64),
			doc:   "The longest member of a packed sorted set.",
		},
		{
			name: "stream-node-max-bytes", effect: works, initial: "4096",
			value: memory(func(s *Settings) *int { return &s.StreamNodeMaxBytes }, 0, math.MaxInt64),
			doc:   "The most bytes in one node of a stream. 0 means no limit.",
		},
		{
			name: "stream-node-max-entries", effect: works, initial: "100",
			value: integer(func(s *Settings) *int { return &s.StreamNodeMaxEntries }, 0, math.MaxInt64),
			doc:   "The most entries in one node of a stream. 0 means no limit.",
		},
		{
			name: "stream-idmp-duration", effect: works, initial: strconv.Itoa(UsualIDMP),
			value: integer(func(s *Settings) *int64 { return &s.StreamIDMPDuration }, 1, MaxIDMPDuration),
			doc:   "For how many seconds a stream remembers an ID of `XADD IDMP`. A stream takes it at its first such `XADD`.",
		},
		{
			name: "stream-idmp-maxsize", effect: works, initial: strconv.Itoa(UsualIDMP),
			value: integer(func(s *Settings) *int64 { return &s.StreamIDMPMaxSize }, 1, MaxIDMPSize),
			doc:   "How many such IDs a stream remembers of each producer.",
		},
		{
			name: "hll-sparse-max-bytes", effect: works, initial: "3000",
			value: memory(func(s *Settings) *int { return &s.HLLSparseMaxBytes }, 0, math.MaxInt64),
			doc:   "The size past which a HyperLogLog becomes dense.",
		},
	}
}

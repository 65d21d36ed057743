package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Persistence holds the settings of snapshots and the append-only file.
type Persistence struct {
	Save                     []SaveRule
	DBFilename               string
	RDBCompression           bool
	RDBFormat                RDBFormat
	RDBChecksum              bool
	StopWritesOnBgsaveError  bool
	AppendOnly               bool
	AppendFsync              FsyncPolicy
	AppendFilename           string
	AppendDirname            string
	AutoAOFRewritePercentage int
	AutoAOFRewriteMinSize    int64
	AOFLoadTruncated         bool
}

// FsyncPolicy says when the append-only file is forced to disk.
type FsyncPolicy string

// The policies, from the safest.
const (
	FsyncAlways   FsyncPolicy = "always"
	FsyncEverySec FsyncPolicy = "everysec"
	FsyncNo       FsyncPolicy = "no"
)

// SaveRule asks for a snapshot once the last is older than After and at least
// Changes writes have been made since.
type SaveRule struct {
	After   time.Duration
	Changes int64
}

func persistenceSettings() []setting {
	return []setting{
		{
			name: "save", effect: works, initial: "3600 1 300 100 60 10000",
			value: saveRules(func(s *Settings) *[]SaveRule { return &s.Save }),
			doc:   "Takes a snapshot after so many seconds with so many changes. Empty means never.",
		},
		{
			name: "dbfilename", effect: works, change: protected, initial: "dump.rdb",
			value: fileName(func(s *Settings) *string { return &s.DBFilename }),
			doc:   "The snapshot's file.",
		},
		{
			name: "rdbcompression", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.RDBCompression }),
			doc:   "Compresses strings in snapshots.",
		},
		{
			name: "rdb-format", effect: works, initial: "redis",
			value: oneOf(func(s *Settings) *RDBFormat { return &s.RDBFormat }, RedisRDB, ValkeyRDB),
			doc:   "Whose form snapshots and `DUMP` take once the data needs more than RDB version 11, as hash fields that expire do.",
		},
		{
			name: "rdbchecksum", effect: ignored, change: atStart, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.RDBChecksum }),
			doc:   "Ends snapshots with a checksum.",
		},
		{
			name: "stop-writes-on-bgsave-error", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.StopWritesOnBgsaveError }),
			doc:   "Refuses writes while the last snapshot has failed.",
		},
		{
			name: "appendonly", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.AppendOnly }),
			doc:   "Writes every change to the append-only file before its reply.",
		},
		{
			name: "appendfsync", effect: works, initial: "everysec",
			value: oneOf(func(s *Settings) *FsyncPolicy { return &s.AppendFsync }, FsyncEverySec, FsyncAlways, FsyncNo),
			doc:   "When the append-only file is forced to disk.",
		},
		{
			name: "appendfilename", effect: works, change: atStart, initial: "appendonly.aof",
			value: fileName(func(s *Settings) *string { return &s.AppendFilename }),
			doc:   "The start of the names of the append-only files.",
		},
		{
			name: "appenddirname", effect: works, change: atStart, initial: "appendonlydir",
			value: fileName(func(s *Settings) *string { return &s.AppendDirname }),
			doc:   "The directory of the append-only files.",
		},
		{
			name: "auto-aof-rewrite-percentage", effect: works, initial: "100",
			value: integer(func(s *Settings) *int { return &s.AutoAOFRewritePercentage }, 0, math.MaxInt32),
			doc:   "Rewrites the append-only file once it has grown by this much. 0 means never.",
		},
		{
			name: "auto-aof-rewrite-min-size", effect: works, initial: "64mb",
			value: memory(func(s *Settings) *int64 { return &s.AutoAOFRewriteMinSize }, 0, math.MaxInt64),
			doc:   "The size below which the file is not rewritten.",
		},
		{
			name: "aof-load-truncated", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.AOFLoadTruncated }),
			doc:   "Starts from an append-only file whose last record is torn.",
		},
	}
}

func saveRules(field func(*Settings) *[]SaveRule) value {
	v := typed(field, "seconds changes ...", parseSaveRules, func(rules []SaveRule) string {
		words := make([]string, len(rules))
		for i, rule := range rules {
			words[i] = fmt.Sprintf("%d %d", rule.After/time.Second, rule.Changes)
		}
		return strings.Join(words, " ")
	}).asList()
	v.addsUp = true
	return v
}

var errSaveRules = errors.New("Invalid save parameters")

func parseSaveRules(text string) ([]SaveRule, error) {
	words := strings.Fields(text)
	if len(words)%2 != 0 {
		return nil, errSaveRules
	}
	var rules []SaveRule
	for ; len(words) > 0; words = words[2:] {
		after, afterErr := strconv.ParseInt(words[0], 10, 32)
		changes, changesErr := strconv.ParseInt(words[1], 10, 64)
		if afterErr != nil || changesErr != nil || after < 1 || changes < 0 {
			return nil, errSaveRules
		}
		rules = append(rules, SaveRule{time.Duration(after) * time.Second, changes})
	}
	return rules, nil
}

// RDBFormat is one of the two lines in which RDB has gone on from version 11.
type RDBFormat string

// The lines.
const (
	RedisRDB  RDBFormat = "redis"
	ValkeyRDB RDBFormat = "valkey"
)

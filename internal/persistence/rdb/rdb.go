// Package rdb turns the keyspace into Redis's RDB format and back: snapshots,
// DUMP payloads, and the digest by which two servers compare their data. It
// writes version 11 while the data fits that, and reads what Redis up to 8.8 and Valkey 9 write. The
// encodings of each type are in its own package, under internal/data.
package rdb

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"

	"shoal/internal/config"
	"shoal/internal/data"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
)

// format is a version of RDB.
type format = datatype.Format

const (
	firstWithChecksum format = 5
	newestRedis       format = 14
	valkey9                  = datatype.Valkey9

	magicSize = len("REDIS0011")
)

func known(f format) bool { return f >= 1 && f <= newestRedis || f == valkey9 }

// formatFor returns the oldest format that holds the extended values of a type, in Redis's line or in Valkey's.
func formatFor(t value.Type, line config.RDBFormat) format {
	if line == config.ValkeyRDB {
		return valkey9
	}
	return data.Of(t).Extension.Format
}

func magicOf(f format) string {
	if f == valkey9 {
		return fmt.Sprintf("VALKEY%03d", f)
	}
	return fmt.Sprintf("REDIS%04d", f)
}

func parseMagic(header string) (format, error) {
	digits, ok := strings.CutPrefix(header, "REDIS")
	if !ok {
		digits, ok = strings.CutPrefix(header, "VALKEY")
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case !ok || err != nil:
		return 0, fmt.Errorf("not an RDB file: it starts with %q", header)
	case !known(format(n)):
		return 0, fmt.Errorf("RDB version %d is %w; it reads 1 to %d, and Valkey's %d", n, ErrUnsupported, newestRedis, valkey9)
	}
	return format(n), nil
}

// CheckHeader returns an error unless r starts an RDB file of a version that Load
// reads. It consumes nothing.
func CheckHeader(r *bufio.Reader) error {
	header, err := r.Peek(magicSize)
	if err == nil {
		_, err = parseMagic(string(header))
	}
	return err
}

type code = datatype.Code

const (
	opKeyMeta      code = 243 // in Valkey, a slot import
	opSlotInfo     code = 244
	opFunction     code = 245
	opOldFunction  code = 246
	opModuleAux    code = 247
	opIdle         code = 248
	opFrequency    code = 249
	opAux          code = 250
	opResizeDB     code = 251
	opExpireMillis code = 252
	opExpireSecs   code = 253
	opSelectDB     code = 254
	opEOF          code = 255
)

// Origin is the place in a replication history that a snapshot stands for. Its
// ID is empty if there is none. It converts to and from a replog.Mark.
type Origin struct {
	ID     string
	Offset int64
}

const (
	auxReplicationID     = "repl-id"
	auxReplicationOffset = "repl-offset"
	auxStreamDB          = "repl-stream-db"
	// auxAttempt is a record of a transaction across shards.
	auxAttempt = "shoal-attempt"
	// auxTime is that of the log's last time mark.
	auxTime = "shoal-time"
)

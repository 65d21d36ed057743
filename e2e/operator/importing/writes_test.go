package importing_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
)

// In each line, @ becomes a round's prefix and # its number.
const everyType = `INCR @count
SET @text v# EX 5000
APPEND @text x
SETEX @setex 6000 v
MSET @a # @b x#
RENAME @a @renamed
COPY @text @copy REPLACE
GETEX @copy PX 7000000
INCRBYFLOAT @float 0.5
RPUSH @list # 1 2
LMOVE @list @moved LEFT RIGHT
RPOPLPUSH @list @moved
SORT @moved STORE @sorted
HSET @hash f# #
HINCRBY @hash n 1
EXPIRE @hash 8000
SADD @set a# b# c#
SMOVE @set @other a#
SPOP @set
SUNIONSTORE @union @set @other
ZADD @zset # m#
ZUNIONSTORE @zunion 2 @zset @set
XADD @stream * f #
PFADD @hll e#
BITOP XOR @bits @text @b
DEL @b @setex`

const prefixes = 6

func write(t *testing.T, address string, clustered bool) (stop func()) {
	t.Helper()
	return writeScript(t, address, clustered, everyType)
}

// writeScript runs a script in rounds until the returned function is called, which
// waits for more rounds first. It returns once each prefix has keys.
func writeScript(t *testing.T, address string, clustered bool, script string) (stop func()) {
	t.Helper()
	client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{address}, IsClusterMode: clustered})
	ctx, cancel := context.WithCancel(t.Context())
	var (
		rounds  atomic.Int64
		writing sync.WaitGroup
	)
	writing.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			prefix, pipe := strconv.Itoa(n%prefixes), client.Pipeline()
			if clustered {
				prefix = "{" + prefix + "}"
			} else if n%2 == 0 {
				pipe = client.TxPipeline()
			}
			for line := range strings.Lines(strings.NewReplacer("@", prefix, "#", strconv.Itoa(n)).Replace(script)) {
				var args []any
				for word := range strings.FieldsSeq(line) {
					args = append(args, word)
				}
				pipe.Do(ctx, args...)
			}
			if _, err := pipe.Exec(context.WithoutCancel(ctx)); err == nil {
				rounds.Add(1)
			}
			time.Sleep(50 * time.Millisecond) // sets the rate of writes
		}
	})
	end := func() { cancel(); writing.Wait(); _ = client.Close() }
	t.Cleanup(end)
	more := func() {
		goal := rounds.Load() + 2*prefixes
		proc.Eventually(t, "rounds of writes", func() error {
			if rounds.Load() < goal {
				return context.DeadlineExceeded
			}
			return nil
		})
	}
	more()
	return func() { more(); end() }
}

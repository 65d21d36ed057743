package main

import (
	"context"
	"fmt"
	"os"

	"shoal/e2e/internal/proc"
)

const lockReleaseScript = `
if redis.call("GET", KEYS[1]) == ARGV[1] then
	return redis.call("DEL", KEYS[1])
end
return 0`

// rateLimiterScript is a token bucket. Its arguments are the tokens a second and the
// most that it holds.
const rateLimiterScript = `
local rate, capacity = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local bucket = redis.call("HMGET", KEYS[1], "tokens", "at")
local tokens, at = tonumber(bucket[1]) or capacity, tonumber(bucket[2]) or now
tokens = math.min(capacity, tokens + math.max(0, now - at) * rate / 1000)
local allowed = 0
if tokens >= 1 then
	tokens, allowed = tokens - 1, 1
end
redis.call("HSET", KEYS[1], "tokens", tokens, "at", now)
redis.call("PEXPIRE", KEYS[1], 60000)
return {allowed, math.floor(tokens)}`

// scriptRow is a load of EVALSHA.
type scriptRow struct {
	name, script string
	// args follow the script's hash.
	args string
	// prepare, if set, is run for each key first, and is not measured. Each key is
	// then used once.
	prepare string
}

var scriptRows = []scriptRow{
	{"Lock release", lockReleaseScript, "1 lock:__rand_int__ 6f1c9a52d07b4e38", "SET lock:__rand_int__ 6f1c9a52d07b4e38 PX 600000"},
	{"Rate limiter", rateLimiterScript, "1 rate:__rand_int__ 10 100", ""},
}

// rateLimiters is the number of keys in a row that uses each many times.
const rateLimiters = 10_000

// scriptsSuite measures the scripts that applications run most.
func scriptsSuite(ctx context.Context, r *rig) error {
	requests := r.flags.Int("requests", 100_000, "requests in a run without a pipeline; with one, twice as many")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes()
	if err != nil {
		return err
	}
	results := r.newTable()
	for _, row := range scriptRows {
		hash, err := loadScript(servers, row.script)
		if err != nil {
			return err
		}
		if err := r.measureSpeeds(ctx, results, servers, []speedRow{
			{row.name, atLeast(0.8), row.load(hash, *requests, 1)},
			{row.name + ", pipeline 16", atLeast(0.8), row.load(hash, 2**requests, 16)},
		}); err != nil {
			return err
		}
	}
	fmt.Printf("\nEVALSHA per second of server CPU time: %d connections, median of %d.\n\n", connections, r.rounds)
	return results.print(os.Stdout)
}

func (row scriptRow) load(hash string, requests, pipeline int) load {
	l := load{command: "EVALSHA " + hash + " " + row.args, keyspace: rateLimiters, requests: requests, pipeline: pipeline}
	if row.prepare != "" {
		l.keyspace, l.sequential = requests, true
		l.before = &load{command: row.prepare, keyspace: requests, sequential: true, requests: requests, pipeline: 16}
	}
	return l
}

func loadScript(servers []*proc.Server, script string) (hash string, err error) {
	for _, server := range servers {
		reply, err := server.Call("SCRIPT", "LOAD", script)
		if err != nil {
			return "", fmt.Errorf("%s: %w", server, err)
		}
		hash = reply.Text
	}
	return hash, nil
}

package main

import (
	"context"
	_ "embed" // for BullMQ's program
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"shoal/e2e/internal/nodejs"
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

// jobScript puts a job, whose JSON is the argument, through a queue.
const jobScript = `
local prefix = KEYS[1] .. ":"
local job = cjson.decode(ARGV[1])
local id = redis.call("INCR", prefix .. "id")
local key = prefix .. "job:" .. id
job.id, job.attempts = id, job.attempts + 1
redis.call("HSET", key, "name", job.name, "data", cjson.encode(job), "opts", cmsgpack.pack(job.opts))
redis.call("LPUSH", prefix .. "wait", id)
redis.call("RPOPLPUSH", prefix .. "wait", prefix .. "active")
redis.call("SET", key .. ":lock", "6f1c9a52d07b4e38", "PX", 30000)
local stored = redis.call("HMGET", key, "data", "opts")
local data, opts = cjson.decode(stored[1]), cmsgpack.unpack(stored[2])
local total = 0
for _, line in ipairs(data.lines) do
	total = total + line.count * line.price
end
if redis.call("GET", key .. ":lock") then
	redis.call("LREM", prefix .. "active", -1, id)
end
redis.call("ZADD", prefix .. "completed", opts.priority * 2^32 + id, id)
redis.call("ZREMRANGEBYRANK", prefix .. "completed", 0, -opts.keep - 1)
redis.call("HINCRBY", prefix .. "totals", data.customer.country, math.floor(total))
redis.call("DEL", key, key .. ":lock")
return {id, cjson.encode({total = total})}`

const jobDocument = `{"name":"send-invoice","attempts":0,"created":1700000000000,` +
	`"customer":{"id":48213,"email":"buyer@example.com","country":"NL"},` +
	`"lines":[{"sku":"A-1001","count":2,"price":19.95},{"sku":"B-2040","count":1,"price":240}],` +
	`"opts":{"priority":3,"keep":10,"backoff":"exponential","lifo":false},"paid":true}`

const stringsScript = `
local sum = 0
for i = 1, 200 do
	local name = string.format("%s:%d", ARGV[1], i)
	sum = sum + #string.sub(name, 3, -2) + math.floor(i / 3)
end
return sum`

const bucketLibrary = "#!lua name=limits\nredis.register_function('take', function(KEYS, ARGV)" + rateLimiterScript + " end)"

// scriptRow is a load of EVALSHA.
type scriptRow struct {
	name, script string
	bar          bar
	// cost is about how many lock releases one run takes, and divides the requests.
	cost int
	// args follow the script's hash.
	args string
	// prepare, if set, is run for each key first, and is not measured. Each key is
	// then used once.
	prepare string
}

var scriptRows = []scriptRow{
	{"Lock release", lockReleaseScript, atLeast(1.2), 1, "1 lock:__rand_int__ 6f1c9a52d07b4e38", "SET lock:__rand_int__ 6f1c9a52d07b4e38 PX 600000"},
	{"Rate limiter", rateLimiterScript, atLeast(1.2), 1, "1 rate:__rand_int__ 10 100", ""},
	{"Queue job", jobScript, atLeast(1), 5, "1 {queue} " + jobDocument, ""},
	{"200 rounds of strings", stringsScript, atLeast(0.8), 5, "1 text:__rand_int__ customer", ""},
}

// rateLimiters is the number of keys in a row that uses each many times.
const rateLimiters = 10_000

// scriptsSuite measures the scripts that applications run most.
func scriptsSuite(ctx context.Context, r *rig) error {
	requests := r.flags.Int("requests", 100_000, "requests in a run without a pipeline; with one, twice as many")
	if err := r.parse(); err != nil {
		return err
	}
	servers, err := r.startNodes("--appendonly", "yes", "--auto-aof-rewrite-percentage", "0")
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
			{row.name, row.bar, row.load(hash, *requests/row.cost, 1)},
			{row.name + ", pipeline 16", row.bar, row.load(hash, 2**requests/row.cost, 16)},
		}); err != nil {
			return err
		}
	}
	reload := load{
		command: "FUNCTION LOAD REPLACE __text__ ; FCALL take 1 rate:__rand_int__ 10 100", text: bucketLibrary,
		keyspace: rateLimiters, requests: *requests / 5,
	}
	if err := r.measureSpeeds(ctx, results, servers, []speedRow{{"FUNCTION LOAD REPLACE, then FCALL", atLeast(0.5), reload}}); err != nil {
		return err
	}
	if err := r.measureBullMQ(results, servers, *requests/20); err != nil {
		return err
	}
	fmt.Printf("\nRequests or jobs per second of server CPU time, with the append-only file on: %d connections, median of %d.\n\n", connections, r.rounds)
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

//go:embed bullmq.js
var bullMQProgram string

// measureBullMQ counts a job, from its adding to its end, as one request.
func (r *rig) measureBullMQ(results *table, servers []*proc.Server, jobs int) error {
	const name = "BullMQ job"
	if !r.rows.MatchString(name) {
		return nil
	}
	if err := nodejs.Installed("bullmq"); err != nil {
		return err
	}
	for round := range r.rounds {
		for turn := range servers {
			server := servers[(round+turn)%len(servers)]
			speed, err := workJobs(server, jobs)
			if err != nil {
				return fmt.Errorf("BullMQ on %s: %w", server, err)
			}
			results.add(name, atLeast(1), server.Program, speed)
			log.Printf("round %d/%d  %s:  %s %.2f µs", round+1, r.rounds, name, server.Program, 1e6/speed)
		}
	}
	return nil
}

func workJobs(server *proc.Server, jobs int) (float64, error) {
	program, err := nodejs.Start[struct{ Faults []string }](bullMQProgram, server.Host, strconv.Itoa(server.Port), strconv.Itoa(jobs), jobDocument)
	if err != nil {
		return 0, err
	}
	defer program.Close()
	return rateOf(jobs, func() error {
		report, err := program.Finish()
		if len(report.Faults) > 0 {
			return errors.New(report.Faults[0])
		}
		return err
	}, server)
}

package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shoal/e2e/internal/wire"
)

const (
	mixWriters    = 4
	tagsPerWriter = 32
	// mixVariety is how many keys of a kind, or elements of a collection, a tag has.
	mixVariety = 64
	mixTimeout = 2 * time.Second
)

// Mix is a load of every kind over a bounded keyspace, so it can run for hours.
// Most writes raise a counter and return it, which shows at once if an earlier
// one was lost or applied twice.
type Mix struct {
	seeds   []string
	rate    int
	cancel  context.CancelFunc
	running sync.WaitGroup
	writers []*mixWriter
	// heard counts what each kind of visitor was sent.
	heard [len(visits)]atomic.Int64
}

// MixReport is what a Mix went through.
type MixReport struct {
	Felt
	// Wrong describes each counter that had a value which it could not have.
	Wrong []string
	// Heard counts the messages, elements and invalidations that each kind of visitor got.
	Heard map[string]int64
}

type mixWriter struct {
	client *Client
	tags   []*mixTag
	wrong  []string
	Felt
}

type mixTag struct {
	prefix, owner string
	counters      [len(raises)]counter
}

// counter is the last acknowledged value, and how many unanswered raises may yet show.
type counter struct{ acked, unknown int64 }

// observe takes the value that a raise returned.
func (c *counter) observe(value int64) (err error) {
	extra := value - c.acked - 1
	if extra < 0 || extra > c.unknown {
		err = fmt.Errorf("went from %d to %d, with %d raises unanswered", c.acked, value, c.unknown)
	} else {
		c.unknown -= extra
	}
	c.acked = value
	return err
}

var (
	// The last command of a raise, or of its transaction, returns its counter.
	raises = [...][][]string{
		{{"INCR", "@count"}},
		{{"HINCRBY", "@hash", "count", "1"}},
		{{"ZINCRBY", "@zset", "1", "count"}},
		{{"EVAL", "redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) return redis.call('HINCRBY', KEYS[1], 'scripted', 1)", "1", "@hash", "#", "~"}},
		{
			{"MULTI"}, {"LPUSH", "@queue", "~"}, {"LTRIM", "@queue", "0", "63"}, {"SADD", "@set", "#"}, {"ZADD", "@zset", "#", "#"},
			{"XADD", "@stream", "MAXLEN", "64", "*", "field", "~"}, {"INCR", "@transactions"}, {"EXEC"},
		},
	}
	chores = [][]string{
		{"SET", "@brief:#", "~", "PX", "1#"}, {"SET", "@cached", "~", "EX", "5"}, {"SET", "@plain:#", "~"}, {"GET", "@plain:#"},
		{"DEL", "@plain:#"}, {"HDEL", "@hash", "#"}, {"SPOP", "@set"}, {"ZREM", "@zset", "#"}, {"HGETALL", "@hash"},
		{"PUBLISH", "news", "~"}, {"SPUBLISH", "@channel", "~"},
	}
)

func mixPrefix(n int) string { return "{mix" + strconv.Itoa(n) + "}" }

// spell puts the hash tag for @, a small number for #, a value for ~, and for ? a
// name that is never used again.
func spell(commands [][]string, prefix string) [][]string {
	words := strings.NewReplacer("@", prefix, "#", strconv.Itoa(rand.IntN(mixVariety)),
		"~", strings.Repeat("v", 1+rand.IntN(400)), "?", strconv.FormatUint(rand.Uint64(), 36))
	spelled := make([][]string, len(commands))
	for i, command := range commands {
		for _, word := range command {
			spelled[i] = append(spelled[i], words.Replace(word))
		}
	}
	return spelled
}

// StartMix sends up to rate requests a second. The caller must Stop it.
func StartMix(seeds []string, rate int) *Mix {
	m := &Mix{seeds: seeds, rate: rate}
	for i := range mixWriters {
		w := &mixWriter{}
		for j := range tagsPerWriter {
			w.tags = append(w.tags, &mixTag{prefix: mixPrefix(i*tagsPerWriter + j), owner: seeds[0]})
		}
		m.writers = append(m.writers, w)
	}
	m.Resume()
	return m
}

// Resume starts a stopped load again, with the counters as they were.
func (m *Mix) Resume() {
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel = cancel
	for _, w := range m.writers {
		w.client = NewClient(m.seeds, mixTimeout)
		m.running.Go(func() {
			defer w.client.Close()
			for ticks := time.Tick(mixWriters * time.Second / time.Duration(m.rate)); ctx.Err() == nil; <-ticks {
				w.step()
			}
		})
	}
	for kind := range visits {
		m.running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(visitPause) {
				m.heard[kind].Add(visits[kind].pay(m.seeds))
			}
		})
	}
}

func (w *mixWriter) step() {
	tag, sent := w.tags[rand.IntN(len(w.tags))], time.Now()
	if n := rand.IntN(2 * len(chores)); n < len(chores) {
		_, _ = w.run(tag, chores[n:n+1])
	} else {
		w.Record(sent, w.raise(tag, rand.IntN(len(raises))))
	}
}

func (w *mixWriter) raise(tag *mixTag, kind int) error {
	reply, err := w.run(tag, raises[kind])
	if errors.Is(err, ErrUnknown) {
		tag.counters[kind].unknown++
	}
	if err != nil {
		return err
	}
	if reply.IsAggregate() {
		reply = reply.Elems[len(reply.Elems)-1]
	}
	value, _ := reply.Int()
	if err := tag.counters[kind].observe(value); err != nil {
		w.wrong = append(w.wrong, fmt.Sprintf("at %s the counter of %s in %s %v", time.Now().Format(time.TimeOnly), raises[kind][0][0], tag.prefix, err))
	}
	return nil
}

// run sends a command or a transaction to the tag's owner.
func (w *mixWriter) run(tag *mixTag, commands [][]string) (wire.Reply, error) {
	w.client.addr = tag.owner
	defer func() { tag.owner = w.client.addr }()
	if commands = spell(commands, tag.prefix); len(commands) == 1 {
		return w.client.Do(commands[0]...)
	}
	return w.client.transact(tag.prefix, commands)
}

// Stop ends the load. It may be called again.
func (m *Mix) Stop() {
	m.cancel()
	m.running.Wait()
}

// Finish stops the load and checks every counter once more.
func (m *Mix) Finish(timeout time.Duration) (MixReport, error) {
	m.Stop()
	report := MixReport{Heard: map[string]int64{}}
	for _, w := range m.writers {
		if err := w.audit(m.seeds, timeout); err != nil {
			return report, err
		}
		report.Add(w.Felt)
		report.Wrong = append(report.Wrong, w.wrong...)
	}
	for kind := range visits {
		report.Heard[visits[kind].name] = m.heard[kind].Load()
	}
	return report, nil
}

func (w *mixWriter) audit(seeds []string, timeout time.Duration) error {
	w.client = NewClient(seeds, timeout)
	defer w.client.Close()
	for _, tag := range w.tags {
		for kind := range raises {
			if _, err := insist(timeout, func() (wire.Reply, error) { return wire.Reply{}, w.raise(tag, kind) }); err != nil {
				return fmt.Errorf("reading back %s: %w", tag.prefix, err)
			}
		}
	}
	return nil
}

package node

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"shoal/internal/base/database"
	"shoal/internal/commands/datacmd"
	"shoal/internal/commands/dumpcmd"
	"shoal/internal/data"
	"shoal/internal/data/hash"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/persistence/rdb"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// undoBench runs samples inside a command that holds all slots, as a script does.
type undoBench struct {
	*testing.T
	keyspace *storage.Keyspace
	client   *enginetest.Client
	random   *rand.Rand
	// size is how many elements a collection starts with.
	size int
	port string
	// now moves only with LATER.
	now  int64
	body func()
	call *engine.Call
	// last is the last command and the strings of its reply.
	last, reply []string
	// changed has the commands that have changed a key.
	changed map[string]bool
	payload []byte
}

var sampleKeys = strings.Fields("s h l S z g x p bf cf s2 h2 l2 S2 z2 x2 n")

func newUndoBench(t *testing.T, size int) *undoBench {
	t.Helper()
	b := &undoBench{T: t, random: rand.New(rand.NewPCG(uint64(size), 0)), size: size, now: time.Now().UnixMilli(), port: acceptEverything(t), changed: map[string]bool{}}
	links := new(dumpcmd.Links)
	t.Cleanup(func() { _ = links.Close() })
	e := enginetest.NewEngine(t, slices.Concat(datacmd.Commands(), dumpcmd.Commands(links), []*engine.Spec{{
		Name: "INSIDE", Arity: 1, Flags: engine.Script | engine.Write | engine.WholeKeyspace,
		Run: func(c *engine.Call) error {
			b.call, c.Keys.Now = c, b.now
			b.body()
			b.now = c.Keys.Now
			return c.OK()
		},
	}})...)
	b.keyspace, b.client = e.Keyspace, enginetest.NewClient(e)
	t.Cleanup(b.client.Close)
	return b
}

// acceptEverything returns the port of a target for MIGRATE.
func acceptEverything(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				defer conn.Close()
				requests := bufio.NewScanner(conn)
				requests.Buffer(nil, 1<<30)
				requests.Split(func(input []byte, _ bool) (int, []byte, error) {
					args, length, err := (&resp.Parser{MaxBulk: 1 << 30}).Parse(input, nil)
					if len(args) == 0 {
						return length, nil, err
					}
					return length, args[0], err
				})
				for requests.Scan() {
					_, _ = conn.Write([]byte("+OK\r\n"))
				}
			})
		}
	})
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func (b *undoBench) inside(body func()) {
	b.body = body
	if reply := b.client.Do("INSIDE"); reply != "+OK\r\n" {
		b.Fatal(reply)
	}
}

var placeholder = regexp.MustCompile(`#(\d+|[iokt])`)

func (b *undoBench) fill(mark string) string {
	n, _ := strconv.Atoi(mark[1:])
	switch mark {
	case "#k":
		return sampleKeys[b.random.IntN(len(sampleKeys))]
	case "#t":
		return strconv.FormatInt(b.call.Keys.Now+1e7+b.random.Int64N(1e7), 10)
	case "#i":
		n = b.size
	case "#o":
		n = b.stringSize() + 10
	}
	return strconv.Itoa(b.random.IntN(n))
}

func (b *undoBench) stringSize() int { return min(b.size*b.size, 100*b.size+maxEntryString) }

// maxEntryString is the size past which a string is an object.
const maxEntryString = 1 << 16

// draw fills in the placeholders of a sample.
func (b *undoBench) draw(sample string) string {
	return placeholder.ReplaceAllStringFunc(sample, b.fill)
}

func (b *undoBench) run(commands string) {
	for command := range strings.SplitSeq(commands, "; ") {
		words := strings.Fields(command)
		for i, word := range words {
			switch word {
			case "$port":
				words[i] = b.port
			case "$key":
				words[i] = b.last[1]
			case "$push":
				words[i] = "*3\r\n$5\r\nRPUSH\r\n$6\r\nstaged\r\n$1\r\ne\r\n"
			case "$0", "$1":
				words[i] = append(b.reply, "", "")[word[1]-'0']
			}
		}
		switch words[0] {
		case "LATER":
			b.call.Keys.Now += 1000
		case "SELECT":
			b.call.Keys.DB = database.ID(words[1][0] - '0')
		default:
			_ = b.do(words...) // a refusal must leave nothing either
		}
	}
}

func (b *undoBench) do(words ...string) error {
	var args [][]byte
	for _, word := range words {
		args = append(args, []byte(word))
	}
	spec, err := b.call.Commands().Find(args)
	if err != nil {
		b.Fatal(words, err)
	}
	var reply resp.Writer
	before := b.call.Keys.Stats.Changes
	if err = b.call.CallFromScript(spec, args, &reply); b.call.Keys.Stats.Changes != before {
		b.changed[spec.FullName()] = true
	}
	b.last, b.reply = words, nil
	for rest := string(reply.Buf); rest != "" && len(b.reply) < 2; {
		var line string
		line, rest, _ = strings.Cut(rest, "\r\n")
		if n, _ := strconv.Atoi(line[1:]); line[0] == '$' && n >= 0 {
			b.reply, rest = append(b.reply, rest[:n]), rest[n+2:]
		} else if line[0] == ':' {
			b.reply = append(b.reply, line[1:])
		}
	}
	return err
}

// populate leaves some keys, and some fields, with an expiry.
func (b *undoBench) populate() {
	must := func(format string, a ...any) {
		if err := b.do(strings.Fields(fmt.Sprintf(format, a...))...); err != nil {
			b.Fatal(format, err)
		}
	}
	b.call.Keys.DropUndo()
	must("FLUSHALL")
	must("SET n 1")
	must("SETRANGE s %d end", b.stringSize())
	scale := 1 + b.size/1000*5 // a smaller filter is about to grow
	must("BF.RESERVE bf 0.001 %d", b.size*scale)
	must("CF.RESERVE cf %d", b.size*scale/2+4)
	must("HSET h long %s", strings.Repeat("v", min(b.size, 100)))
	for i := range b.size {
		must("SETRANGE s %d %[1]d", i*b.stringSize()/b.size)
		must("HSET h m%d %[1]d", i)
		must("RPUSH l m%d same %s", i, strings.Repeat("x", 1+i%40*min(b.size/100, 3)))
		must("SADD S m%d", i)
		must("ZADD z %d m%[1]d", i)
		must("GEOADD g %d %d m%d", i%90, i%80, i)
		must("XADD x 1%d-1 f %s", i, strings.Repeat("v", 1+i%7*min(9, 3000/b.size)))
		must("PFADD p %d a%[1]d b%[1]d c%[1]d d%[1]d e%[1]d", i)
		must("BF.ADD bf m%d", i)
		must("CF.ADD cf m%d", i)
		if i%3 == 0 {
			must("HPEXPIRE h %d FIELDS 1 m%d", 9999999+i, i)
		}
	}
	must("XCFGSET x IDMP-MAXSIZE 3 IDMP-DURATION 20")
	for i := range 6 {
		must("XADD x IDMP p%d m%d * f v", i%2, i)
	}
	must("XGROUP CREATE x a 0")
	must("XGROUP CREATE x b 0")
	must("XREADGROUP GROUP a c0 COUNT %d STREAMS x >", b.size/2)
	must("XREADGROUP GROUP a c1 COUNT 2 STREAMS x >")
	for _, key := range strings.Fields("s h l S z x p bf cf") {
		must("COPY %s %[1]s2", key)
	}
	must("SREM S2 m1")
	for _, key := range strings.Fields("s l2 S z2 x") {
		must("EXPIRE %s 999999", key)
	}
}

// state describes all that a client can learn of the keys.
func (b *undoBench) state() map[string]string {
	tx, state := b.call.Keys, map[string]string{}
	db, expiry := tx.DB, tx.Expiry
	defer func() { tx.DB, tx.Expiry = db, expiry }()
	tx.Expiry = storage.Keep
	for tx.DB = 0; tx.DB < 2; tx.DB++ {
		counts := tx.Visible()
		counts.AverageTTL = 0 // which reads the clock
		state[fmt.Sprint("counts of ", tx.DB)] = fmt.Sprint(counts)
		tx.Scan(0, 1<<30, func(key []byte, v value.Value) {
			idle, _ := tx.Idle(key)
			t := data.Of(v.Type)
			state[fmt.Sprintf("%d %s", tx.DB, key)] = fmt.Sprint(t.Name, v.Form, t.Encoding(v), t.Len(v), v.ExpireAt, tx.Now/1000-int64(idle.Seconds()), b.content(v))
		})
	}
	return state
}

// content is a checksum. It has what DEBUG DIGEST leaves out, such as a stream's groups.
func (b *undoBench) content(v value.Value) (sum uint32) {
	switch v.Type {
	case value.Set:
		for member := range data.Of(v.Type).Elements(v) {
			sum += crc32.ChecksumIEEE(member)
		}
	case value.Hash:
		var h hash.Hash
		var digits pack.Digits
		h.Open(&v)
		for r := range h.All() {
			sum += crc32.Update(crc32.ChecksumIEEE(r.Name().Text(&digits)), crc32.IEEETable, r.Value()) ^ uint32(r.Deadline())
		}
		for r := range h.ByDeadline() {
			sum = sum*31 + uint32(r.Deadline())
		}
	default:
		b.payload = rdb.AppendPayload(b.payload[:0], v, false)
		sum = crc32.ChecksumIEEE(b.payload)
	}
	return sum
}

// attempt runs samples, and then takes them back or keeps them.
func (b *undoBench) attempt(samples []string, keep bool) {
	b.inside(func() {
		tx, want := b.call.Keys, b.state()
		tx.KeepUndo()
		for _, sample := range samples {
			b.run(b.draw(sample))
		}
		if keep {
			want = b.state()
			tx.DropUndo()
		} else {
			tx.Undo()
		}
		if got := b.state(); !maps.Equal(got, want) {
			b.Errorf("after %q, kept %t (-want +got):\n%s", samples, keep, cmp.Diff(want, got))
		}
	})
	if b.Failed() {
		b.FailNow()
	}
}

func (b *undoBench) checkForLeaks() {
	k := b.keyspace
	k.Clear()
	// The deadlines of deleted keys stay until they are due.
	tx := k.NewTx()
	tx.Now, tx.Expiry = math.MaxInt64, storage.Reap
	for _, slot := range tx.Due() {
		for tx.Lock(slot); tx.Expire(100); {
		}
		tx.Unlock()
	}
	if <-k.Purge(); k.Memory().Blocks != 0 || k.OnGoHeap() != 0 {
		b.Errorf("%d bytes leaked, and %d outside the arena", k.Memory().Blocks, k.OnGoHeap())
	}
}

func TestUndoTakesBackEveryWriteCommand(t *testing.T) {
	table := installedCommands(t)
	for name, size := range map[string]int{"small": 10, "large": 300} {
		t.Run(name, func(t *testing.T) {
			b := newUndoBench(t, size)
			b.inside(b.populate)
			b.inside(func() {
				for _, key := range strings.Fields("s h l S z") {
					if v, _ := b.call.Keys.Peek([]byte(key)); (v.Object != nil || len(v.Bytes) > maxEntryString) != (name == "large") {
						t.Errorf("%s is not %s", key, name)
					}
				}
			})
			for _, sample := range undoSamples {
				b.attempt([]string{sample}, false)
				b.attempt(slices.Repeat([]string{sample}, 6), false)
			}
			for _, parent := range table.All() {
				for _, s := range append([]*engine.Spec{parent}, parent.Subcommands...) {
					if s.Flags&(engine.Write|engine.MayWrite) != 0 && !b.changed[s.FullName()] && !slices.Contains(changeNoKey, s.FullName()) {
						t.Errorf("%s needs a line in undoSamples that changes a key", s.FullName())
					}
				}
			}
			for round := range 160 {
				if round%8 == 7 {
					b.inside(b.populate)
				}
				// Neighbours work on the same value, so that its changes pile up.
				samples, first := make([]string, 1+b.random.IntN(60)), b.random.IntN(len(undoSamples))
				for i := range samples {
					samples[i] = undoSamples[(first+b.random.IntN([]int{16, 16, len(undoSamples)}[round%3]))%len(undoSamples)]
				}
				b.attempt(samples, round%4 == 0)
			}
			b.checkForLeaks()
		})
	}
}

// A copy of any of these values would take several times the memory that is allowed.
func TestUndoCopiesNoLargeValue(t *testing.T) {
	const allowed = 100 << 10
	b := newUndoBench(t, 15_000)
	b.inside(b.populate)
	allocated := func() int64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.TotalAlloc) + b.keyspace.Memory().Blocks
	}
	for _, sample := range undoSamples[:slices.Index(undoSamples, lastCheapSample)] {
		least := int64(1 << 62)
		for range 2 { // the first may make a value grow, as it would without undo
			b.inside(func() {
				// Drawing is not measured: a regexp takes 37 KB whenever its sync.Pool has
				// dropped them, as one does at random under the race detector.
				commands := b.draw(sample)
				before := allocated()
				b.call.Keys.KeepUndo()
				b.run(commands)
				least = min(least, allocated()-before)
				b.call.Keys.Undo()
			})
		}
		if least > allowed {
			t.Errorf("%s took %d bytes", sample, least)
		}
	}
}

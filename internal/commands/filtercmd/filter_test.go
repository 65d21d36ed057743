package filtercmd_test

import (
	"slices"
	"strings"
	"testing"

	"shoal/internal/commands/filtercmd"
	"shoal/internal/commands/stringcmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
)

// Each line is a request and its reply, with spaces for line ends.
const transcript = `
SET text x -> +OK
BF.RESERVE b 0.001 2 -> +OK
BF.RESERVE b 0.001 2 -> -ERR item exists
BF.ADD b one -> :1
BF.ADD b one -> :0
BF.MADD b one two three -> *3 :0 :1 :1
BF.MEXISTS b one four -> *2 :1 :0
BF.CARD b -> :3
BF.INFO b capacity -> *1 :6
BF.INFO b FILTERS -> *1 :2
BF.INFO b colour -> -Invalid information value
BF.INFO b SIZE ITEMS -> -ERR wrong number of arguments for 'bf.info' command
BF.INSERT fixed capacity 2 ERROR 1e-9 NONSCALING ITEMS a b a c d -> *4 :1 :1 :0 -ERR non scaling filter is full
BF.ADD fixed c -> -ERR non scaling filter is full
BF.INFO fixed EXPANSION -> *1 $-1
BF.INSERT none NOCREATE ITEMS a -> -ERR not found
BF.INSERT none CAPACITY 10 ITEMS -> -ERR wrong number of arguments for 'bf.insert' command
BF.INSERT none CAPACITY 0 ITEMS a -> -Bad capacity
BF.INSERT none ERROR 2 ITEMS a -> -Bad error rate
BF.INSERT none EXPANSION -1 ITEMS a -> -Bad expansion
BF.INSERT none WHAT ITEMS a -> -Unknown argument received
BF.RESERVE none nan 10 -> -ERR bad error rate
BF.RESERVE none 1 10 -> -ERR error rate must be in the range (0.000000, 1.000000)
BF.RESERVE none 1e-300 10 -> -ERR error rate must be at least 1e-20
BF.RESERVE none 0.1 ten -> -ERR bad capacity
BF.RESERVE none 0.1 9223372036854775807 -> -ERR capacity must be in the range [1, 1073741824]
BF.RESERVE none 1e-20 1073741824 -> -ERR a filter cannot be larger than 4 GiB
BF.RESERVE none 0.1 10 EXPANSION -> -ERR no expansion
BF.RESERVE none 0.1 10 EXPANSION 32769 -> -ERR expansion must be in the range [0, 32768]
BF.RESERVE none 0.1 10 EXPANSION 2 NONSCALING -> -Nonscaling filters cannot expand
BF.LOADCHUNK none 1 junk -> -ERR received bad data
BF.LOADCHUNK none 5 junk -> -ERR not found
BF.LOADCHUNK b 6 junk -> -ERR received bad data
BF.SCANDUMP b x -> -Second argument must be numeric
BF.SCANDUMP b 9223372036854775807 -> *2 :0 $0
BF.EXISTS none a -> :0
BF.CARD none -> :0
BF.INFO none -> -ERR not found
BF.EXISTS text a -> :0
BF.ADD text a -> -WRONGTYPE Operation against a key holding the wrong kind of value
CF.ADD b a -> -WRONGTYPE Operation against a key holding the wrong kind of value
CF.RESERVE c 1000 EXPANSION 3 BUCKETSIZE 4 MAXITERATIONS 7 -> +OK
CF.SCANDUMP c 0 -> *2 :0 $-1
CF.ADD c a -> :1
CF.ADDNX c a -> :0
CF.INSERT c ITEMS a b -> *2 :1 :1
CF.INSERTNX c NOCREATE ITEMS b d -> *2 :0 :1
CF.COUNT c a -> :2
CF.DEL c b -> :1
CF.DEL c b -> :0
CF.MEXISTS c a b -> *2 :1 :0
CF.DEBUG c -> $78 bktsize:4 buckets:256 items:3 deletes:1 filters:1 max_iterations:7 expansion:4
CF.COMPACT c -> +OK
CF.RESERVE tiny 2 BUCKETSIZE 1 EXPANSION 0 -> +OK
CF.INSERT tiny ITEMS a a a -> *3 :1 :1 :-1
CF.ADD tiny b -> -Filter is full
CF.RESERVE none 3 -> -Capacity must be in the range [2 * BUCKETSIZE, 1073741824]
CF.RESERVE none 1073741825 -> -Capacity must be in the range [2 * BUCKETSIZE, 1073741824]
CF.RESERVE none 1000 BUCKETSIZE 256 -> -BUCKETSIZE: value must be in the range [1, 255]
CF.RESERVE none 1000 MAXITERATIONS x -> -Couldn't parse MAXITERATIONS
CF.RESERVE none 1000 EXPANSION -> -ERR wrong number of arguments for 'cf.reserve' command
CF.INSERT none NOCREATE ITEMS a -> -ERR not found
CF.LOADCHUNK none 1 junk -> -Invalid header
CF.DEL none a -> -Not found
CF.COUNT none a -> :0
CF.INFO none -> -ERR not found
RESP3 -> +OK
BF.MADD b one five -> *2 #f #t
BF.EXISTS b one -> #t
BF.INFO b ITEMS -> %1 +Number of items inserted :4
BF.INFO fixed EXPANSION -> %1 +Expansion rate _
CF.ADDNX c a -> #f
CF.DEL c a -> #t
CF.COUNT c a -> :1
CF.INSERT tiny ITEMS b -> *1 #f
CF.INSERTNX tiny ITEMS a b -> *2 :0 :-1`

func TestReplies(t *testing.T) {
	resp3 := &engine.Spec{Name: "RESP3", Arity: 1, Run: func(c *engine.Call) error {
		c.SetRESP3(true)
		c.Reply.OK()
		return nil
	}}
	client := enginetest.NewClient(enginetest.NewEngine(t, slices.Concat(filtercmd.Commands(), stringcmd.Commands(), []*engine.Spec{resp3})...))
	for line := range strings.SplitSeq(strings.TrimSpace(transcript), "\n") {
		request, want, _ := strings.Cut(line, " -> ")
		if got := strings.Join(strings.Fields(client.Do(strings.Fields(request)...)), " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", request, got, want)
		}
	}
}

func TestNoFilterOutgrowsMaxmemoryAndTheLogAgrees(t *testing.T) {
	master, replica := enginetest.NewEngine(t, filtercmd.Commands()...), enginetest.NewEngine(t, filtercmd.Commands()...)
	client, log := enginetest.NewClient(master), master.Log.NewReader()
	client.Do("BF.RESERVE", "early", "0.01", "100000000")
	client.Do("CF.RESERVE", "early2", "100000000")
	for engine, limit := range map[*engine.Engine]string{master: "4mb", replica: "1"} {
		if err := engine.Settings.Set(config.Pair{Name: "maxmemory", Value: limit}); err != nil {
			t.Fatal(err)
		}
	}
	const refusal = "-ERR a filter cannot be larger than maxmemory"
	for _, step := range [][2]string{
		{"BF.RESERVE none 0.01 100000000", refusal},
		{"CF.RESERVE none 100000000", refusal},
		{"BF.INSERT none CAPACITY 100000000 ITEMS a", refusal},
		{"CF.INSERT none CAPACITY 100000000 ITEMS a", refusal},
		{"BF.INFO none", "-ERR not found"},
		{"BF.ADD early a", refusal},
		{"CF.ADD early2 a", refusal},
		{"BF.INSERT b CAPACITY 20 ERROR 1e-20 EXPANSION 32768 ITEMS a b c d e f g h i j k l m n o p q r s", "*19" + strings.Repeat(" :1", 19)},
		{"BF.MADD b t u v", "*2 :1 " + refusal},
		{"CF.RESERVE c 1024 BUCKETSIZE 1 EXPANSION 32768", "+OK"},
		{"CF.INSERT c ITEMS a a a b", "*4 :1 :1 :-1 :-1"},
	} {
		if got := strings.Join(strings.Fields(client.Do(strings.Fields(step[0])...)), " "); got != step[1] {
			t.Errorf("%s\n got %s\nwant %s", step[0], got, step[1])
		}
	}
	if _, err := replica.NewReplayer(false).Apply(log.Peek()); err != nil {
		t.Fatal(err)
	}
	for _, request := range [][]string{{"BF.INFO", "early"}, {"BF.DEBUG", "b"}, {"CF.DEBUG", "c"}} {
		if got, want := enginetest.NewClient(replica).Do(request...), client.Do(request...); got != want {
			t.Errorf("%s: the log gives %q, want %q", request, got, want)
		}
	}
}

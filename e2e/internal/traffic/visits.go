package traffic

import (
	"math/rand/v2"
	"time"
)

const (
	visitPause   = 20 * time.Millisecond
	longestVisit = 500 * time.Millisecond
)

// visit is a brief connection of a Mix. It makes the server remember something for
// it, listens for a while, and hangs up without a word.
type visit struct {
	name     string
	commands [][]string
	// replies is how many of them answer the commands at once.
	replies int
}

var visits = [...]visit{
	{"subscribers", [][]string{{"SUBSCRIBE", "news", "?"}, {"PSUBSCRIBE", "?*"}}, 3},
	{"shard subscribers", [][]string{{"SSUBSCRIBE", "@channel", "@?"}}, 2},
	{"blocking pops", [][]string{{"BLPOP", "@?", "@queue", "0"}, {"BLPOP", "@?", "0.1"}, {"BZPOPMIN", "@?", "0"}}, 0},
	{"stream readers", [][]string{{"XREAD", "BLOCK", "0", "STREAMS", "@stream", "@?", "$", "$"}}, 0},
	{"caches", [][]string{{"HELLO", "3"}, {"CLIENT", "TRACKING", "ON"}, {"GET", "@cached"}, {"HLEN", "@hash"}, {"ZCARD", "@zset"}}, 5},
	{"broadcast caches", [][]string{
		{"HELLO", "3"}, {"CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "@", "PREFIX", "?"}, {"WATCH", "@?"}, {"MULTI"}, {"SET", "@?", "~"},
	}, 5},
}

// pay makes the visit, and returns how much came after the replies.
func (v visit) pay(seeds []string) (heard int64) {
	client, prefix := NewClient(seeds, mixTimeout), mixPrefix(rand.IntN(mixWriters*tagsPerWriter))
	defer client.Close()
	if _, err := client.Do("EXISTS", prefix); err != nil { // finds the owner
		return 0
	}
	conn := client.conns[client.addr]
	for _, command := range spell(v.commands, prefix) {
		if conn.Send(command...) != nil {
			return 0
		}
	}
	for end, n := time.Now().Add(rand.N(longestVisit)), 1; ; n++ {
		conn.Timeout = time.Until(end)
		reply, err := conn.Receive()
		if err != nil || reply.Err() != nil {
			return heard
		}
		if n > v.replies && !reply.Nil {
			heard++
		}
	}
}

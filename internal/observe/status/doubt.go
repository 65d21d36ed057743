package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
	"shoal/internal/wire/remote"
)

// StuckAfter is the age from which a transaction in doubt is reported. By then its
// home has been asked for the outcome, and has not given it.
const StuckAfter = 2 * time.Second

// requestDoubts lists a master's transactions in doubt.
const requestDoubts = "CLUSTER IN-DOUBT"

// CrossShard has a node's figures on transactions across shards.
type CrossShard struct {
	Commits int64 `json:"commits"`
	Aborts  int64 `json:"aborts"`
	Retries int64 `json:"retries"`

	InDoubt          int64 `json:"in_doubt"`
	MaxInDoubtMillis int64 `json:"max_in_doubt_ms"`
	KeptOutcomes     int64 `json:"kept_outcomes"`
}

func parseCrossShard(info remote.Info) CrossShard {
	field := func(name string) int64 { return info.Int("shoal_cross_shard_" + name) }
	return CrossShard{
		Commits: field("commits"), Aborts: field("aborts"), Retries: field("retries"),
		InDoubt: field("in_doubt"), MaxInDoubtMillis: field("max_in_doubt_ms"), KeptOutcomes: field("kept_outcomes"),
	}
}

func (f *Facts) isStuck() bool {
	return f != nil && f.CrossShard.MaxInDoubtMillis >= StuckAfter.Milliseconds()
}

// Doubt is one master's part in a transaction whose outcome it waits for.
type Doubt struct {
	ID string `json:"id"`
	// Home is the id of the home shard's master, or "" if that shard has left the cluster.
	Home      string `json:"home"`
	AgeMillis int64  `json:"age_ms"`
	// AllKeys says that every key of the master waits. Otherwise KeyCount do, and Keys has the first of them.
	AllKeys  bool         `json:"all_keys"`
	KeyCount int64        `json:"key_count"`
	Keys     []WaitingKey `json:"keys"`
}

// WaitingKey is a key in doubt. Its name is escaped: see shown.
type WaitingKey struct {
	Key string      `json:"key"`
	DB  database.ID `json:"db"`
}

// ReadDoubts asks a master for its transactions in doubt, oldest first.
func ReadDoubts(ctx context.Context, client *redis.Client) (doubts []Doubt, err error) {
	reply := client.Do(ctx, "CLUSTER", "IN-DOUBT")
	for _, entry := range remote.ReplyOf(reply).List() {
		doubt := Doubt{
			ID: plain(entry.Field("id").Text()), Home: entry.Field("home-master").Text(), AgeMillis: entry.Field("age-ms").Int(),
			AllKeys: entry.Field("all-keys").Int() == 1, KeyCount: entry.Field("key-count").Int(), Keys: []WaitingKey{},
		}
		for _, key := range entry.Field("keys").List() {
			if pair := key.List(); len(pair) == 2 {
				doubt.Keys = append(doubt.Keys, WaitingKey{shownKey(pair[1].Text(), remote.Cut{}), database.ID(pair[0].Int())})
			}
		}
		doubts = append(doubts, doubt)
	}
	return doubts, reply.Err()
}

// Age is how long its master has waited.
func (d Doubt) Age() time.Duration { return time.Duration(d.AgeMillis) * time.Millisecond }

// SpellKeys names at most so many of the keys that wait for some transactions.
func SpellKeys(doubts []Doubt, most int) string {
	var names []string
	var count int64
	for _, d := range doubts {
		if d.AllKeys {
			return "every key"
		}
		count += d.KeyCount
		for _, key := range d.Keys[:min(len(d.Keys), most-len(names))] {
			name := "'" + key.Key + "'"
			if key.DB != 0 {
				name += " in database " + key.DB.String()
			}
			names = append(names, name)
		}
	}
	if more := count - int64(len(names)); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// DescribeHome words a transaction's home, and reports whether that is up.
func (r *Report) DescribeHome(d Doubt) (text string, up bool) {
	switch _, home := r.Find(d.Home); {
	case home == nil:
		return "a shard that has left the cluster", false
	case !home.Up():
		return home.Address + ", which is down", false
	default:
		return home.Address, true
	}
}

// describeDoubts asks for the details of what the masters have counted. Where it gets
// none, the count alone is reported.
func (g *gathering) describeDoubts(ctx context.Context, report *Report) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, node := range report.Nodes() {
		if g.skipDoubts || !node.Facts.isStuck() {
			continue
		}
		client := g.dial(g.addressOf(node))
		asking.Go(func() {
			if doubts, err := ReadDoubts(ctx, client); err == nil {
				node.InDoubt = slices.DeleteFunc(append([]Doubt{}, doubts...), func(d Doubt) bool { return d.Age() < StuckAfter })
			}
		})
	}
	asking.Wait()
}

func (a *Assessment) checkDoubts() {
	const mostKeys = 5
	listing := "`shoal cluster settle " + a.Source + "`"
	for _, node := range a.Nodes() {
		for rest := slices.Clone(node.InDoubt); len(rest) > 0; {
			oldest := rest[0]
			same := slices.DeleteFunc(slices.Clone(rest), func(d Doubt) bool { return d.Home != oldest.Home })
			rest = slices.DeleteFunc(rest, func(d Doubt) bool { return d.Home == oldest.Home })
			home, up := a.DescribeHome(oldest)
			byForce := fmt.Sprintf("`shoal cluster settle %s %s --abort` frees the keys of the oldest, and may leave it in part. %s lists them all.", a.Source, oldest.ID, listing)
			advice := "Bring that shard back, and they end by themselves, whole. If it is gone for good, " + byForce
			if up {
				advice = "Check that the cluster bus is open between the two, and that both take writes. They then end by themselves, whole."
			} else if oldest.Home == "" {
				advice = "Nobody knows the outcome any more. " + byForce
			}
			// The keys are escaped already.
			a.Risks = append(a.Risks, Risk{Critical, "in-doubt", fmt.Sprintf("On %s, requests for %s have waited up to %v for the outcome of %s from %s.",
				plain(node.Address), SpellKeys(same, mostKeys), oldest.Age().Round(time.Second), Count(len(same), "transaction"), plain(home)), plain(advice), []string{node.ID}})
		}
	}
	a.flag(Critical, "in-doubt", func(_ *Shard, n *Node) bool { return n.Facts.isStuck() && n.InDoubt == nil },
		"Some keys wait for the outcome of a transaction across shards on %s.", "List them with "+listing+", as a user who may run "+requestDoubts+".")
}

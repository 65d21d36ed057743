package node_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/ensure"
	"shoal/node"
)

func TestMain(m *testing.M) {
	ensure.NoDNS()
	m.Run()
}

// hasty is for a node whose test waits for its timeout to pass.
const hasty = "--cluster-node-timeout=1000"

// member is a cluster node in this process, with one connection to it.
type member struct {
	t             *testing.T
	dir           string
	node          *node.Node
	client        *redis.Client
	id            string
	port, busPort string
}

func startMember(t *testing.T, args ...string) *member {
	m := &member{t: t, dir: t.TempDir()}
	m.start(args...)
	t.Cleanup(m.stop)
	return m
}

// start runs the node on new ports.
func (m *member) start(args ...string) {
	vacantPort := func() string { return strconv.Itoa(int(ensure.VacantAddress(m.t).Port())) }
	m.port, m.busPort = vacantPort(), vacantPort()
	var err error
	m.node, err = node.Start(append([]string{
		"--cluster-enabled", "yes", "--port", m.port, "--cluster-port", m.busPort, "--dir", m.dir,
		"--logfile", "log", "--cluster-node-timeout", "15000", // which no busy machine outlasts
	}, args...))
	ensure.NoError(m.t, err)
	m.client = redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + m.port, Protocol: 2, PoolSize: 1, MaxRetries: -1, ReadTimeout: time.Minute})
	m.id = m.do("CLUSTER MYID")
}

func (m *member) stop() {
	_ = m.client.Close()
	if err := m.node.Close(); err != nil {
		m.t.Error(err)
	}
}

// do returns a reply or an error as text.
func (m *member) do(line string) string {
	var args []any
	for word := range strings.FieldsSeq(line) {
		args = append(args, word)
	}
	reply, err := m.client.Do(m.t.Context(), args...).Result()
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(reply)
}

// play runs a transcript of lines such as "a: GET foo -> 1". A reply marked ~>
// is awaited. In a reply "..." matches anything; $a is a's id, and @a its port.
// A node waits only briefly to hear of another's change, so await what shows one.
func play(t *testing.T, members map[string]*member, transcript string) {
	t.Helper()
	var names []string
	for name, m := range members {
		names = append(names, "$"+name, m.id, "@"+name, m.port, "%"+name, m.busPort)
	}
	syntax := regexp.MustCompile(`^(\w): (.*?) +([-~])> (.*)$`)
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		part := syntax.FindStringSubmatch(strings.NewReplacer(names...).Replace(strings.TrimSpace(line)))
		want := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(part[4]), `\.\.\.`, ".*") + "$")
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			got := members[part[1]].do(part[2])
			if want.MatchString(got) {
				break
			}
			if part[3] == "-" || time.Now().After(deadline) {
				t.Fatalf("%s\ngot: %s", strings.TrimSpace(line), got)
			}
		}
	}
}

// twoShards returns the masters a and b, and b's replica r. foo is in b's slot 12182.
// The topology has no more changes to come, and all three know it.
func twoShards(t *testing.T) map[string]*member {
	members := map[string]*member{"a": startMember(t), "b": startMember(t), "r": startMember(t)}
	play(t, members, `
		a: CLUSTER ADDSLOTSRANGE 0 8191      -> OK
		b: CLUSTER ADDSLOTSRANGE 8192 16383  -> OK
		r: CLUSTER REPLICATE $b              -> ERR Unknown node $b
		b: CLUSTER MEET 127.0.0.1 @a %a      -> OK
		a: CLUSTER MEET 127.0.0.1 @r %r      -> OK
		r: CLUSTER INFO                      ~> ...cluster_known_nodes:3...cluster_voters:...,...,...
		b: CLUSTER INFO                      ~> ...cluster_known_nodes:3...
		a: CLUSTER INFO                      ~> ...cluster_known_nodes:3...
		r: CLUSTER REPLICATE $b              -> OK
		b: SET foo 1                         -> OK
		r: INFO replication                  ~> ...master_link_status:up...`)
	for name := range members {
		play(t, members, name+`: CLUSTER NODES ~> ...slave $b...
			`+name+`: CLUSTER SHARDS ~> ...health online...health online...health online...`)
	}
	return members
}

func TestClusterCommandsOnALoneNode(t *testing.T) {
	t.Parallel()
	play(t, map[string]*member{"a": startMember(t, "--cluster-announce-hostname", "alpha", "--availability-zone", "z")}, `
		a: CLUSTER INFO                      -> cluster_state:fail...
		a: GET foo                           -> CLUSTERDOWN Hash slot not served
		a: CLUSTER KEYSLOT {foo}x            -> 12182
		a: CLUSTER ADDSLOTS 16384            -> ERR Invalid or out of range slot
		a: CLUSTER ADDSLOTS 5 5              -> ERR Slot 5 specified multiple times
		a: CLUSTER ADDSLOTSRANGE 1 2 3       -> ERR wrong number of arguments for 'cluster|addslotsrange' command
		a: CLUSTER ADDSLOTSRANGE 7 6         -> ERR start slot number 7 is greater than end slot number 6
		a: CLUSTER MEET foo 1                -> ERR Invalid node address specified: foo:1
		a: CLUSTER MEET 127.0.0.1 60000      -> ERR Cluster bus port number is out of range
		a: CLUSTER FORGET $a                 -> ERR I tried hard but I can't forget myself...
		a: CLUSTER FORGET x                  -> ERR Unknown node x
		a: CLUSTER SETSLOT 1 FOO             -> ERR Invalid CLUSTER SETSLOT action...
		a: CLUSTER FAILOVER                  -> ERR You should send CLUSTER FAILOVER to a replica
		a: CLUSTER SET-CONFIG-EPOCH 7        -> OK
		a: CLUSTER SET-CONFIG-EPOCH 8        -> ERR Node config epoch is already non-zero
		a: CLUSTER BUMPEPOCH                 -> STILL 7
		a: CLUSTER ADDSLOTS 12182 3 4        -> OK
		a: CLUSTER NODES                     -> $a 127.0.0.1:@a@%a,alpha myself,master - 0 0 7 connected 3-4 12182...
		a: CLUSTER DELSLOTSRANGE 0 9         -> OK
		a: CLUSTER SLOTS                     -> [[12182 12182 [127.0.0.1 @a $a [hostname alpha availability-zone z]]]]
		a: CLUSTER SHARDS                    -> [[slots [12182 12182] nodes [[id $a port @a ip 127.0.0.1 endpoint 127.0.0.1 hostname alpha role master replication-offset ... health online availability-zone z]]]]
		a: CONFIG SET cluster-preferred-endpoint-type hostname -> OK
		a: CONFIG SET cluster-announce-hostname a/b            -> ERR ...is not up to 255 letters...
		a: CONFIG SET cluster-announce-hostname beta           -> OK
		a: CLUSTER SLOTS                     ~> [[12182 12182 [beta @a $a [ip 127.0.0.1 availability-zone z]]]]
		a: SET foo 1                         -> OK
		a: CLUSTER COUNTKEYSINSLOT 12182     -> 1
		a: CLUSTER GETKEYSINSLOT 12182 10    -> [foo]
		a: CLUSTER GETKEYSINSLOT 12182 -1    -> ERR Invalid slot or number of keys
		a: CLUSTER FLUSHSLOTS                -> ERR DB must be empty...
		a: CLUSTER RESET                     -> ERR CLUSTER RESET can't be called with master nodes containing keys
		a: CLUSTER SAVECONFIG                -> OK
		a: DEL foo                           -> 1
		a: CLUSTER RESET                     -> OK
		a: CLUSTER NODES                     -> $a ... myself,master - 0 0 0 connected...
		a: CLUSTER RESET HARD                -> OK
		a: CLUSTER FORGET $a                 -> ERR Unknown node $a
		a: CLUSTER ADDSLOTS 12182            -> OK
		a: SET foo 2                         -> OK`)
}

func TestSlotMovesOnlyWithItsOwnersConsent(t *testing.T) {
	t.Parallel()
	play(t, twoShards(t), `
		a: CLUSTER SETSLOT 12182 IMPORTING $b -> OK
		b: CLUSTER SETSLOT 12182 MIGRATING $a -> OK
		b: CLUSTER NODES                      -> ...myself,master...8192-16383 [12182->-$a]...
		a: CLUSTER NODES                      -> ...myself,master...0-8191 [12182-<-$b]...
		b: GET {foo}new                       -> ASK 12182 127.0.0.1:@a
		a: GET foo                            -> MOVED 12182 127.0.0.1:@b
		a: CLUSTER SETSLOT 12182 NODE $a      -> ERR Can't assign hashslot 12182 to a different node while I still hold keys...
		b: GET foo                            -> 1
		r: CLUSTER FAILOVER                   -> OK
		r: GET {foo}new                       ~> ASK 12182 127.0.0.1:@a
		r: MIGRATE 127.0.0.1 @a foo 0 5000    -> OK
		b: CLUSTER SETSLOT 12182 NODE $a      ~> ERR Please use SETSLOT only with masters.
		r: CLUSTER SETSLOT 12182 NODE $a      -> OK
		a: GET foo                            -> 1
		r: GET foo                            -> MOVED 12182 127.0.0.1:@a
		a: CLUSTER SETSLOT 12182 NODE $a      -> OK
		b: CLUSTER SLOTS                      ~> ...[12182 12182 [127.0.0.1 @a $a []]]...`)
}

func TestTransactionIsOneChange(t *testing.T) {
	t.Parallel()
	members := twoShards(t)
	version := func() int {
		n, _ := strconv.Atoi(regexp.MustCompile(`topology_version:(\d+)`).FindStringSubmatch(members["a"].do("CLUSTER INFO"))[1])
		return n
	}
	before := version()
	play(t, members, `
		a: MULTI                  -> OK
		a: CLUSTER ADDSLOTS 9000  -> QUEUED
		a: CLUSTER DELSLOTS 9000  -> QUEUED
		a: CLUSTER ADDSLOTS 9000  -> QUEUED
		a: CLUSTER DELSLOTS 1     -> QUEUED
		a: EXEC                   -> [ERR Slot 9000 is already busy OK OK OK]
		b: CLUSTER NODES          ~> ... 0 2-8191 9000...`)
	if after := version(); after != before+1 {
		t.Errorf("the version went from %d to %d", before, after)
	}
}

func TestForgottenReplicaIsResetAndReadmitted(t *testing.T) {
	t.Parallel()
	play(t, twoShards(t), `
		a: CLUSTER REPLICAS $b           -> [$r 127.0.0.1:@r@%r slave $b ...]
		a: CLUSTER LINKS                 -> ...direction to node ...
		r: CLUSTER FORGET $b             -> ERR Can't forget my master!
		a: CLUSTER FORGET $r             -> OK
		b: CLUSTER FORGET $r             -> OK
		b: SET foo 2                     -> OK
		r: CLUSTER INFO                  ~> ...cluster_known_nodes:1...
		r: DBSIZE                        -> 1
		r: GET foo                       -> MOVED 12182 127.0.0.1:@b
		r: CLUSTER SLOTS                 -> ...127.0.0.1 @b $b...
		r: CLUSTER RESET SOFT            -> OK
		r: CLUSTER SLOTS                 -> []
		r: DBSIZE                        -> 0
		a: CLUSTER INFO                  -> ...cluster_known_nodes:2...
		a: CLUSTER MEET 127.0.0.1 @r %r  -> OK
		r: CLUSTER REPLICATE $b          ~> OK
		r: READONLY                      -> OK
		r: GET foo                       ~> 2`)
}

func TestNodesKeepTheirIDsOnNewAddresses(t *testing.T) {
	t.Parallel()
	members := twoShards(t)
	a, id := members["a"], members["a"].id
	play(t, members, `
		a: SET bar 1                            -> OK
		b: CONFIG SET cluster-node-timeout 1000 -> OK
		r: CONFIG SET cluster-node-timeout 1000 -> OK`)
	a.stop()
	play(t, members, `b: CLUSTER SHARDS ~> ...slots [0 8191] nodes [[id $a ... health fail]]...`)
	if a.start(hasty); a.id != id {
		t.Fatalf("the id was %s and is %s", id, a.id)
	}
	play(t, members, `
		b: GET bar ~> MOVED 5061 127.0.0.1:@a
		r: GET bar ~> MOVED 5061 127.0.0.1:@a
		a: GET bar ~> 1`)

	for _, m := range members {
		m.stop()
	}
	for _, m := range members {
		m.start(hasty)
	}
	play(t, members, `
		a: CLUSTER MEET 127.0.0.1 @b %b -> OK
		a: CLUSTER MEET 127.0.0.1 @r %r -> OK
		b: GET bar                      ~> MOVED 5061 127.0.0.1:@a
		a: GET bar                      ~> 1
		a: CLUSTER NODES                ~> ...$b 127.0.0.1:@b@%b ...
		a: CLUSTER NODES                ~> ...$r 127.0.0.1:@r@%r ...`)
}

func TestMinReplicasAppliesOnceItIsSet(t *testing.T) {
	t.Parallel()
	play(t, map[string]*member{"a": startMember(t)}, `a: CLUSTER ADDSLOTS 12182 -> OK`+strings.Repeat(`
		a: SET foo 1                          -> OK
		a: CONFIG SET min-replicas-to-write 1 -> OK
		a: SET foo 2                          -> NOREPLICAS...
		a: CONFIG SET min-replicas-to-write 0 -> OK`, 5))
}

func TestRestartedMasterServesNoReadsWhileDown(t *testing.T) {
	t.Parallel()
	members := twoShards(t)
	b := members["b"]
	for _, m := range []*member{members["r"], b, members["a"]} {
		m.stop()
	}
	b.start(hasty, "--appendonly", "no", "--save", "", "--cluster-allow-reads-when-down", "yes")
	play(t, members, `b: GET foo -> CLUSTERDOWN...`)
}

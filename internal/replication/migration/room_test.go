package migration

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/internal/config"
	"shoal/storage"
)

// fill adds a thousand keys of a kilobyte, with SET's options.
func (n *testNode) fill(prefix, options string) {
	for i := range 1000 {
		n.do(fmt.Sprintf("SET %s%d %s %s", prefix, i, strings.Repeat("x", 1000), options))
	}
}

// leave sets maxmemory so far above what is used.
func (n *testNode) leave(room int64, policy string) {
	n.tb.Helper()
	limit := config.Pair{Name: "maxmemory", Value: fmt.Sprint(n.Keyspace.Used() + room)}
	if err := n.Settings.Set(limit, config.Pair{Name: "maxmemory-policy", Value: policy}); err != nil {
		n.tb.Fatal(err)
	}
}

func (n *testNode) runEviction() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.commands.Evict(ctx) })
	n.tb.Cleanup(func() { stop(); running.Wait() })
}

func (n *testNode) reserved() int64 { return n.commands.Limit.Claimed() - n.Keyspace.Used() }

func (n *testNode) withKey(key string, use func(tx *storage.Tx, key []byte)) {
	tx := n.Keyspace.NewTx()
	tx.Now = time.Now().UnixMilli()
	tx.LockAll()
	defer tx.Unlock()
	use(tx, []byte(key))
}

func TestATargetThatCannotMakeRoomRefusesBeforeItTakesAnything(t *testing.T) {
	source, target := newNode(t), newNode(t)
	source.fill("{b}", "")
	target.fill("{a}", "")
	target.do("SET {a}brief 1 EX 1000")
	target.runEviction()
	for _, policy := range []string{"noeviction", "volatile-lru"} {
		target.leave(900_000, policy)
		transfer, outcome := start(source, target, ample)
		wantError(t, outcome(), "leaves room for")
		if transfer.Close(); target.Keyspace.Counts().Keys != 1001 {
			t.Fatalf("under %s the target holds %+v", policy, target.Keyspace.Counts())
		}
	}
	target.leave(1_200_000, "noeviction")
	transfer, outcome := start(source, target, ample)
	if finish(t, transfer, outcome); target.Keyspace.Counts().Keys != 2001 || target.reserved() != 0 {
		t.Fatalf("the target holds %+v, and has reserved %d bytes", target.Keyspace.Counts(), target.reserved())
	}
}

func TestWritesCannotTakeTheRoomOfAMove(t *testing.T) {
	source, target := newNode(t), newNode(t)
	source.fill("{b}", "")
	source.limitRate("1")
	target.leave(1_500_000, "noeviction")
	transfer, outcome := start(source, target, ample)
	for target.reserved() == 0 && !isClosed(transfer.Done()) {
		time.Sleep(time.Millisecond)
	}
	written := 0
	for !strings.HasPrefix(target.client.Do("SET", fmt.Sprint("{a}", written), strings.Repeat("x", 1000)), "-OOM") {
		written++
	}
	finish(t, transfer, outcome)
	if over := target.Keyspace.Used() - target.Settings.Current().MaxMemory; written < 200 || over > 100_000 {
		t.Errorf("after %d writes and the move, the target is %d bytes over its limit", written, over)
	}
}

func TestAFullTargetEvictsItsOwnKeys(t *testing.T) {
	for _, policy := range []string{"allkeys-lru", "volatile-lru"} {
		source, target := newNode(t), newNode(t)
		source.fill("{b}", "")
		target.fill("{a}lasting", "")
		target.fill("{a}one", "EX 1000")
		target.fill("{a}two", "EX 1000")
		target.leave(0, policy)
		target.Keyspace.Hide(moving)
		target.runEviction()
		transfer, outcome := start(source, target, ample)
		finish(t, transfer, outcome)
		if over := target.Keyspace.Used() - target.Settings.Current().MaxMemory; target.Keyspace.KeyCount(3300) != 1000 || over > 250_000 {
			t.Errorf("under %s the target has %d of the keys, and is %d bytes over its limit", policy, target.Keyspace.KeyCount(3300), over)
		}
	}
}

func TestSlotsThatOutgrowTheTargetEndTheMove(t *testing.T) {
	source, target := newNode(t), newNode(t)
	target.leave(500_000, "allkeys-lru")
	target.Keyspace.Hide(moving)
	target.runEviction()
	source.do("SET {b}first 1") // which the target gets after it has found room
	transfer, outcome := start(source, target, ample)
	catchUp(t, transfer)
	source.fill("{b}", "")
	wantError(t, outcome(), "nothing left to evict")
}

func TestKeysKeepTheirRecencyAndFrequency(t *testing.T) {
	keys := []string{"{b}small", "{b}large", "{b}hash", "{b}" + strings.Repeat("k", maxAccessKey-3)}
	for policy, want := range map[string]storage.Access{"allkeys-lru": {N: 5000}, "allkeys-lfu": {Counted: true, N: 200}} {
		source, target := newNode(t), newNode(t)
		source.leave(1<<25, policy)
		target.leave(1<<25, policy)
		source.do("SET {b}small 1", "SETRANGE {b}large 200000 x", "SET "+keys[3]+" 1", "SET "+keys[3]+"longer 1")
		source.fillHash("{b}hash", 10_000)
		for _, key := range keys {
			source.withKey(key, func(tx *storage.Tx, key []byte) { tx.SetAccess(key, want) })
		}
		near, far := connect(t)
		job := Job{Slots: moving, Patience: ample, Accesses: true}
		finish(t, source.send(near, job), target.receive(t.Context(), far, job))
		for _, key := range keys {
			target.withKey(key, func(tx *storage.Tx, key []byte) {
				idle, _ := tx.Idle(key)
				// The clock may have passed a minute, or some seconds.
				if want.Counted && tx.Frequency(key) < 195 || !want.Counted && idle.Round(1000*time.Second) != 5000*time.Second {
					t.Errorf("under %s, %.10s has a frequency of %d and is idle for %v", policy, key, tx.Frequency(key), idle)
				}
			})
		}
		if source.digest() != target.digest() {
			t.Errorf("under %s the keys differ", policy)
		}
	}
}

func TestTheSampleWithAccessesIsReceived(t *testing.T) {
	sample, err := os.ReadFile("testdata/accesses.stream")
	if err != nil {
		t.Fatal(err)
	}
	target, last, err := play(t, sample)
	target.withKey("{b}text", func(tx *storage.Tx, key []byte) {
		if idle, _ := tx.Idle(key); err != nil || last != finished || idle < time.Hour || idle > time.Hour+10*time.Minute {
			t.Errorf("got an idle time of %v, a last frame of kind %c, and %v", idle, last, err)
		}
	})
	for _, damage := range []string{"\x08{b}text", "\x07{a}text", "\xff\xff\xff\xff\xff\xff\xff\xff"} {
		_, _, err := play(t, []byte(strings.Replace(string(sample), "\x07{b}text", damage, 1)))
		wantError(t, err, "kind 'A'")
	}
}

package traffic

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"shoal/e2e/internal/wire"
)

// ledgerSeeds is how many keys a ledger starts with, to delete one by one.
const ledgerSeeds = 1000

// Ledger runs numbered transactions in one hash tag. Number n appends n to a
// list, raises a counter, creates a key and deletes another. None is repeated, so
// the list says what every other key must hold, and a transaction that was lost,
// torn, or applied twice shows.
type Ledger struct {
	tag     string
	client  *Client
	cancel  context.CancelFunc
	running sync.WaitGroup
	served  atomic.Int64
	acked   []int
	sent    int
}

// StartLedger writes the keys to delete and starts the transactions. The caller must Stop it.
func StartLedger(seeds []string, tag string, timeout time.Duration) (*Ledger, error) {
	l := &Ledger{tag: tag, client: NewClient(seeds, timeout)}
	defer l.client.Close()
	command := []string{"MSET"}
	for n := range ledgerSeeds {
		command = append(command, l.key("old", n), "1")
	}
	if _, err := l.client.Insist(timeout, command...); err != nil {
		return nil, err
	}
	l.client = NewClient(seeds, GiveUp)
	ctx, cancel := context.WithCancel(context.Background())
	l.cancel = cancel
	l.running.Go(func() {
		defer l.client.Close()
		for ; ctx.Err() == nil; time.Sleep(2 * pace) {
			l.transact()
		}
	})
	return l, nil
}

func (l *Ledger) key(kind string, n int) string { return fmt.Sprintf("{%s}%s:%d", l.tag, kind, n) }

func (l *Ledger) transact() {
	list, n := l.key("list", 0), l.sent
	if _, err := l.client.Do("EXISTS", list); err != nil { // finds the owner
		return
	}
	l.sent++
	reply, err := l.client.send(l.client.addr, [][]string{
		{"MULTI"}, {"RPUSH", list, strconv.Itoa(n)}, {"INCR", l.key("count", 0)},
		{"SET", l.key("new", n), "1"}, {"DEL", l.key("old", n)}, {"EXEC"},
	})
	if err == nil && reply.IsAggregate() {
		l.acked = append(l.acked, n)
		l.served.Add(1)
	}
}

// Served returns the number of acknowledged transactions.
func (l *Ledger) Served() int { return int(l.served.Load()) }

// Stop ends the transactions. It may be called again.
func (l *Ledger) Stop() {
	l.cancel()
	l.running.Wait()
}

// Audit stops the ledger, checks its keys and returns how many there are.
func (l *Ledger) Audit(timeout time.Duration) (keys int, err error) {
	l.Stop()
	client := NewClient(l.client.seeds, timeout)
	defer client.Close()
	read := []string{"MGET", l.key("count", 0)}
	for n := range max(l.sent, ledgerSeeds) {
		read = append(read, l.key("new", n), l.key("old", n))
	}
	list, err := client.Insist(timeout, "LRANGE", l.key("list", 0), "0", "-1")
	if err != nil {
		return 0, err
	}
	values, err := client.Insist(timeout, read...)
	if err != nil {
		return 0, err
	}
	if keys, err = l.compare(list.Elems, values.Elems[0], values.Elems[1:]); err != nil {
		return 0, fmt.Errorf("in {%s}, of %d transactions: %w", l.tag, l.sent, err)
	}
	return keys, nil
}

func (l *Ledger) compare(list []wire.Reply, count wire.Reply, pairs []wire.Reply) (keys int, err error) {
	var ran []int
	for i, element := range list {
		n, _ := element.Int()
		if i > 0 && int(n) <= ran[i-1] {
			return 0, fmt.Errorf("%d ran after %d", n, ran[i-1])
		}
		ran = append(ran, int(n))
	}
	for _, n := range l.acked {
		if _, found := slices.BinarySearch(ran, n); !found {
			return 0, fmt.Errorf("%d was acknowledged and is lost", n)
		}
	}
	if count.Text != strconv.Itoa(len(ran)) {
		return 0, fmt.Errorf("%d ran and the counter is %s", len(ran), count)
	}
	keys = 2 // the list and the counter
	for n := range len(pairs) / 2 {
		_, did := slices.BinarySearch(ran, n)
		created, kept := !pairs[2*n].Nil, !pairs[2*n+1].Nil
		if created != did || kept != (!did && n < ledgerSeeds) {
			return 0, fmt.Errorf("%d ran: %t; its new key exists: %t; its old key exists: %t", n, did, created, kept)
		}
		if created || kept {
			keys++
		}
	}
	return keys, nil
}

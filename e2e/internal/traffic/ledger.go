package traffic

import (
	"cmp"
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
	// sentAt is by number, and ackedAt in the order of acked.
	sentAt, ackedAt []time.Time
}

// StartLedger writes the keys to delete and starts the transactions. The caller must Stop it.
func StartLedger(seeds []string, tag string, timeout time.Duration) (*Ledger, error) {
	return StartLedgerIn(0, seeds, tag, timeout)
}

// StartLedgerIn is StartLedger in any database.
func StartLedgerIn(database int, seeds []string, tag string, timeout time.Duration) (*Ledger, error) {
	l := &Ledger{tag: tag, client: NewClient(seeds, timeout)}
	l.client.database = database
	defer l.client.Close()
	command := []string{"MSET"}
	for n := range ledgerSeeds {
		command = append(command, l.key("old", n), "1")
	}
	if _, err := l.client.Insist(timeout, command...); err != nil {
		return nil, err
	}
	l.client = l.newClient(GiveUp)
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

func (l *Ledger) newClient(timeout time.Duration) *Client {
	client := NewClient(l.client.seeds, timeout)
	client.database = l.client.database
	return client
}

func (l *Ledger) key(kind string, n int) string { return fmt.Sprintf("{%s}%s:%d", l.tag, kind, n) }

func (l *Ledger) transact() {
	list, n := l.key("list", 0), l.sent
	if _, err := l.client.Do("EXISTS", list); err != nil { // finds the owner
		return
	}
	l.sent, l.sentAt = l.sent+1, append(l.sentAt, time.Now())
	reply, err := l.client.send(l.client.addr, [][]string{
		{"MULTI"}, {"RPUSH", list, strconv.Itoa(n)}, {"INCR", l.key("count", 0)},
		{"SET", l.key("new", n), "1"}, {"DEL", l.key("old", n)}, {"EXEC"},
	})
	if err == nil && reply.IsAggregate() {
		l.acked, l.ackedAt = append(l.acked, n), append(l.ackedAt, time.Now())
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
	client := l.newClient(timeout)
	defer client.Close()
	// An unanswered transaction may still run, so all is read at one moment.
	read := [][]string{{"MULTI"}, {"LRANGE", l.key("list", 0), "0", "-1"}, append([]string{"MGET"}, l.values()...), {"EXEC"}}
	reply, err := insist(timeout, func() (wire.Reply, error) { return client.transact(l.key("list", 0), read) })
	if err != nil {
		return 0, fmt.Errorf("reading back {%s}: %w", l.tag, err)
	}
	list, values := reply.Elems[0].Elems, reply.Elems[1].Elems
	if keys, err = l.compare(list, values[0], values[1:]); err != nil {
		return 0, fmt.Errorf("in {%s}, of %d transactions: %w", l.tag, l.sent, err)
	}
	return keys, nil
}

// values returns the counter's key, and then the new and the old key of each transaction.
func (l *Ledger) values() []string {
	keys := []string{l.key("count", 0)}
	for n := range max(l.sent, ledgerSeeds) {
		keys = append(keys, l.key("new", n), l.key("old", n))
	}
	return keys
}

// Erase stops the ledger and deletes its keys.
func (l *Ledger) Erase(timeout time.Duration) error {
	l.Stop()
	client := l.newClient(timeout)
	defer client.Close()
	_, err := client.Insist(timeout, append([]string{"DEL", l.key("list", 0)}, l.values()...)...)
	return err
}

func (l *Ledger) compare(list []wire.Reply, count wire.Reply, pairs []wire.Reply) (keys int, err error) {
	ran, latest := map[int]bool{}, -1
	for _, element := range list {
		n, _ := strconv.Atoi(element.Text)
		if ran[n] {
			return 0, fmt.Errorf("%d ran twice", n)
		}
		// An unanswered one may have waited on a connection that was given up.
		if _, acked := slices.BinarySearch(l.acked, n); acked && n < latest {
			return 0, fmt.Errorf("%d ran after %d", n, latest)
		}
		ran[n], latest = true, max(latest, n)
	}
	if lost := slices.DeleteFunc(slices.Clone(l.acked), func(n int) bool { return ran[n] }); len(lost) > 0 {
		return 0, fmt.Errorf("%d were acknowledged and are lost, from %d to %d", len(lost), lost[0], lost[len(lost)-1])
	}
	if cmp.Or(count.Text, "0") != strconv.Itoa(len(ran)) {
		return 0, fmt.Errorf("%d ran and the counter is %s", len(ran), count)
	}
	keys = 2 // the list and the counter
	for n := range len(pairs) / 2 {
		did := ran[n]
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

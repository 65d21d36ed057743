package traffic

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"shoal/e2e/internal/wire"
)

const accounts = 5

// balances start at 0, and so always add up to that.
type balances [accounts]int64

// transfer moves an amount between two accounts and leaves a receipt, in a key of its own.
// One without a receipt only reads every account.
type transfer struct {
	from, to int
	amount   int64
	receipt  string
}

// statement is what a client was told: of a transfer, the two new balances.
type statement struct {
	known, refused bool
	saw            balances
}

var bankModel = porcupine.Model{
	Init: func() any { return balances{} },
	Step: func(state, input, output any) (bool, any) {
		now, in, out := state.(balances), input.(transfer), output.(statement)
		if in.receipt == "" {
			return out.saw == now, now
		}
		now[in.from] -= in.amount
		now[in.to] += in.amount
		return !out.known || out.saw[in.from] == now[in.from] && out.saw[in.to] == now[in.to], now
	},
}

// The scripts declare no keys. Each value that they write follows from one that they have read.
const (
	transferScript = `local from, to = (redis.call('GET', ARGV[1]) or 0) - ARGV[3], (redis.call('GET', ARGV[2]) or 0) + ARGV[3]
redis.call('SET', ARGV[1], from)
redis.call('SET', ARGV[2], to)
redis.call('INCR', ARGV[4])
return {from, to}`
	readScript = `local all = {}
for i, account in ipairs(ARGV) do all[i] = redis.call('GET', account) end
return all`
)

// Bank moves money between accounts on any shards, by MULTI and by script, while readers
// look at them all. Its clients take the address that they are given for one server.
type Bank struct {
	addr, name string
	began      time.Time
	cancel     context.CancelFunc
	running    sync.WaitGroup
	served     atomic.Int64

	mu    sync.Mutex
	ops   []porcupine.Operation
	wrong error
}

// StartBank starts a client for each timeout. Every other one only reads. The caller must Stop them.
func StartBank(addr, name string, timeouts ...time.Duration) *Bank {
	ctx, cancel := context.WithCancel(context.Background())
	b := &Bank{addr: addr, name: name, began: time.Now(), cancel: cancel}
	for id, timeout := range timeouts {
		b.running.Go(func() {
			client := NewClient([]string{addr}, timeout)
			defer client.Close()
			for n, answered := 0, true; ctx.Err() == nil; n++ {
				var in transfer
				// Each unanswered transfer doubles the audit's search, so a client that is not served only reads.
				if id%2 == 0 && answered {
					in = transfer{from: rand.IntN(accounts), amount: 1 + rand.Int64N(1e6), receipt: fmt.Sprintf("%s:receipt:%d.%d", name, id, n)}
					in.to = (in.from + 1 + rand.IntN(accounts-1)) % accounts
				}
				answered = b.run(client, id, in)
				time.Sleep(rand.N(10 * pace))
			}
		})
	}
	return b
}

func (b *Bank) accounts() (keys []string) {
	for i := range accounts {
		keys = append(keys, fmt.Sprintf("%s:account:%d", b.name, i))
	}
	return keys
}

func (b *Bank) commands(in transfer, byScript bool) [][]string {
	keys, amount := b.accounts(), strconv.FormatInt(in.amount, 10)
	switch {
	case in.receipt == "" && byScript:
		return [][]string{append([]string{"EVAL", readScript, "0"}, keys...)}
	case in.receipt == "":
		return [][]string{append([]string{"MGET"}, keys...)}
	case byScript:
		return [][]string{{"EVAL", transferScript, "0", keys[in.from], keys[in.to], amount, in.receipt}}
	}
	return [][]string{{"MULTI"}, {"DECRBY", keys[in.from], amount}, {"INCRBY", keys[in.to], amount}, {"INCR", in.receipt}, {"EXEC"}}
}

func (b *Bank) run(client *Client, id int, in transfer) (answered bool) {
	call := b.now()
	reply, err := client.send(b.addr, b.commands(in, rand.IntN(2) == 0))
	op := porcupine.Operation{ClientId: id, Input: in, Call: call, Return: b.now()}
	switch {
	case err == nil && reply.Err() == nil:
		op.Output = statement{known: true, saw: b.read(in, reply.Elems)}
	case in.receipt == "":
		return false
	case errors.Is(err, ErrUnknown):
		op.Output, op.Return = statement{}, math.MaxInt64
	default:
		op.Output = statement{refused: true}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ops = append(b.ops, op)
	return op.Return != math.MaxInt64
}

func (b *Bank) now() int64 { return int64(time.Since(b.began)) }

// read takes the balances out of an answer. A reader must see the total that there always is.
func (b *Bank) read(in transfer, values []wire.Reply) (saw balances) {
	order := []int{in.from, in.to}
	if in.receipt == "" {
		order = order[:0]
		for account := range accounts {
			order = append(order, account)
		}
	} else {
		b.served.Add(1)
	}
	var total int64
	sound := len(values) >= len(order)
	for i := 0; sound && i < len(order); i++ {
		balance, err := strconv.ParseInt(values[i].Text, 10, 64)
		saw[order[i]], total, sound = balance, total+balance, err == nil || values[i].Nil
	}
	if !sound || in.receipt == "" && total != 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.wrong == nil {
			b.wrong = fmt.Errorf("at %v, %+v got %v", time.Since(b.began), in, values)
		}
	}
	return saw
}

// Served returns the number of acknowledged transfers.
func (b *Bank) Served() int { return int(b.served.Load()) }

// Stop ends the clients. It may be called again.
func (b *Bank) Stop() {
	b.cancel()
	b.running.Wait()
}

// Audit stops the clients, checks what they were told, and deletes the keys. It says what it has checked.
func (b *Bank) Audit(timeout, checkTimeout time.Duration) (checked string, err error) {
	b.Stop()
	keys := b.accounts()
	for _, op := range b.ops {
		if receipt := op.Input.(transfer).receipt; receipt != "" {
			keys = append(keys, receipt)
		}
	}
	client := NewClient([]string{b.addr}, timeout)
	defer client.Close()
	// An unanswered transfer may still run, so all is read at one moment.
	call := b.now()
	reply, err := client.Insist(timeout, append([]string{"MGET"}, keys...)...)
	if err != nil {
		return "no transfers", fmt.Errorf("reading back %s: %w", b.name, err)
	}
	b.ops = append(b.ops, porcupine.Operation{Input: transfer{}, Output: statement{known: true, saw: b.read(transfer{}, reply.Elems)}, Call: call, Return: b.now()})
	receipts := map[string]string{}
	for i := accounts; i < len(keys); i++ {
		receipts[keys[i]] = reply.Elems[i].Text
	}
	if err := errors.Join(b.wrong, checkTransfers(b.ops, receipts, checkTimeout)); err != nil {
		return "no transfers", fmt.Errorf("in %s: %w", b.name, err)
	}
	_, err = client.Insist(timeout, append([]string{"DEL"}, keys...)...)
	return fmt.Sprintf("%d acknowledged transfers of %d, with %d reads of all accounts", b.Served(), len(receipts), len(b.ops)-len(receipts)), err
}

// checkTransfers learns from the receipts which transfers have run. The history of those must be linearizable.
func checkTransfers(ops []porcupine.Operation, receipts map[string]string, timeout time.Duration) error {
	for _, op := range ops {
		in, out := op.Input.(transfer), op.Output.(statement)
		if runs := receipts[in.receipt]; in.receipt != "" && (runs != "" || out.known) && (runs != "1" || out.refused) {
			return fmt.Errorf("%+v, at %v, was told %+v, and its receipt counts %q runs", in, time.Duration(op.Call), out, runs)
		}
	}
	ran := slices.DeleteFunc(slices.Clone(ops), func(op porcupine.Operation) bool {
		receipt := op.Input.(transfer).receipt
		return receipt != "" && receipts[receipt] == ""
	})
	return linearize(bankModel, ran, "the accounts", timeout)
}

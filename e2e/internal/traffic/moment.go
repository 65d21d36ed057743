package traffic

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"shoal/e2e/internal/wire"
)

// AuditCopy checks another cluster, which is to hold the keys of a stopped ledger as they
// were at a moment: each transaction that had been acknowledged, and none sent more than precision later.
func (l *Ledger) AuditCopy(seeds []string, moment time.Time, precision, timeout time.Duration) error {
	then := &Ledger{tag: l.tag, client: NewClient(seeds, timeout), cancel: func() {}, sent: l.sent}
	then.client.database = l.client.database
	for i, n := range l.acked {
		if !l.ackedAt[i].After(moment) {
			then.acked = append(then.acked, n)
		}
	}
	if _, err := then.Audit(timeout); err != nil {
		return err
	}
	defer then.client.Close()
	list, err := then.client.Insist(timeout, "LRANGE", l.key("list", 0), "0", "-1")
	late := slices.IndexFunc(list.Elems, func(element wire.Reply) bool {
		n, _ := strconv.Atoi(element.Text)
		return l.sentAt[n].Sub(moment) > precision
	})
	if late >= 0 {
		return fmt.Errorf("in {%s}, %s is there, and was sent later", l.tag, list.Elems[late].Text)
	}
	return err
}

// AuditCopy checks that another cluster, which nobody writes to, has no transfer in part.
func (b *Bank) AuditCopy(seeds []string, timeout time.Duration) error {
	client := NewClient(seeds, timeout)
	defer client.Close()
	var total int64
	for _, account := range b.accounts() {
		reply, err := client.Insist(timeout, "GET", account)
		if err != nil {
			return err
		}
		balance, _ := strconv.ParseInt(reply.Text, 10, 64) // One that is missing has 0.
		total += balance
	}
	if total != 0 {
		return fmt.Errorf("the accounts of %s add up to %d", b.name, total)
	}
	return nil
}

package chaos

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

const (
	mixRate = 300
	ledgers = 5
	// databases is how many the ledgers are spread over.
	databases = 3
	// registers is the number of keys whose histories must be linearizable.
	registers = 2
)

// load is what the clients do. The mix has the same keys throughout. The ledgers,
// the bank and the history grow as they run, so each round has its own.
type load struct {
	seeds   []string
	mix     *traffic.Mix
	ledgers []*traffic.Ledger
	history *traffic.History
	// The bank's clients use the proxy, which no fault strikes.
	proxy *proc.Server
	bank  *traffic.Bank
}

func startLoad(t *testing.T, c *cluster) *load {
	rig.Check(t, c.fillSlots())
	l := &load{seeds: c.addrs, mix: traffic.StartMix(c.addrs, mixRate)}
	l.mix.Stop()
	l.proxy = proc.Run(t, proc.Options{Seeds: c.addrs})
	return l
}

func (l *load) begin(round int) error {
	l.ledgers = nil
	for i := range ledgers {
		ledger, err := traffic.StartLedgerIn(i%databases, l.seeds, fmt.Sprintf("ledger%d.%d", round, i), patience)
		if err != nil {
			return err
		}
		l.ledgers = append(l.ledgers, ledger)
	}
	var keys []string
	for i := range registers {
		keys = append(keys, fmt.Sprintf("register%d.%d", round, i))
	}
	l.history = traffic.StartHistory(l.seeds, keys, traffic.GiveUp, traffic.GiveUp, 2*longestFault, 2*longestFault)
	l.bank = traffic.StartBank(l.proxy.Addr(), fmt.Sprintf("bank%d", round), traffic.GiveUp, traffic.GiveUp, 2*longestFault, 2*longestFault, 2*longestFault)
	l.mix.Resume()
	return nil
}

func (l *load) stop() {
	for _, ledger := range l.ledgers {
		ledger.Stop()
	}
	l.history.Stop()
	l.bank.Stop()
	l.mix.Stop()
}

// audit waits until the clients are served again, stops them and checks what they were told.
// It calls stopped while the round's keys are still there.
func (l *load) audit(stopped func() error) (checked string, err error) {
	transactions := 0
	for _, ledger := range l.ledgers {
		if err := awaitMore("transactions", ledger.Served); err != nil {
			return "nothing", err
		}
		transactions += ledger.Served()
	}
	if err := awaitMore("transfers across shards", l.bank.Served); err != nil {
		return "nothing", err
	}
	l.stop()
	err = stopped()
	for _, ledger := range l.ledgers {
		_, wrong := ledger.Audit(patience)
		err = errors.Join(err, wrong, ledger.Erase(patience))
	}
	operations, wrong := l.history.Check(10 * time.Minute)
	transfers, unsound := l.bank.Audit(patience, 10*time.Minute)
	report, failed := l.mix.Finish(patience)
	if err = errors.Join(err, wrong, unsound, failed); len(report.Wrong) > 0 {
		const shown = 5
		err = errors.Join(err, fmt.Errorf("%d counters were wrong:\n%s", len(report.Wrong), strings.Join(report.Wrong[:min(shown, len(report.Wrong))], "\n")))
	}
	return fmt.Sprintf("%d transactions, %d accesses to registers, %s, and %d raises of counters so far", transactions, operations, transfers, report.Writes), err
}

func awaitMore(what string, served func() int) error {
	before := served()
	return proc.Poll(patience, func() error {
		if served() == before {
			return errors.New("a healthy cluster takes no " + what)
		}
		return nil
	})
}

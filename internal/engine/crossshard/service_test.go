package crossshard

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"shoal/internal/engine/admission"
	"shoal/internal/engine/twophase"
	"shoal/internal/engine/watch"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// reader is a Branch that holds nothing, and only reads.
type reader struct{ Branch }

func (reader) Begin(context.Context, Client, *Locks) error      { return nil }
func (reader) Run(*Step, *watch.Set) ([]byte, error)            { return []byte("+OK\r\n"), nil }
func (reader) Coverage() uint64                                 { return 0 }
func (reader) Wrote() bool                                      { return false }
func (reader) Withdraw() (*twophase.Share, func(replog.Ticket)) { return nil, nil }
func (reader) End()                                             {}

// link is a Courier that knows one other node, and loses the first message of a kind without a word.
type link struct {
	to    topology.NodeID
	queue chan []byte
	loses twophase.MessageKind
	once  sync.Once
}

func (l *link) Send(to topology.NodeID, write func([]byte) []byte) {
	data, lost := write(nil), false
	if twophase.MessageKind(data[0]) == l.loses {
		l.once.Do(func() { lost = true })
	}
	if to == l.to && !lost {
		l.queue <- data
	}
}

func TestAHomeDoesNotWaitInVain(t *testing.T) {
	for name, c := range map[string]struct {
		loses twophase.MessageKind
		// homeIs is the master of the home shard, as the participant knows it.
		homeIs   topology.NodeID
		attempts int
	}{
		"the results are lost":                    {results, "h", 2},
		"a reader's vote is lost":                 {twophase.VoteRead, "h", 2},
		"the participant knows an earlier master": {0, "former", 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithCancel(t.Context())
				var running sync.WaitGroup
				defer running.Wait()
				defer stop()
				out, back := &link{to: "p", queue: make(chan []byte, 16)}, &link{to: "h", queue: make(chan []byte, 16), loses: c.loses}
				start := func(own int, homeIs topology.NodeID, sends *link, peer *link) *Service {
					shards := []admission.Shard{{ID: "P", Epoch: 1, Master: "p", HasKeys: true}, {ID: "H", Epoch: 2, Master: homeIs, HasKeys: true}}
					routes, control := &admission.Routes{Shards: shards, Own: shards[own], Leading: true}, admission.New()
					routes.Slots[0].Status = admission.Elsewhere
					control.SetRoutes(routes)
					s := New(Parts{
						Ledger: new(twophase.Ledger), Clock: new(logmark.Clock), Log: replog.NewLog(), Gate: new(replog.Gate), Control: control,
						NewBranch: func() Branch { return reader{} }, Courier: sends,
					})
					running.Go(func() { s.passGate(ctx) })
					running.Go(func() { serve(ctx, s, sends.to, peer.queue) })
					return s
				}
				home := start(1, "h", out, back)
				start(0, c.homeIs, back, out)

				attempts := 0
				_, err := home.Transact(ctx, &Transaction{}, func(a *Attempt) error {
					attempts++
					a.Send(0, nil, &Step{Args: [][]byte{[]byte("GET")}})
					return a.Prepare()
				})
				if err != nil || attempts != c.attempts {
					t.Errorf("got %v after %d attempts, want success after %d", err, attempts, c.attempts)
				}
			})
		})
	}
}

// serve stands in for Run, whose pulse is not of the test's clock.
func serve(ctx context.Context, s *Service, from topology.NodeID, messages <-chan []byte) {
	for {
		select {
		case data := <-messages:
			_ = s.Receive(from, data)
		case <-time.After(100 * time.Millisecond):
			s.review()
		case <-ctx.Done():
			return
		}
	}
}

package replication

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"shoal/internal/engine/admission"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
	"shoal/internal/wire/feedwire"
	"shoal/storage"
)

// maxReaders bounds a node's links to readers of the change feed, with those of their copies.
const maxReaders = 64

// drainPatience is how long a node that is stopping waits for its readers.
const drainPatience = 2 * time.Second

// FeedServer is a master's side of the change feed. Its links get only what has passed the
// gate, and end with the node's term. They are no replicas: nothing counts or waits for them.
type FeedServer struct {
	Replicator *Replicator
	Keys       *storage.Keyspace
	Gate       *replog.Gate
	// HoldAttempts returns once no transaction across shards is open here, and keeps it so until release.
	HoldAttempts func(context.Context) (release func(), err error)
}

// ReaderStatus describes one reader of the change feed.
type ReaderStatus struct {
	Name, IP string
	// Behind counts the bytes of the log that it has not been sent.
	Behind int64
}

// readerStatus needs repl.mu.
func (repl *Replicator) readerStatus() (all []ReaderStatus) {
	for _, r := range repl.readers {
		if r.online() {
			all = append(all, ReaderStatus{r.reads.Name, r.IP, r.sender.reader.Lag()})
		}
	}
	return all
}

// drainReaders stops the writes for good and lets the readers have the rest of the log, since
// a restart keeps no backlog.
func (repl *Replicator) drainReaders() {
	lagging := func() (some, behind bool) {
		repl.mu.Lock()
		defer repl.mu.Unlock()
		all := repl.readerStatus()
		return len(all) > 0, slices.ContainsFunc(all, func(r ReaderStatus) bool { return r.Behind > 0 })
	}
	if some, _ := lagging(); !some {
		return
	}
	repl.Admission.PauseWrites()
	repl.Data.Barrier()
	repl.Log.Flush()
	for deadline := time.Now().Add(min(drainPatience, repl.settings().ShutdownTimeout)); time.Now().Before(deadline); time.Sleep(gatherFor) {
		if _, behind := lagging(); !behind {
			return
		}
	}
}

// Leads returns the shard that the node serves as master, as the feed names it, or "".
func (s *FeedServer) Leads() string {
	switch state := s.Replicator.Admission.State(); {
	case state.Replica, state.Loading, state.Routes != nil && !state.Routes.Leading:
		return ""
	case state.Routes == nil:
		return feedwire.Lone
	default:
		return feedwire.Short(state.Routes.Own.ID)
	}
}

// slotsThatAre returns every slot on a node outside a cluster.
func (s *FeedServer) slotsThatAre(statuses ...admission.Status) topology.SlotSet {
	if routes := s.Replicator.Admission.State().Routes; routes != nil {
		return routes.Having(statuses...)
	}
	return topology.AllSlots()
}

// serve runs work on a new link. An error of work's is returned only if the link is still sound.
func (s *FeedServer) serve(conn net.Conn, reader feedwire.Reader, work func(*replica, replog.Era) error) error {
	repl := s.Replicator
	r := &replica{replicator: repl, conn: conn, reads: reader, resumed: true}
	if err := errors.Join(setName(&r.reads.ID, "id", []byte(reader.ID)), setName(&r.reads.Name, "name", []byte(reader.Name))); err != nil || reader.ID == "" {
		return errors.New("a reader's id and name must each be one short word")
	}
	if remote := conn.RemoteAddr(); remote != nil {
		r.IP, _, _ = net.SplitHostPort(remote.String())
	}
	r.sender, r.pacer = newSender(r, nil), newPacer(r, repl.Log.End())
	r.copiedAt.Store(-int64(stalledAfter))
	r.ctx, r.drop = context.WithCancelCause(repl.ctx)
	era := s.Gate.Era()
	if err := s.attach(r); err != nil {
		r.drop(nil)
		return err
	}
	defer repl.detachReader(r)
	var listening sync.WaitGroup
	listening.Go(func() { r.drop(r.awaitSilence()) })
	stopClosing := context.AfterFunc(r.ctx, func() { _ = conn.Close() })
	err := work(r, era)
	if stopClosing() && err != nil && r.phase.Load() == int32(awaitingSnapshot) {
		_, _ = fmt.Fprintf(r.sender, "-TRYAGAIN %v\r\n", err) // The link ends either way.
	} else if err != nil {
		r.drop(err)
		repl.Logger.Info("lost a reader of the change feed", "name", reader.Name, "ip", r.IP, "reason", context.Cause(r.ctx))
	}
	_ = conn.Close()
	listening.Wait()
	return nil
}

func (s *FeedServer) attach(r *replica) error {
	repl := s.Replicator
	repl.StartMarks()
	repl.mu.Lock()
	defer repl.mu.Unlock()
	switch {
	case !repl.leading || repl.ctx.Err() != nil || s.Leads() != r.reads.Shard:
		return errors.New("this node does not serve as the master of that shard")
	case len(repl.readers) >= maxReaders:
		return fmt.Errorf("this node already has %d links to readers of the change feed", maxReaders)
	}
	repl.readers = append(repl.readers, r)
	repl.workers.Add(1)
	return nil
}

func (repl *Replicator) detachReader(r *replica) {
	defer repl.workers.Done()
	repl.mu.Lock()
	defer repl.mu.Unlock()
	repl.readers = slices.DeleteFunc(repl.readers, func(other *replica) bool { return other == r })
	repl.aloneSince = time.Now()
}

// awaitSilence returns once a reader has hung up, or sent nothing for repl-timeout. What it sends means nothing.
func (r *replica) awaitSilence() (err error) {
	for buf := make([]byte, 64); err == nil; {
		if err = r.conn.SetReadDeadline(time.Now().Add(r.replicator.settings().ReplTimeout)); err == nil {
			_, err = r.conn.Read(buf)
		}
	}
	return err
}

// passGate returns once all that is logged has passed the gate in an era.
func (s *FeedServer) passGate(r *replica, era replog.Era) error {
	log := s.Replicator.Log
	ticket := replog.Ticket{Era: era, After: log.End()}
	log.Flush()
	if err := s.Gate.Wait(r.ctx, ticket); err != nil {
		return err
	}
	return context.Cause(r.ctx) // A term's end opens the gate, but drops the links first.
}

// answer sends a link's first line.
func answer[T feedwire.Start | feedwire.Cut](r *replica, reply T) error {
	text, err := json.Marshal(reply)
	if err == nil {
		_, err = fmt.Fprintf(r.sender, "+%s\r\n", text)
	}
	return err
}

package replication

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"

	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

// maxReplicaRequest bounds what a replica may say at once on its link.
const maxReplicaRequest = 4 << 10

// listen reads the replica's acknowledgements until the link fails.
func (r *replica) listen() error {
	var (
		parser = resp.Parser{MaxBulk: maxReplicaRequest}
		buf    = make([]byte, 0, maxReplicaRequest)
		args   [][]byte
	)
	for len(buf) < cap(buf) {
		n, err := r.conn.Read(buf[len(buf):cap(buf)])
		if err != nil {
			return err
		}
		r.heard.Store(uptime())
		rest := buf[:len(buf)+n]
		for {
			if args, n, err = parser.Parse(rest, args[:0]); err != nil {
				return err
			}
			if n == 0 {
				break
			}
			if err := r.hear(args); err != nil {
				return err
			}
			rest = rest[n:]
		}
		buf = append(buf[:0], rest...)
	}
	return errors.New("it sent an oversized request")
}

// hear acts on one request. A reply would corrupt the stream, so there is none.
func (r *replica) hear(args [][]byte) error {
	is := func(i int, word string) bool { return i+1 < len(args) && bytes.EqualFold(args[i], []byte(word)) }
	switch {
	case !is(0, "REPLCONF"):
	case is(1, memberOption):
		r.leave()
		if err := r.join(string(args[2])); err != nil {
			return fmt.Errorf("its new incarnation was refused: %w", err)
		}
	case is(1, "ACK"):
		r.hearAck(args[2], args[3:])
	}
	return nil
}

// hearAck takes an applied offset, and the pairs of a word and a number after it.
func (r *replica) hearAck(applied []byte, more [][]byte) {
	advance := func(known *atomic.Int64, offset []byte) {
		if p, ok := r.position(offset); ok && p > known.Load() {
			known.Store(p)
		}
	}
	logged := applied
	for ; len(more) >= 2; more = more[2:] {
		switch word := more[0]; {
		case bytes.EqualFold(word, []byte(ackSynced)):
			advance(&r.synced, more[1])
		case bytes.EqualFold(word, []byte(ackLogged)):
			logged = more[1]
		case bytes.EqualFold(word, []byte(ackArriving)):
			r.tell(Link.Arriving)
		}
	}
	advance(&r.acked, applied)
	if p, ok := r.position(logged); ok {
		r.tell(func(member Link) {
			r.logged = replog.Position(p)
			member.Acked(r.logged)
		})
	}
	r.noteFirst()
	r.replicator.acks.Fire()
}

// position translates an acknowledged offset. It refuses one that this link
// cannot have brought the replica to.
func (r *replica) position(offset []byte) (p int64, ok bool) {
	n, ok := resp.ParseInt(offset)
	origin := r.origin.Load()
	if !ok || n < 0 || n > int64(r.replicator.Log.End())-origin || phase(r.phase.Load()) == awaitingSnapshot {
		return 0, false
	}
	return origin + n, true
}

package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"shoal/internal/operator/exclusive"
	"shoal/internal/wire/remote"
)

// targetLink is a connection to one master of the target.
type targetLink struct {
	client *redis.Client
	conn   *redis.Conn
	// kill ends the latest connection on the server's side.
	kill request
}

func (l *targetLink) close() {
	if l.conn != nil {
		_ = l.conn.Close() // it is broken, or idle
		l.conn = nil
	}
}

// open first makes sure that the last connection is gone: a step still waiting
// in it could otherwise run after its receipt was found missing.
func (l *targetLink) open(ctx context.Context) error {
	for l.kill != nil {
		killed, err := l.client.Do(ctx, l.kill...).Int()
		if err != nil {
			return err
		}
		if killed == 0 {
			l.kill = nil
		}
	}
	l.conn = l.client.Conn()
	info, err := l.conn.ClientInfo(ctx).Result()
	if err == nil {
		err = l.conn.ClientSetName(ctx, exclusive.Import.ClientName()).Err()
	}
	if err != nil {
		l.close()
		return err
	}
	l.kill = request{"CLIENT", "KILL", "ID", info.ID, "ADDR", info.Addr}
	return nil
}

// send runs each step, or, if it may have run already, reads its receipt.
func (l *targetLink) send(ctx context.Context, steps []*step, receipt string) (failure error) {
	if l.conn == nil {
		if err := l.open(ctx); err != nil {
			return err
		}
	}
	pipe := l.conn.Pipeline()
	sent := make([][]*redis.Cmd, len(steps))
	for i, s := range steps {
		for _, r := range s.wire(receipt) {
			sent[i] = append(sent[i], pipe.Do(ctx, r...))
		}
	}
	_, _ = pipe.Exec(ctx) // each command holds its own error
	for i, s := range steps {
		err := s.settle(sent[i], receipt)
		if isFatal(err) {
			return err
		}
		if err != nil && !errors.As(err, new(redis.Error)) {
			s.unsure = s.once
			l.close()
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// wire returns what to send, which leaves the connection in database 0.
func (s *step) wire(receipt string) []request {
	if s.unsure {
		return []request{{"GET", receiptKey(s.slot)}}
	}
	if !s.once && len(s.requests) == 1 {
		return s.requests
	}
	all := append([]request{{"MULTI"}}, s.requests...)
	if s.db != 0 {
		all = append(all, request{selectCommand, 0})
	}
	if s.once {
		all = append(all, request{"SET", receiptKey(s.slot), receipt})
	}
	return append(all, request{"EXEC"})
}

// settle reads the replies to what wire returned.
func (s *step) settle(sent []*redis.Cmd, receipt string) error {
	last := sent[len(sent)-1]
	if err := last.Err(); err != nil && !errors.As(err, new(redis.Error)) {
		return err
	}
	for _, cmd := range sent {
		switch err := cmd.Err(); {
		case err == nil || errors.Is(err, redis.Nil):
		// ASK means a key-by-key move, whose end the step waits for.
		case hasCode(err, "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "READONLY", "MASTERDOWN", "NOREPLICAS"):
			return err
		default:
			return refused(cmd.Args(), err)
		}
	}
	replies := []remote.Reply{remote.ReplyOf(last)}
	switch {
	case s.unsure:
		s.unsure, s.done = false, last.Val() == receipt
		return nil
	case len(sent) > 1:
		if replies = replies[0].List(); len(replies) < len(s.requests) {
			return fatalf("the target gave a faulty answer to EXEC")
		}
	}
	for i, r := range s.requests {
		if err := replies[i].Err(); err != nil {
			return refused(r, err)
		}
		if r[0] != selectCommand {
			s.replies = append(s.replies, replies[i])
		}
	}
	s.done = true
	return nil
}

func refused(r request, err error) error {
	what := fmt.Sprintf("%s", r[0])
	if len(r) > 1 {
		what += fmt.Sprintf(" %.100q", r[1])
	}
	return fatalf("the target refused %s, so it would differ from the source: %w", what, err)
}

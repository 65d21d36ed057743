package engine

import (
	"shoal/internal/engine/crossshard"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// Steps is how a Spec.Split runs a command whose keys are on several shards. Each step
// is a command on keys of one slot, in the selected database. All the steps of a request
// are one transaction, so a rule may look first and write afterwards.
type Steps struct {
	call    *Call
	attempt *crossshard.Attempt
	finally func() error
}

// Step holds its reply once Steps.Wait has returned nil.
type Step = crossshard.Step

// Send queues a step, whose reply will be in the protocol of the command's own. It
// travels with the next Wait, or with the request to prepare.
func (s *Steps) Send(name string, args ...[]byte) *Step {
	w := s.call.worker
	step := &Step{DB: w.tx.DB, Args: append([][]byte{[]byte(name)}, args...), RESP3: s.call.Reply.RESP3, Derived: true, Muted: w.muted}
	spec := w.port.table.Command(step.Args[0])
	keys := spec.AppendKeys(nil, step.Args)
	s.attempt.Send(slots.Of(keys[0]), keys, step)
	return step
}

// SendToAll queues a step on the whole keyspace for every shard.
func (s *Steps) SendToAll(name string, args ...[]byte) []*Step {
	return s.attempt.SendToAll(Step{DB: s.call.Keys.DB, Args: append([][]byte{[]byte(name)}, args...), RESP3: s.call.Reply.RESP3, Derived: true})
}

// Wait runs the steps so far, side by side. A rule must return its error at once.
func (s *Steps) Wait() error { return s.attempt.Wait() }

// Do is Send and Wait. A reply that is an error is returned as one.
func (s *Steps) Do(name string, args ...[]byte) (resp.Frame, error) {
	step := s.Send(name, args...)
	if err := s.Wait(); err != nil {
		return nil, err
	}
	return step.Reply, FirstError(step)
}

// Finally is returned by a rule that needs no more replies to go on. reply writes the
// command's own, or returns an error, once the steps have run. It must not read Call.Args.
func (s *Steps) Finally(reply func() error) error {
	s.finally = reply
	return nil
}

// FirstError returns the first reply that is an error.
func FirstError(steps ...*Step) error {
	for _, step := range steps {
		if step.Reply.Failed() {
			return Error(step.Reply.Text())
		}
	}
	return nil
}

// SumOverKeys is the Split of a command that takes only keys, and counts something of each.
func SumOverKeys(c *Call, s *Steps) error {
	var steps []*Step
	for _, key := range c.Args[1:] {
		steps = append(steps, s.Send(c.Spec.Name, key))
	}
	return s.Finally(func() error { return c.ReplySum(steps) })
}

// ReplySum replies with the sum of the steps' replies.
func (c *Call) ReplySum(steps []*Step) error {
	var sum int64
	for _, step := range steps {
		sum += step.Reply.Int()
	}
	c.Reply.Int(sum)
	return FirstError(steps...)
}

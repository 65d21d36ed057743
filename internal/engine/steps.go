package engine

import (
	"cmp"

	"shoal/internal/base/database"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/crossshard"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// Steps is how a Spec.Split runs a command whose keys are on several shards. Each step
// is a command on keys of one slot, in the selected database. All the steps of a request
// are one transaction, so a rule may look first and write afterwards. An error that
// it returns undoes nothing, so it must find every error before it writes.
type Steps struct {
	call    *Call
	attempt *crossshard.Attempt
	finally func() error
	// copies is what Gather knows of keys so far.
	copies map[database.Key]copied
}

// Step holds its reply once Steps.Wait has returned nil.
type Step = crossshard.Step

// Send queues a step, whose reply will be in the protocol of the command's own. It
// travels with the next Wait, or with the request to prepare. No step blocks.
func (s *Steps) Send(name string, args ...[]byte) *Step {
	step := s.step(name, args)
	spec, _ := s.call.worker.port.table.Find(step.Args) // a rule sends only commands that exist
	keys := spec.AppendKeys(nil, step.Args)
	s.attempt.Send(slots.Of(keys[0]), keys, &step)
	return &step
}

func (s *Steps) step(name string, args [][]byte) Step {
	return Step{DB: s.call.Keys.DB, Args: append([][]byte{[]byte(name)}, args...), RESP3: s.call.Reply.RESP3, Derived: true}
}

// Look is Send for a step that only informs the rule. Its reply is in RESP2, and a missing key raises no event.
func (s *Steps) Look(name string, args ...[]byte) *Step {
	step := s.Send(name, args...)
	step.RESP3, step.Muted = false, true
	return step
}

// SendToAll queues a step on the whole keyspace for every shard.
func (s *Steps) SendToAll(name string, args ...[]byte) []*Step {
	return s.attempt.SendToAll(s.step(name, args))
}

// IsLocal reports whether a step on a key needs no round trip.
func (s *Steps) IsLocal(key []byte) bool { return s.attempt.IsLocal(slots.Of(key)) }

// Routes returns those by which the steps go.
func (s *Steps) Routes() *admission.Routes { return s.attempt.Routes() }

// Wait runs the steps so far, side by side. A rule must return its error at once.
func (s *Steps) Wait() error { return s.attempt.Wait() }

// Await is Wait that also returns the first error among the replies of some steps.
func (s *Steps) Await(steps ...*Step) error {
	if err := s.Wait(); err != nil {
		return err
	}
	return FirstError(steps...)
}

// Finally is returned by a rule that needs no more replies to go on. reply writes the
// command's own, or returns an error, once the steps have run. It must not read Call.Args or Call.Spec.
func (s *Steps) Finally(reply func() error) error {
	s.finally = reply
	return nil
}

// Relay is Finally with the reply of one step.
func (s *Steps) Relay(step *Step) error {
	return s.Finally(func() error { return cmp.Or(FirstError(step), s.call.relay(step.Reply)) })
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

// IsOfType reads the reply to TYPE as Call.Get does a value.
func IsOfType(reply resp.Frame, want string) (found bool, err error) {
	switch string(reply.Text()) {
	case want:
		return true, nil
	case "none":
		return false, nil
	}
	return false, ErrWrongType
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

// Proxied reports whether the command came through a proxy, whose clients see one
// server, or is a step of one that did.
func (c *Call) Proxied() bool { return c.Client != nil && c.Client.Spanning != clients.Local }

package command

import (
	"slices"
	"strings"

	"shoal/internal/resp"
)

// transaction is what a client has queued since MULTI.
type transaction struct {
	requests []Request
	size     int
	// A transaction cannot have both, since a batch may wait for slots.
	batched, locks bool
	// doomed means that a request was refused, so EXEC will run none.
	doomed bool
}

func transactionCommands() []*Spec {
	const flags = NoScript | Loading | Stale | Immediate
	return []*Spec{{
		Name: "MULTI", Arity: 1, Flags: flags | Fast | NoMulti | AllowBusy, Group: Transactions,
		Summary: "Starts to queue commands for EXEC.",
		Run: func(c *Call) error {
			c.Client.transaction = &transaction{}
			c.Reply.OK()
			return nil
		},
	}, {
		Name: "DISCARD", Arity: 1, Flags: flags | Fast | AllowBusy, Group: Transactions,
		Summary: "Drops the queued commands.",
		Run: func(c *Call) error {
			if c.Client.endTransaction() == nil {
				return Error("ERR DISCARD without MULTI")
			}
			c.Reply.OK()
			return nil
		},
	}, {
		Name: "EXEC", Arity: 1, Flags: flags | SkipSlowlog, Group: Transactions,
		Summary:    "Runs the queued commands, with no other command between them.",
		Difference: "Commands that change the topology cannot share a transaction with commands on keys.",
		Run:        exec,
	}}
}

func (c *Client) endTransaction() *transaction {
	t := c.transaction
	c.transaction, c.asking = nil, false
	return t
}

func exec(c *Call) error {
	t, w := c.Client.endTransaction(), c.worker
	switch {
	case t == nil:
		return Error("ERR EXEC without MULTI")
	case t.doomed:
		return Error("EXECABORT Transaction discarded because of previous errors.")
	}
	c.Reply.Array(len(t.requests))
	c.inTransaction = true
	for rest := t.requests; len(rest) > 0; {
		batch := rest[0].spec.Batch
		if err := w.permitQueued(c.Client, &rest[0]); err != nil {
			w.fail(c.Reply, err)
			rest = rest[1:]
			continue
		}
		if batch == nil {
			_ = w.invoke(&rest[0]) // an error is that command's reply
			rest = rest[1:]
			continue
		}
		requests := [][][]byte{rest[0].Args}
		for rest = rest[1:]; len(rest) > 0 && rest[0].spec.Batch == batch && c.May(rest[0].spec, rest[0].Args); rest = rest[1:] {
			requests = append(requests, rest[0].Args)
		}
		w.commands += int64(len(requests))
		batch.Run(c, requests)
	}
	c.inTransaction = false
	return nil
}

// requestOverhead is about what a queued request, and each argument, takes
// besides its bytes.
const (
	requestOverhead  = 96
	argumentOverhead = 24
)

func (w *Worker) enqueue(c *Client, r *Request, out *resp.Writer) {
	t := c.transaction
	t.batched = t.batched || r.spec.Batch != nil
	t.locks = t.locks || len(w.plan.slots) > 0 || r.spec.Flags&(WholeKeyspace|Roaming) != 0
	t.size += requestOverhead
	for _, arg := range r.Args {
		t.size += argumentOverhead + len(arg)
	}
	switch {
	case t.batched && t.locks:
		w.reject(c, r, out, Error("ERR a transaction cannot both change the topology and use keys"))
	case t.size > w.call.Settings.ClientQueryBufferLimit:
		w.reject(c, r, out, Error("ERR the transaction is larger than client-query-buffer-limit"))
	case t.doomed:
		out.Status("QUEUED")
	default:
		t.requests = append(t.requests, r.detach())
		out.Status("QUEUED")
	}
}

// reject answers a request that will not run.
func (w *Worker) reject(c *Client, r *Request, out *resp.Writer, err error) outcome {
	switch {
	case r.spec != nil && r.spec.Name == "EXEC":
		if c.endTransaction(); !isRedirection(err) {
			err = Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(ErrorText(err), "ERR "))
		}
	case c.transaction != nil:
		c.transaction.doomed, c.transaction.requests = true, nil
	default:
		c.asking = false
	}
	w.fail(out, err)
	return finished
}

// detach returns a copy of the request that does not depend on the read buffer.
func (r *Request) detach() Request {
	copied, _ := r.copyTo(nil, nil)
	return copied
}

// copyTo is detach into empty buffers. It returns the one for bytes, which may have grown.
func (r *Request) copyTo(args [][]byte, bytes []byte) (Request, []byte) {
	size := 0
	for _, arg := range r.Args {
		size += len(arg)
	}
	copied := *r
	copied.Args, copied.Raw, bytes = slices.Grow(args, len(r.Args)), nil, slices.Grow(bytes, size)
	for _, arg := range r.Args {
		bytes = append(bytes, arg...)
		copied.Args = append(copied.Args, bytes[len(bytes)-len(arg):len(bytes):len(bytes)])
	}
	return copied, bytes
}

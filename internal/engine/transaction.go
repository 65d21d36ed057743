package engine

import (
	"slices"
	"strings"

	"shoal/internal/base/database"
	"shoal/internal/wire/resp"
)

// transaction is what a client has queued since MULTI.
type transaction struct {
	requests []Request
	size     int
	// db is the database that its next request will run in.
	db database.ID
	// args and bytes hold the arguments of the latest requests.
	args  [][]byte
	bytes []byte
	// A transaction cannot have both, since a batch may wait for slots.
	batched, locks bool
	// doomed means that a request was refused, so EXEC will run none.
	doomed bool
}

func transactionCommands() []*Spec {
	const flags = NoScript | Loading | Stale | Immediate
	return append(watchCommands(), []*Spec{{
		Name: "MULTI", Arity: 1, Flags: flags | Fast | NoMulti | AllowBusy, Group: Transactions,
		Summary: "Starts to queue commands for EXEC.",
		Run: func(c *Call) error {
			c.session.transaction = c.worker.newTransaction()
			c.session.transaction.db = c.Client.DB
			c.Reply.OK()
			return nil
		},
	}, {
		Name: "DISCARD", Arity: 1, Flags: flags | Fast | AllowBusy, Group: Transactions,
		Summary: "Drops the queued commands.",
		Run: func(c *Call) error {
			if c.session.transaction == nil {
				return Error("ERR DISCARD without MULTI")
			}
			c.session.endTransaction()
			c.Reply.OK()
			return nil
		},
	}, {
		Name: "EXEC", Arity: 1, Flags: flags | SkipSlowlog, Group: Transactions,
		Summary:    "Runs the queued commands, with no other command between them.",
		Difference: "Commands that change the topology cannot share a transaction with commands on keys.",
		Run:        exec,
	}}...)
}

func (c *Session) endTransaction() {
	c.transaction, c.asking = nil, false
	c.unwatch()
}

// A worker keeps some ended transactions, so that small ones allocate nothing.
const (
	maxSpareTransactions = 128
	maxSpareTransaction  = 16 << 10
)

func (w *Worker) newTransaction() *transaction {
	n := len(w.spareTransactions)
	if n == 0 {
		return new(transaction)
	}
	t := w.spareTransactions[n-1]
	w.spareTransactions = w.spareTransactions[:n-1]
	*t = transaction{requests: t.requests[:0], args: t.args[:0], bytes: t.bytes[:0]}
	return t
}

// add queues a copy of a request. A full buffer is replaced, not moved, since
// earlier requests point into it.
func (t *transaction) add(r *Request, size int) {
	if cap(t.args)-len(t.args) < len(r.Args) {
		t.args = make([][]byte, 0, max(len(r.Args), min(2*cap(t.args)+8, maxSpareTransaction/argumentOverhead)))
	}
	if cap(t.bytes)-len(t.bytes) < size {
		t.bytes = make([]byte, 0, max(size, min(2*cap(t.bytes)+256, maxSpareTransaction)))
	}
	var copied Request
	copied, t.bytes = r.copyTo(t.args[len(t.args):], t.bytes)
	t.args = t.args[:len(t.args)+len(r.Args)]
	t.requests = append(t.requests, copied)
}

func exec(c *Call) error {
	t, w := c.session.transaction, c.worker
	if t == nil {
		return Error("ERR EXEC without MULTI")
	}
	unchanged := c.session.watched.Holds(c.Keys.Now)
	c.session.endTransaction()
	if t.size <= maxSpareTransaction && len(w.spareTransactions) < maxSpareTransactions {
		w.spareTransactions = append(w.spareTransactions, t)
	}
	switch {
	case t.doomed:
		return Error("EXECABORT Transaction discarded because of previous errors.")
	case !unchanged:
		c.Reply.NullArray()
		return nil
	}
	start, overflowed, db := c.Reply.Mark(), false, c.Client.DB
	c.Reply.Array(len(t.requests))
	c.inTransaction = true
	for rest := t.requests; len(rest) > 0 && w.script.abandoned == ""; {
		if overflowed = overflowed || c.CheckReply(start) != nil; overflowed {
			c.Reply.Rewind(start)
		}
		c.Keys.DB = c.Client.DB // a script may have selected another
		batch := rest[0].spec.Batch
		if err := w.permitQueued(c.session, &rest[0]); err != nil {
			w.meter.Rejected(rest[0].spec.id)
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
		w.countBatched(t.requests[len(t.requests)-len(rest)-len(requests):][:len(requests)])
		batch.Run(c, requests)
	}
	if why := w.script.abandoned; why != "" {
		c.Client.DB, c.inTransaction = db, false
		return discarded(why)
	}
	if c.Client.Shared {
		c.Client.DB = db // the next request is another client's
	}
	if c.inTransaction = false; overflowed {
		// All of it has run, which an error would deny.
		c.Reply.Rewind(start)
		c.engine.Stats.OutputCutoff.Add(1)
		c.Hangup()
	}
	return nil
}

func discarded(why error) Error {
	return Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(ErrorText(why), "ERR "))
}

// requestOverhead is about what a queued request, and each argument, takes
// besides its bytes.
const (
	requestOverhead  = 96
	argumentOverhead = 24
)

func (w *Worker) enqueue(c *Session, r *Request, out *resp.Writer) {
	t := c.transaction
	t.batched = t.batched || r.spec.Batch != nil
	t.locks = t.locks || len(w.plan.slots) > 0 || r.spec.Flags&(WholeKeyspace|Roaming) != 0
	size := 0
	for _, arg := range r.Args {
		size += len(arg)
	}
	t.size += requestOverhead + argumentOverhead*len(r.Args) + size
	switch {
	case t.batched && t.locks:
		w.reject(c, r, out, Error("ERR a transaction cannot both change the topology and use keys"))
	case t.size > w.call.Settings.ClientQueryBufferLimit:
		w.reject(c, r, out, Error("ERR the transaction is larger than client-query-buffer-limit"))
	case t.doomed:
		out.Status("QUEUED")
	default:
		t.add(r, size)
		t.db = w.plan.selects[len(w.plan.selects)-1].db
		out.Status("QUEUED")
	}
}

// reject answers a request that will not run.
func (w *Worker) reject(c *Session, r *Request, out *resp.Writer, err error) outcome {
	switch {
	case r.spec == nil && (Is(r.Args[0], "POST") || Is(r.Args[0], "HOST:")):
		// A web page can make a browser send commands to loopback, as the body of a request.
		c.Leaving, err = true, Error("ERR This port does not speak HTTP")
	case r.spec != nil && r.spec.Name == "EXEC", c.Shared && r.spec == nil && Is(r.Args[0], "EXEC"):
		if c.endTransaction(); !isRedirection(err) && (!c.Shared || !IsSetback(ErrorText(err))) {
			err = discarded(err)
		}
	case c.transaction != nil:
		c.transaction.doomed, c.transaction.requests = true, nil
	case c.Shared && Is(r.Args[0], "MULTI"):
		c.transaction = &transaction{doomed: true}
	default:
		c.asking = false
	}
	if r.spec != nil {
		w.meter.Rejected(r.spec.id)
	}
	start := out.Mark()
	w.fail(out, err)
	c.lowerFence(out, start)
	return finished
}

// detach returns a copy of the request that does not depend on the read buffer.
func (r *Request) detach() Request {
	copied, _ := r.copyTo(nil, nil)
	return copied
}

// copyTo is detach into an empty args and the end of bytes, which it returns.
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

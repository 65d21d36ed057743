package differential

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// batchSize is how many commands go out in one pipeline.
const batchSize = 500

// Session is one run against a fresh Shoal and a fresh Valkey.
type Session struct {
	Dice

	t             *testing.T
	protocol      int
	shoal, valkey *proc.Server
	nodes         []*proc.Server // hold the data of shoal, which is the only one or a proxy
	links         map[string]*link
	link          *link // the current one
	pending       []step
	// skew bounds the time between the two servers' runs of any one command.
	skew time.Duration
	report
}

// link is a connection to each server.
type link struct {
	shoal, valkey *wire.Conn
	queued        []Mark // of the commands inside MULTI
}

type step struct {
	args  []string
	mark  Mark
	place string // file and line, in a script
}

// Do queues a command whose replies must be the same bytes.
func (s *Session) Do(args ...string) { s.DoAs(Exact, args...) }

// DoAs queues a command whose replies may differ as the mark allows.
func (s *Session) DoAs(mark Mark, args ...string) {
	s.pending = append(s.pending, step{args, mark, s.place})
	if len(s.pending) == batchSize {
		s.flush()
	}
}

// Ask is DoAs that runs the command now and returns both replies, for checks that
// no mark expresses. After a random write such as SPOP, use them and Only to make
// the data alike again.
func (s *Session) Ask(mark Mark, args ...string) (shoal, valkey wire.Reply) {
	s.pending = append(s.pending, step{args, mark, s.place})
	return s.flush()
}

// Only runs a command on proc.Shoal or on proc.Valkey alone and returns its reply.
func (s *Session) Only(program proc.Program, args ...string) wire.Reply {
	s.flush()
	conn := s.link.shoal
	if program == proc.Valkey {
		conn = s.link.valkey
	}
	s.history = append(s.history, args)
	reply, err := conn.Do(args...)
	s.check(err)
	return reply
}

// Differs checks a deliberate difference. Only Shoal runs the command.
func (s *Session) Differs(want string, args ...string) {
	if got := s.Only(proc.Shoal, args...).String(); got != want {
		s.Failf(args, "shoal: %s\n  want:  %s", got, want)
	}
}

// flush runs the queued commands and returns the last one's replies.
func (s *Session) flush() (shoal, valkey wire.Reply) {
	steps := s.pending
	if s.pending = nil; len(steps) == 0 {
		return shoal, valkey
	}
	commands := make([][]string, len(steps))
	for i, step := range steps {
		commands[i] = step.args
	}
	var (
		ours, theirs     []wire.Reply
		ourErr, theirErr error
		both             sync.WaitGroup
	)
	start := time.Now()
	both.Go(func() { theirs, theirErr = s.link.valkey.Pipeline(commands) })
	ours, ourErr = s.link.shoal.Pipeline(commands)
	both.Wait()
	s.skew = max(s.skew, time.Since(start))

	for i, step := range steps {
		s.history = append(s.history, step.args)
		if i == len(ours) || i == len(theirs) {
			s.t.Fatalf("%s %.300s: no reply (shoal: %v; valkey: %v)", step.place, wire.Format(step.args), ourErr, theirErr)
		}
		s.compare(step, ours[i], theirs[i])
	}
	return ours[len(ours)-1], theirs[len(theirs)-1]
}

func (s *Session) compare(step step, shoal, valkey wire.Reply) {
	if s.AcrossShards() && step.is("OBJECT") { // A value that is copied between shards is encoded anew.
		step.mark = step.mark.And(Random)
	}
	same := step.mark.same(shoal, valkey, s.skew)
	queued := s.link.queued
	switch {
	case valkey.Kind == wire.Status && valkey.Text == "QUEUED":
		s.link.queued = append(s.link.queued, step.mark)
		same = Exact.same(shoal, valkey, 0)
	case step.is("MULTI") && valkey.Err() == nil:
		s.link.queued = nil
	case step.is("EXEC") && len(queued) > 0 && len(shoal.Elems) == len(queued) && len(valkey.Elems) == len(queued):
		same = shoal.Kind == valkey.Kind
		for i, mark := range queued {
			same = same && mark.same(shoal.Elems[i], valkey.Elems[i], s.skew)
		}
	}
	if !same {
		s.fail(step, contrast("shoal", step.mark.sorted(shoal), "valkey", step.mark.sorted(valkey)))
	}
}

func (s step) is(command string) bool { return strings.EqualFold(s.args[0], command) }

// Use switches to the named connection, and opens it if it is new. The first is "main".
func (s *Session) Use(name string) {
	s.flush()
	if s.links[name] == nil {
		s.links[name] = s.connect()
	}
	s.link = s.links[name]
}

func (s *Session) connect() *link {
	l := &link{shoal: s.shoal.Connect(s.t), valkey: s.valkey.Connect(s.t)}
	if s.protocol != 2 {
		_, ourErr := l.shoal.Call("HELLO", strconv.Itoa(s.protocol))
		_, theirErr := l.valkey.Call("HELLO", strconv.Itoa(s.protocol))
		s.check(errors.Join(ourErr, theirErr))
	}
	return l
}

func (s *Session) check(err error) {
	if err != nil {
		s.t.Fatalf("%s %v", s.place, err)
	}
}

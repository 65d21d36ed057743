// Package activity keeps the record of what a node's commands do: calls, times
// and errors by command, slow commands, latency spikes, hot keys, and the load of
// each slot. It knows commands only by number and name, and of Shoal it imports
// only database and slots. All but a Meter is safe on any goroutine.
package activity

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxStripes bounds the copies of the counts on a large machine.
	maxStripes = 32
	// maxErrorCodes bounds the kinds of error, which scripts can make up.
	maxErrorCodes = 128
	// The rate of commands is taken over the last whole ticks.
	tick      = 100 * time.Millisecond
	rateTicks = 16
)

// Activity is the record of one node.
type Activity struct {
	Slow, LargeRequests, LargeReplies CommandLog

	Spikes Spikes
	Hot    HotKeys
	Slots  SlotLoads
	Loops  Loops

	// Origin is the moment from which a Meter's times count.
	Origin time.Time

	names    []string
	watching []bool // by command: see IsWatching
	stripes  []stripe
	meters   atomic.Uint32

	codesMu sync.Mutex
	codes   map[string]bool
}

// stripe is a share of the counts. Meters take them in turn, so that each event loop has its own.
type stripe struct {
	mu       sync.Mutex
	commands []*Command // by number; nil until used
	requests int64
	errors   map[string]*int64
	recent   [rateTicks + 1]struct{ tick, calls int64 }
}

// Command is the record of one command or subcommand.
type Command struct {
	Name string
	// Calls includes the Failed ones, but not the Rejected, which never ran.
	Calls, Failed, Rejected int64
	// Time and Latency are estimated from the calls that were timed.
	Time    time.Duration
	Latency Histogram
}

// New returns an empty record.
func New() *Activity {
	return &Activity{Origin: time.Now(), stripes: make([]stripe, min(maxStripes, runtime.GOMAXPROCS(0))), codes: map[string]bool{}}
}

// Name adds a command, whose number is how many came before it. Call it before any is counted.
func (a *Activity) Name(command string) {
	a.names, a.watching = append(a.names, command), append(a.watching, IsWatching(command))
}

func (a *Activity) each(visit func(*stripe)) {
	for i := range a.stripes {
		s := &a.stripes[i]
		s.mu.Lock()
		visit(s)
		s.mu.Unlock()
	}
}

// Commands returns those that have been used, in the order of their names.
func (a *Activity) Commands() []Command {
	var all []Command
	places := map[int]int{}
	a.each(func(s *stripe) {
		for id, part := range s.commands {
			if part == nil {
				continue
			}
			if _, known := places[id]; !known {
				places[id], all = len(all), append(all, Command{Name: a.names[id]})
			}
			sum := &all[places[id]]
			sum.Calls += part.Calls
			sum.Failed += part.Failed
			sum.Rejected += part.Rejected
			sum.Time += part.Time
			sum.Latency.Add(&part.Latency)
		}
	})
	slices.SortFunc(all, func(a, b Command) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Time returns that of all commands.
func (a *Activity) Time() (sum time.Duration) {
	a.each(func(s *stripe) {
		for _, c := range s.commands {
			if c != nil {
				sum += c.Time
			}
		}
	})
	return sum
}

// Requests counts the calls that clients have made, without those with which nodes are watched.
func (a *Activity) Requests() (sum int64) {
	a.each(func(s *stripe) { sum += s.requests })
	return sum
}

// Errors counts the error replies by their codes, such as "MOVED".
func (a *Activity) Errors() map[string]int64 {
	all := map[string]int64{}
	a.each(func(s *stripe) {
		for code, count := range s.errors {
			all[code] += *count
		}
	})
	return all
}

// OpsPerSecond returns the rate of calls over the last 1.6 seconds.
func (a *Activity) OpsPerSecond() int64 { return a.rateAt(time.Since(a.Origin)) }

func (a *Activity) rateAt(now time.Duration) int64 {
	var calls int64
	a.each(func(s *stripe) {
		for _, r := range &s.recent {
			if age := int64(now/tick) - r.tick; age >= 1 && age <= rateTicks {
				calls += r.calls
			}
		}
	})
	return calls * int64(time.Second) / int64(rateTicks*tick)
}

// Reset forgets all but the logs of commands and the spikes, which have commands of their own for that.
func (a *Activity) Reset() {
	a.each(func(s *stripe) {
		s.commands, s.requests, s.errors = nil, 0, nil
		clear(s.recent[:])
	})
	a.codesMu.Lock()
	clear(a.codes)
	a.codesMu.Unlock()
	a.Hot.reset()
	a.Loops.reset()
	a.Slots.Forget(everySlot)
}

func (s *stripe) command(id int) *Command {
	if id >= len(s.commands) {
		s.commands = append(s.commands, make([]*Command, id+1-len(s.commands))...)
	}
	if s.commands[id] == nil {
		s.commands[id] = new(Command)
	}
	return s.commands[id]
}

const plainError = "ERR"

// errorCode returns the first word of an error if that is a code, and otherwise
// "ERR". A script's error may start with anything, even a key's name.
func errorCode(text string) string {
	const longest = 32
	code, _, _ := strings.Cut(text, " ")
	if code == "" || len(code) > longest || strings.ContainsFunc(code, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '_' }) {
		return plainError
	}
	return code
}

// countError needs the stripe's lock.
func (a *Activity) countError(s *stripe, code string) {
	if s.errors[code] == nil {
		if code = a.admitCode(code); s.errors == nil {
			s.errors = map[string]*int64{}
		}
		if s.errors[code] == nil {
			s.errors[code] = new(int64)
		}
	}
	*s.errors[code]++
}

// reserved are the codes that tools and alerts go by, which made-up ones must not crowd out.
var reserved = []string{plainError, "MOVED", "ASK", "CLUSTERDOWN", "TRYAGAIN", "OOM"}

func (a *Activity) admitCode(code string) string {
	a.codesMu.Lock()
	defer a.codesMu.Unlock()
	if code = strings.Clone(code); !a.codes[code] && !slices.Contains(reserved, code) {
		if len(a.codes) == maxErrorCodes-len(reserved) {
			return plainError
		}
		a.codes[code] = true
	}
	return code
}

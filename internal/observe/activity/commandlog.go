package activity

import (
	"fmt"
	"sync"
	"time"
)

// An entry keeps so much of its request, as Redis's does.
const (
	maxSlowArgs     = 32
	maxSlowArgBytes = 128
)

// LoggedCommand is an entry of a CommandLog.
type LoggedCommand struct {
	ID int64
	At time.Time
	// Amount is what passed the threshold: microseconds, or bytes.
	Amount int64
	// Args are cut short, and hold no secret.
	Args               []string
	Client, ClientName string
}

// CommandLog holds the latest commands that passed a threshold.
type CommandLog struct {
	mu      sync.Mutex
	entries []LoggedCommand // oldest first
	total   int64
}

// Abridge returns what an entry keeps of a request.
func Abridge(args [][]byte) []string {
	kept := make([]string, min(len(args), maxSlowArgs))
	for i := range kept {
		switch arg := args[i]; {
		case i == maxSlowArgs-1 && len(args) > maxSlowArgs:
			kept[i] = fmt.Sprintf("... (%d more arguments)", len(args)-i)
		case len(arg) > maxSlowArgBytes:
			kept[i] = fmt.Sprintf("%s... (%d more bytes)", arg[:maxSlowArgBytes], len(arg)-maxSlowArgBytes)
		default:
			kept[i] = string(arg)
		}
	}
	return kept
}

// Add numbers an entry, and keeps the latest limit entries.
func (l *CommandLog) Add(entry LoggedCommand, limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.ID = l.total
	l.total++
	l.entries = append(l.entries, entry)
	excess := max(0, len(l.entries)-limit)
	clear(l.entries[:excess])
	l.entries = l.entries[excess:]
}

// Latest returns up to n entries, or all if n is negative, the newest first.
func (l *CommandLog) Latest(n int) []LoggedCommand {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n < 0 || n > len(l.entries) {
		n = len(l.entries)
	}
	latest := make([]LoggedCommand, n)
	for i := range latest {
		latest[i] = l.entries[len(l.entries)-1-i]
	}
	return latest
}

// Len returns how many entries it holds.
func (l *CommandLog) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

// Total counts the entries that were ever added.
func (l *CommandLog) Total() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

// Reset drops the entries.
func (l *CommandLog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

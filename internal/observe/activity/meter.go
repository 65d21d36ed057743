package activity

import (
	"math/rand/v2"
	"time"
)

const (
	// sampleEvery is the time between one Meter's samples that it aims for. So
	// sampling has a fixed cost, and a light load has every call sampled. A
	// sample finds the caches cold, and so takes microseconds.
	sampleEvery = 2 * time.Millisecond
	// The gap is adjusted after so many samples, or when none has come for lull.
	adjustAfter = 16
	lull        = 40 * sampleEvery
	maxGap      = 16384
	// maxPending bounds the notes that wait for Flush.
	maxPending = 256
)

// Meter counts for one goroutine, in memory of its own, and chooses the calls to
// sample. Others see the counts after Flush. Its times count from Activity.Origin.
type Meter struct {
	// skip is how many calls pass before the next sample.
	skip  int
	calls []int64 // by command
	used  []int   // the commands with calls
	notes []note

	// gap is the mean distance between samples, in calls.
	gap int
	// samples have been taken since adjusted.
	samples           int
	adjusted, sampled time.Duration

	// Replays says that the calls come from a master's stream, and are no requests.
	Replays bool

	activity *Activity
	stripe   *stripe
}

// note is what is known of a call besides that it was made.
type note struct {
	command          int
	took             time.Duration
	weight           int64
	failed, rejected bool
	code             string
}

// NewMeter returns a meter, which needs no closing.
func (a *Activity) NewMeter() Meter {
	return Meter{activity: a, stripe: &a.stripes[int(a.meters.Add(1)%uint32(len(a.stripes)))], gap: 1}
}

// Skip reports whether the next call is left out of the sample. If not, call Sample.
func (m *Meter) Skip() bool {
	m.skip--
	return m.skip >= 0
}

// Sample returns how many calls the one that Skip has chosen stands for.
func (m *Meter) Sample(now time.Duration) (weight int64) {
	weight, m.sampled = int64(m.gap), now
	if m.samples++; m.samples == adjustAfter {
		wanted := time.Duration(m.gap) * adjustAfter * sampleEvery / max(1, now-m.adjusted)
		m.gap = max(1, min(int(wanted), 2*m.gap, maxGap))
		m.samples, m.adjusted = 0, now
	}
	// A fixed distance could fall in step with a pipeline.
	m.skip = rand.IntN(2*m.gap - 1)
	return weight
}

// Wake samples every call again if the load has dropped. Call it before each round.
func (m *Meter) Wake(now time.Duration) {
	if m.gap > 1 && now-m.sampled > lull {
		m.gap, m.skip, m.samples, m.adjusted = 1, 0, 0, now
	}
}

// Called counts a call.
func (m *Meter) Called(command int) {
	if command < len(m.calls) && m.calls[command] != 0 {
		m.calls[command]++
	} else {
		m.firstCall(command)
	}
}

func (m *Meter) firstCall(command int) {
	if command >= len(m.calls) {
		m.calls = append(m.calls, make([]int64, command+1-len(m.calls))...)
	}
	m.calls[command], m.used = 1, append(m.used, command)
}

// Timed records the duration of a call that stands for weight calls.
func (m *Meter) Timed(command int, took time.Duration, weight int64) {
	m.note(note{command: command, took: took, weight: weight})
}

// Failed counts a call that ended in an error.
func (m *Meter) Failed(command int) { m.note(note{command: command, failed: true}) }

// Rejected counts a request that was refused before it ran.
func (m *Meter) Rejected(command int) { m.note(note{command: command, rejected: true}) }

// Error counts an error reply.
func (m *Meter) Error(text string) { m.note(note{code: errorCode(text)}) }

func (m *Meter) note(n note) {
	if m.notes = append(m.notes, n); len(m.notes) == maxPending {
		m.Flush(time.Since(m.activity.Origin))
	}
}

// Flush adds the counts to the Activity's.
func (m *Meter) Flush(now time.Duration) {
	if len(m.used) == 0 && len(m.notes) == 0 {
		return
	}
	s, at := m.stripe, int64(now/tick)
	s.mu.Lock()
	defer s.mu.Unlock()
	recent := &s.recent[at%int64(len(s.recent))]
	if recent.tick < at {
		recent.tick, recent.calls = at, 0
	}
	for _, id := range m.used {
		s.command(id).Calls += m.calls[id]
		recent.calls += m.calls[id]
		if watching := m.activity.watching; !m.Replays && id < len(watching) && !watching[id] {
			s.requests += m.calls[id]
		}
		m.calls[id] = 0
	}
	for i := range m.notes {
		switch n := &m.notes[i]; {
		case n.code != "":
			m.activity.countError(s, n.code)
			n.code = ""
		case n.failed:
			s.command(n.command).Failed++
		case n.rejected:
			s.command(n.command).Rejected++
		default:
			c := s.command(n.command)
			c.Time += n.took * time.Duration(n.weight)
			c.Latency.Record(n.took, n.weight)
		}
	}
	m.used, m.notes = m.used[:0], m.notes[:0]
}

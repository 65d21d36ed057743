package servercmd

import (
	"context"
	"fmt"
	"sync"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/engine"
	"shoal/internal/observe/activity"
)

const (
	samplePeriod = 4 * pulse.Period
	// As in Redis, a rate covers the last 1.6 seconds, and a recent peak the last 8.
	rateSamples, peakSamples = 4, 20
)

// Recent samples the counts, for the fields of INFO that cover the last seconds.
type Recent struct {
	Stats *engine.Stats
	Loops *activity.Loops
	// Replicated returns the bytes that replication has received and sent.
	Replicated func() (in, out int64)

	mu      sync.Mutex
	samples [peakSamples]sample // the latest first
}

type sample struct {
	at                       time.Time
	in, out, replIn, replOut int64
	rounds, roundTime        int64
	peakInput, peakOutput    int64
}

// Run takes samples until ctx ends.
func (r *Recent) Run(ctx context.Context) {
	for {
		stats, loops := r.Stats, r.Loops
		s := sample{
			at: time.Now(), in: stats.BytesIn.Load(), out: stats.BytesOut.Load(), rounds: loops.Rounds.Load(), roundTime: loops.RoundTime.Load(),
			peakInput: loops.PeakInput.Swap(0), peakOutput: loops.PeakOutput.Swap(0),
		}
		s.replIn, s.replOut = r.Replicated()
		r.mu.Lock()
		copy(r.samples[1:], r.samples[:])
		r.samples[0] = s
		r.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-pulse.Next(samplePeriod):
		}
	}
}

func (r *Recent) latest() [peakSamples]sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.samples
}

func (r *Recent) writePeaks(info *engine.Info) {
	input, output := r.Loops.PeakInput.Load(), r.Loops.PeakOutput.Load()
	for _, s := range r.latest() {
		input, output = max(input, s.peakInput), max(output, s.peakOutput)
	}
	info.Int("client_recent_max_input_buffer", input)
	info.Int("client_recent_max_output_buffer", output)
}

func (r *Recent) writeRates(info *engine.Info) {
	samples := r.latest()
	now, then := samples[0], samples[0]
	for _, s := range samples[:rateSamples+1] {
		if !s.at.IsZero() {
			then = s
		}
	}
	// A count falls only when it is reset.
	perSecond := func(growth int64) float64 {
		return float64(max(0, growth)) / max(samplePeriod, now.at.Sub(then.at)).Seconds()
	}
	kbps := func(name string, growth int64) { info.Text(name, fmt.Sprintf("%.2f", perSecond(growth)/1024)) }
	kbps("instantaneous_input_kbps", now.in-then.in)
	kbps("instantaneous_output_kbps", now.out-then.out)
	kbps("instantaneous_input_repl_kbps", now.replIn-then.replIn)
	kbps("instantaneous_output_repl_kbps", now.replOut-then.replOut)
	rounds := now.rounds - then.rounds
	info.Int("instantaneous_eventloop_cycles_per_sec", int64(perSecond(rounds)))
	info.Int("instantaneous_eventloop_duration_usec", time.Duration(max(0, now.roundTime-then.roundTime)/max(1, rounds)).Microseconds())
}

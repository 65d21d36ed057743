package disk

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const (
	timeout = 2 * time.Second
	period  = 100 * time.Millisecond
)

// trial runs a Monitor in virtual time, and remembers its worst verdict.
type trial struct {
	*Monitor
	worst State
}

func try(t *testing.T, name string, test func(*testing.T, *trial)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, &trial{Monitor: NewMonitor(func() time.Duration { return timeout })}) })
	})
}

func (r *trial) pass(d time.Duration) State {
	for range d / period {
		time.Sleep(period)
		r.worst = max(r.worst, r.Check().State)
	}
	return r.Condition().State
}

func (r *trial) call(u Urgency, takes time.Duration) {
	defer r.End(r.Begin(u, OpWrite, "file"))
	r.pass(takes)
}

func TestMonitor(t *testing.T) {
	for name, c := range map[string]struct {
		urgency    Urgency
		takes, gap time.Duration
		times      int
		want       State
	}{
		"a write that hangs":                  {Urgent, timeout / 2, 0, 1, Hung},
		"an fsync that hangs":                 {Background, timeout, 0, 1, Hung},
		"a snapshot that hangs":               {Bulk, 5 * timeout, 0, 1, Hung},
		"writes that stay slow":               {Urgent, 3 * period, 0, 8, Slow},
		"a slow write now and then":           {Urgent, timeout/2 - period, 2 * timeout, 20, Sound},
		"slow fsyncs that no reply waits for": {Background, timeout - period, 0, 20, Sound},
	} {
		try(t, name, func(t *testing.T, r *trial) {
			for range c.times {
				r.call(c.urgency, c.takes)
				r.pass(c.gap)
			}
			if r.pass(period); r.worst != c.want {
				t.Errorf("it was %v, want %v", r.worst, c.want)
			}
		})
	}
	try(t, "trust comes back slowly", func(t *testing.T, r *trial) {
		r.call(Urgent, timeout)
		since := r.Condition().Since
		if got := r.pass(probation*timeout - period); got != Slow || r.Condition().Since != since {
			t.Errorf("on probation it is %+v", r.Condition())
		}
		if r.pass(period); r.Condition() != (Condition{}) {
			t.Errorf("after it, %+v", r.Condition())
		}
	})
	try(t, "a frozen process blames no disk", func(t *testing.T, r *trial) {
		call := r.Begin(Urgent, OpWrite, "file")
		time.Sleep(time.Minute)
		r.pass(period)
		r.End(call)
		if r.pass(timeout); r.worst != Sound {
			t.Errorf("it was %v", r.worst)
		}
	})
	try(t, "the worst fault counts until it mends", func(t *testing.T, r *trial) {
		for _, step := range []struct {
			job  Job
			err  error
			want State
		}{
			{Appending, &fs.PathError{Op: OpWrite, Path: "file", Err: syscall.ENOSPC}, Full},
			{Saving, syscall.EIO, Failing}, {Saving, nil, Full}, {Appending, nil, Sound},
		} {
			if r.Report(step.job, step.err); r.Condition().State != step.want {
				t.Errorf("after %+v it is %+v", step, r.Condition())
			}
		}
	})
	try(t, "Await gives up on a call, not on long work", func(t *testing.T, r *trial) {
		work := func(calls int, each time.Duration) func() error {
			return func() error {
				for range calls {
					r.call(Background, each)
				}
				return nil
			}
		}
		if err := r.Await(timeout, work(10, timeout/2)); err != nil {
			t.Error(err)
		}
		if err := r.Await(timeout, work(1, 2*timeout)); !errors.Is(err, ErrHung) {
			t.Errorf("got %v", err)
		}
		time.Sleep(2 * timeout)
	})
}

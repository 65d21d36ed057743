// Package jobs runs applications that are built on job queues and caches, with their
// real workers, against any address that acts as one server. It imports proc and nodejs.
//
// An application's producer reads lines of "add JOB" and "check JOB". It and the
// workers append to the file that LEDGER names, and find their databases in
// REDIS_URL and SECOND_REDIS_URL. A job's number also chooses its kind, such as one
// that is delayed or that fails at first.
package jobs

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"shoal/e2e/internal/proc"
)

// shownOutput is how many bytes from the end of the programs' output a failed test shows.
const shownOutput = 6000

// Run is an application at work. It ends with its test.
type Run struct {
	t         testing.TB
	name      string
	ledger    string
	producer  io.Writer
	programs  []*proc.Child
	submitted int
	// workers have yet to be started.
	workers []*exec.Cmd
}

// Start runs an application's producer and workers.
func Start(t testing.TB, app App, addr string) *Run {
	t.Helper()
	r := StartProducer(t, app, addr)
	r.StartWorkers()
	return r
}

// StartProducer is Start without the workers, so that jobs stay in their queues.
func StartProducer(t testing.TB, app App, addr string) *Run {
	t.Helper()
	commands, dir := app.commands(t), t.TempDir()
	r := &Run{t: t, name: app.Name, ledger: filepath.Join(dir, "ledger")}
	r.check(os.WriteFile(r.ledger, nil, 0o600))
	root, err := proc.Root()
	r.check(err)
	output, err := os.Create(filepath.Join(dir, "output"))
	r.check(err)
	t.Cleanup(func() {
		_ = output.Close()
		if text, _ := os.ReadFile(output.Name()); t.Failed() {
			t.Logf("output of %s:\n%s", app.Name, text[max(0, len(text)-shownOutput):])
		}
	})
	env := append(os.Environ(), "LEDGER="+r.ledger, "PYTHONDONTWRITEBYTECODE=1")
	for i, db := range app.Databases {
		env = append(env, fmt.Sprintf("%s=redis://%s/%d", []string{"REDIS_URL", "SECOND_REDIS_URL"}[i], addr, db))
	}
	for i, words := range commands {
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = filepath.Join(root, "e2e/internal/jobs/testdata"), env, output, output
		if i > 0 {
			r.workers = append(r.workers, cmd)
			continue
		}
		r.producer, err = cmd.StdinPipe()
		r.check(err)
		r.spawn(cmd)
	}
	return r
}

// StartWorkers follows StartProducer.
func (r *Run) StartWorkers() {
	for _, cmd := range r.workers {
		r.spawn(cmd)
	}
	r.workers = nil
}

// FreezeWorkers stops the workers and the processes that they have forked, until thaw.
func (r *Run) FreezeWorkers() (thaw func()) {
	signal := func(s syscall.Signal) {
		for _, worker := range r.programs[1:] {
			r.check(syscall.Kill(-worker.PID(), s))
		}
	}
	signal(syscall.SIGSTOP)
	return func() { signal(syscall.SIGCONT) }
}

// spawn gives a program a process group, so that the processes which it forks end with it.
func (r *Run) spawn(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child, err := proc.Spawn(cmd)
	r.check(err)
	r.programs = append(r.programs, child)
	r.t.Cleanup(func() {
		_ = syscall.Kill(-child.PID(), syscall.SIGKILL) // fails only if all have ended
		child.Kill()
	})
}

// Submit has the producer add more jobs, one after another. It does not wait for that.
func (r *Run) Submit(count int) {
	r.t.Helper()
	for range count {
		r.tell("add", r.submitted)
		r.submitted++
	}
}

func (r *Run) tell(action string, job int) {
	_, err := fmt.Fprintln(r.producer, action, job)
	r.check(err)
}

// Ledger returns what has happened so far.
func (r *Run) Ledger() Ledger {
	r.t.Helper()
	text, err := os.ReadFile(r.ledger)
	r.check(err)
	l, err := parseLedger(string(text))
	r.check(err)
	return l
}

// AwaitProducer waits until each job that was submitted is acknowledged or refused.
func (r *Run) AwaitProducer() Ledger {
	r.t.Helper()
	l := r.await(func(l Ledger) int { return r.submitted - len(l.Acknowledged) - len(l.Refused) })
	if answered := len(l.Acknowledged) + len(l.Refused); answered < r.submitted {
		r.t.Fatalf("the producer of %s has stopped after %d of %d jobs", r.name, answered, r.submitted)
	}
	return l
}

// Finish waits for the jobs that were submitted, has the outcome of each newly finished one
// read back, and returns the ledger. A job that stays unfinished is the caller's to judge.
func (r *Run) Finish() Ledger {
	r.t.Helper()
	r.AwaitProducer()
	l := r.await(func(l Ledger) int { return len(l.Unfinished()) })
	for job := range l.Finished {
		if !l.Confirmed[job] && l.Faults[job] == "" {
			r.tell("check", job)
		}
	}
	return r.await(func(now Ledger) int { return len(l.Finished) - len(now.Confirmed) - len(now.Faults) })
}

// startPatience lets several interpreters load their libraries at once on a busy machine.
const startPatience = 4 * proc.Patience

// await returns once nothing is left, or there has long been no progress.
func (r *Run) await(left func(Ledger) int) Ledger {
	l := r.Ledger()
	for before := left(l); before > 0; before = left(l) {
		patience := proc.Patience
		if len(l.Finished) == 0 {
			patience = startPatience
		}
		err := proc.Poll(patience, func() error {
			for _, child := range r.programs {
				if !child.Running() {
					r.t.Fatalf("a program of %s has ended: %v", r.name, child.Wait())
				}
			}
			if l = r.Ledger(); left(l) >= before {
				return io.ErrNoProgress
			}
			return nil
		})
		if err != nil {
			break
		}
	}
	return l
}

func (r *Run) check(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatal(err)
	}
}

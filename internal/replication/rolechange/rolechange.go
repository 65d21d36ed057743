// Package rolechange runs role-change-program when a node's role changes. It
// imports only admission.
package rolechange

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"shoal/internal/engine/admission"
)

// role is the program's word for what the node is.
type role string

const (
	master  role = "master"
	replica role = "replica"
	// none is a node that is starting, stopping, cut off or without slots.
	none role = "none"
)

// maxOutput is how much of what the program prints goes to the log.
const maxOutput = 4 << 10

// Program is a program to run, one run at a time.
type Program struct {
	Path    string
	Timeout time.Duration
	// Details returns the arguments that follow the new role and the old.
	Details func() []string
	Logger  *slog.Logger
}

// Follow runs the program for each change of role, and once more, with none, when
// ctx ends. Changes during a run merge into one.
func (p *Program) Follow(ctx context.Context, control *admission.Control) {
	told := none
	tell := func(now role) {
		if now != told {
			p.run(context.WithoutCancel(ctx), now, told)
			told = now
		}
	}
	for {
		changed := control.StateChanged()
		tell(roleOf(control.State(), told))
		select {
		case <-changed:
		case <-ctx.Done():
			tell(none)
			return
		}
	}
}

func roleOf(state *admission.State, before role) role {
	has := func(status admission.Status) bool {
		return slices.ContainsFunc(state.Routes.Slots[:], func(r admission.Route) bool { return r.Status == status })
	}
	switch {
	case state.Routes == nil && state.Replica:
		return replica
	case state.Routes == nil && state.Loading:
		return before
	case state.Routes == nil:
		return master
	case has(admission.Replicated):
		return replica
	case state.Routes.Down:
		return none
	case has(admission.Served):
		return master
	case has(admission.Held):
		return before // a pause may end either way
	}
	return none
}

func (p *Program) run(ctx context.Context, now, before role) {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.Path, append([]string{string(now), string(before)}, p.Details()...)...) //nolint:gosec // only the operator can name it
	// Settings in the environment may be secrets.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "SHOAL_") })
	// Its children must not act after the next run has begun.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var output head
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	err := cmd.Run()
	if cmd.ProcessState != nil && cmd.ProcessState.Success() {
		p.Logger.Info("role-change-program has run", "role", now, "output", string(output))
	} else {
		p.Logger.Error("role-change-program failed", "role", now, "error", err, "timedOut", ctx.Err() != nil, "output", string(output))
	}
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}

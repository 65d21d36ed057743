package chaos

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"shoal/e2e/internal/proc"
)

// operatorTimeout is how long an operator waits for a node, or for the nodes to agree.
const operatorTimeout = 4 * nodeTimeout

// send gives a node a command, whatever else is happening to it.
func (f *fault) send(n *node, command ...string) error {
	f.note("%v to %s", command, n)
	if _, err := n.ask(operatorTimeout, command...); err != nil {
		return fmt.Errorf("%w: %w", errNoEffect, err)
	}
	return nil
}

func tool(args ...string) (*exec.Cmd, error) {
	path, err := proc.Shoal.Path()
	return exec.Command(path, append([]string{"cluster"}, args...)...), err
}

// operate runs "shoal cluster", and at times interrupts or kills it. It may fail,
// but neither crash nor hang.
func (f *fault) operate(args ...string) (output string, err error) {
	cmd, err := tool(append(args, "--timeout", operatorTimeout.String())...)
	if err != nil {
		return "", err
	}
	var printed bytes.Buffer
	cmd.Stdout, cmd.Stderr = &printed, &printed
	f.note("%v", args)
	child, err := proc.Spawn(cmd)
	if err != nil {
		return "", err
	}
	if f.oneIn(6) {
		signal := []os.Signal{syscall.SIGINT, syscall.SIGKILL}[f.dice.IntN(2)]
		defer time.AfterFunc(f.upTo(nodeTimeout), func() { _ = child.Signal(signal) }).Stop()
	}
	select {
	case <-child.Exited():
	case <-time.After(patience):
		child.Kill()
		return "", fmt.Errorf("%v still ran after %v, and had printed:\n%s", args, patience, &printed)
	}
	output = printed.String()
	if err := proc.Crash(output); err != nil {
		return output, fmt.Errorf("%v %w", args, err)
	}
	f.note("it printed: %s", strings.ReplaceAll(strings.TrimSpace(output), "\n", " | "))
	if err := child.Wait(); err != nil {
		return output, fmt.Errorf("%w: %w", errNoEffect, err)
	}
	return output, nil
}

// via returns the address of a node of the cluster, one that is up if there is one.
func (f *fault) via() string {
	nodes := f.joined(f.view)
	if up := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.answered.Load() }); len(up) > 0 {
		nodes = up
	}
	return f.pick(nodes).Addr()
}

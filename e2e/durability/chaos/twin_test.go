package chaos

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"shoal/e2e/internal/proc"
)

// startTwin starts a copy of a node's directory on another port, beside the node.
func startTwin(f *fault) error {
	n, err := f.seizeOne()
	if err != nil {
		return err
	}
	options := n.Options
	options.Port, options.Dir = 0, ""
	twin, err := proc.New(options)
	if err != nil {
		return err
	}
	defer twin.Close()
	if err := n.copyTo(twin.Dir); err != nil {
		return err
	}
	f.last()
	f.note("starting the twin on port %d", twin.Port)
	if err := twin.Launch(); err != nil {
		return err
	}
	select {
	case <-twin.Exited():
	case <-n.Exited():
	case <-time.After(patience):
	}
	if log := twin.Log(); twin.Running() || twin.Wait() == nil || !strings.Contains(log, "already running") {
		err = fmt.Errorf("the twin of %s was not refused; its log ends:\n%s", n, tail(log))
	}
	return errors.Join(err, proc.Crash(twin.Log()), n.alive())
}

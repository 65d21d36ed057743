package spanning

import (
	"errors"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/operator/backup/history"
)

func TestNoMomentOfAContinuousBackupHasATransferInPart(t *testing.T) {
	t.Parallel()
	c, target := rig.Run(t, rig.Options{}), rig.Run(t, rig.Options{Masters: 1}).Nodes[0]
	b, dir := startTellers(t, c), t.TempDir()
	b.goOn(t)
	backup, err := proc.Spawn(proc.Operator(t, "backup", c.Nodes[0].Addr(), dir, "--follow"))
	rig.Check(t, err)
	t.Cleanup(backup.Kill)
	var span history.Span
	proc.Eventually(t, "the backup has half a second", func() error {
		chains, _ := history.List(dir) // It may have none yet.
		if len(chains) > 0 && len(chains[0].Spans) > 0 {
			span = chains[0].Spans[len(chains[0].Spans)-1]
		}
		if span.To.Sub(span.From) < time.Second/2 {
			return errors.New("not yet")
		}
		return nil
	})
	b.stop()
	const steps = 7
	for i := range steps + 1 {
		target.Must(t, "FLUSHALL")
		proc.Operate(t, true, "Restored", "restore", dir, target.Addr(), "--until", span.From.Add(span.To.Sub(span.From)*time.Duration(i)/steps).Format(time.RFC3339Nano))
		b.audit(t, target)
	}
}

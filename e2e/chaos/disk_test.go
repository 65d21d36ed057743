package chaos

import (
	"fmt"
	"testing"

	"shoal/e2e/internal/proc"
)

// diskMegabytes is the size of a node's disk. Filling one takes so much memory.
const diskMegabytes = 64

// mountDisk gives a server a small disk that outlasts its restarts. It exists only
// in the mount namespace that comes with the tests' private network.
func mountDisk(t *testing.T, s *proc.Server) error {
	if err := run("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%dm,mode=700", diskMegabytes), "tmpfs", s.Dir); err != nil {
		return err
	}
	t.Cleanup(func() {
		if err := run("umount", "--lazy", s.Dir); err != nil {
			t.Error(err)
		}
		s.Close()
	})
	return nil
}

package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// Enter starts the program over in a private network, where this same call
// returns nil. If the system does not allow that, it returns the reason. Call it
// before the program has done anything that it must not do twice.
func Enter() error {
	if os.Getenv(insideMark) != "" {
		return nil
	}
	// Debian keeps the tools out of an ordinary user's PATH.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin"); err != nil {
		return err
	}
	self, selfErr := os.Executable()
	unshare, unshareErr := exec.LookPath("unshare")
	if err := errors.Join(selfErr, unshareErr); err != nil {
		return err
	}
	line := []string{unshare, "--net", "--mount"}
	if os.Geteuid() != 0 {
		line = append(line, "--map-root-user")
	}
	line = append(line, "sh", "-ec", hubSetup+"\nexec \"$@\"", "sh")

	trial := slices.Concat(line, []string{"nft", "list", "ruleset"})
	if err := run(exec.Command(trial[0], trial[1:]...)); err != nil {
		return fmt.Errorf("cannot make a network namespace with iproute2 and nftables: %w", err)
	}
	return syscall.Exec(unshare, slices.Concat(line, []string{self}, os.Args[1:]), append(os.Environ(), insideMark+"=1"))
}

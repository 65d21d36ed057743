package operator

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"syscall"

	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/setaside"
)

// lock keeps two commands from changing the record at once. A directory that does
// not exist yet has none to guard.
func (l *Local) lock() (unlock func(), err error) {
	dir, err := os.Open(l.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil
	}
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = dir.Close() }
	if err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another command is changing the cluster in %s: wait for it to end", l.Dir)
	}
	if err != nil {
		unlock()
	}
	return unlock, err
}

// checkNothingSetAside looks in the directory of a stopped node. A running one is asked as it is removed.
func (n localNode) checkNothingSetAside() error {
	if pid, err := n.pid(); err != nil || pid != 0 {
		return err
	}
	store, err := setaside.Open(disk.OS{}, n.dir, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	if files := store.Uncleared(); len(files) > 0 {
		return fmt.Errorf("%s holds keys that node %s set aside, which may exist nowhere else: copy it away, then remove the node with --force", files[0].Path, n.address)
	}
	return nil
}

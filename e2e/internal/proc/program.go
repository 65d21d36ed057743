// Package proc runs real Shoal, Valkey and Redis processes for tests and
// benchmarks. It imports only the wire client: Shoal is a black box to it.
//
// Tests call Run, which cleans up after itself; other programs call Start.
package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Program is a server that speaks the Redis protocol.
type Program string

// The programs that can be started.
const (
	Shoal  Program = "shoal"
	Valkey Program = "valkey"
	Redis  Program = "redis"
	// Kvrocks is only for a benchmark.
	Kvrocks Program = "kvrocks"
)

// Path returns the program's executable. Shoal's is built from this checkout, once
// a process, unless E2E_SHOAL names one (a race build, say). For a test it has the
// checks of the tag "invariants", and for a benchmark it has not. The others come from PATH.
func (p Program) Path() (string, error) {
	if p == Shoal {
		return buildShoal()
	}
	if p == Kvrocks {
		return exec.LookPath(string(p))
	}
	return exec.LookPath(string(p) + "-server")
}

// Root returns the top directory of the checkout that holds the working directory.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout with go list: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

var buildShoal = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("E2E_SHOAL"); path != "" {
		return path, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	// The paths are fixed so that go build links only when the source has changed.
	path, tags := filepath.Join(root, "bin", "measured", "shoal"), ""
	if testing.Testing() {
		path, tags = filepath.Join(root, "bin", "e2e", "shoal"), "invariants"
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), visitSource(root)); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-buildvcs=false", "-tags", tags, "-o", path, "./cmd/shoal")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build shoal: %w\n%s", err, out)
	}
	return path, nil
})

// visitSource opens every source directory. go test notes what a test opens, and
// so does not reuse a cached result once the server's source has changed.
func visitSource(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); name[0] == '.' || name == "bin" || name == "e2e" {
			return filepath.SkipDir
		}
		return nil
	})
}

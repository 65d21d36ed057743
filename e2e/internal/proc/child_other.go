//go:build !linux

package proc

import "os/exec"

// Only Linux can tie a child to its parent. Elsewhere, a test's cleanup kills it.
func dieWithParent(*exec.Cmd) {}

func awaitStop(int) error { return nil }

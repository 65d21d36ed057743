package shipping_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// No systemd runs here. The program gets the documented capabilities and no others,
// and each socket and system call that it uses is looked up in the unit.
func TestTheUnitAllowsTheDocumentedVirtualIPProgram(t *testing.T) {
	t.Parallel()
	rig.NeedNetwork(t)
	for _, name := range []string{"arping", "strace", "systemd-analyze"} {
		proc.Tool(t, name)
	}
	in := func(path, pattern string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(read(t, path))[1]
	}
	program := in("docs/sentinel.md", "(?s)```sh\n(#!/bin/sh\n.*?)```")
	capabilities := "-all" + strings.ToLower(strings.ReplaceAll(" "+in("docs/install.md", "each with `(CAP_.*?)`"), " CAP_", ",+"))
	families := strings.Fields(in("deploy/debian/shoal.service", `(?m)^RestrictAddressFamilies=(.*)`))
	calls := systemCalls(t, in("deploy/debian/shoal.service", `(?m)^SystemCallFilter=(.*)`))

	host, trace := newHost(t), filepath.Join(t.TempDir(), "trace")
	on := func(args ...string) string {
		line := append(host.Wrapper(), args...)
		return output(t, exec.Command(line[0], line[1:]...))
	}
	for _, role := range []string{"master", "replica"} {
		on("setpriv", "--no-new-privs", "--bounding-set", capabilities, "strace", "-f", "-A", "-o", trace, "sh", "-c", program, "program", role)
		if addresses := on("ip", "address"); strings.Contains(addresses, "10.0.0.100") != (role == "master") {
			t.Errorf("a %s has the addresses %s", role, addresses)
		}
	}
	used, err := os.ReadFile(trace)
	rig.Check(t, err)
	for _, call := range regexp.MustCompile(`(?m)^\d+ +(\w+)\((\w*)`).FindAllStringSubmatch(string(used), -1) {
		if !slices.Contains(calls, call[1]) || call[1] == "socket" && !slices.Contains(families, call[2]) {
			t.Errorf("the unit forbids %s(%s)", call[1], call[2])
		}
	}
}

// systemCalls returns those in one of systemd's groups.
func systemCalls(t *testing.T, group string) (calls []string) {
	for line := range strings.Lines(output(t, exec.Command("systemd-analyze", "syscall-filter", group))) {
		if name := strings.TrimSpace(line); name != group && strings.HasPrefix(name, "@") {
			calls = append(calls, systemCalls(t, name)...)
		} else {
			calls = append(calls, name)
		}
	}
	return calls
}

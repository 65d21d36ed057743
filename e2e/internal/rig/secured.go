package rig

import (
	"slices"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
	"shoal/internal/wire/certs/certstest"
)

// The only user of a secured cluster.
const (
	User     = "operator"
	Password = "the-password-of-the-operator"
)

// securedServers makes servers with every guard: only mutual TLS, no default user, and a secret.
func securedServers(t testing.TB) func(proc.Options) (*proc.Server, error) {
	id := certstest.New(t).Issue("node")
	return func(o proc.Options) (*proc.Server, error) {
		s := proc.Prepare(t, o)
		s.Args = slices.Concat(s.Args, id.ServerFlags(), []string{
			"--port", "0", "--tls-port", strconv.Itoa(s.Port), "--tls-cluster", "yes",
			"--cluster-secret", "the-secret-of-the-cluster", "--protected-mode", "yes",
			"--user", "default", "off", "--user", User, "on", ">" + Password, "~*", "&*", "+@all",
		})
		for _, address := range []string{s.Addr(), s.Proxy().Addr()} {
			t.Cleanup(wire.Guard(address, wire.Access{TLS: id.Client(), User: User, Password: Password}))
		}
		return s, nil
	}
}

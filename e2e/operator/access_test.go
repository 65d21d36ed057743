package operator_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
)

const password = "a-password-of-some-length"

func TestANodeWithoutAPasswordIsKeptOutOfAClusterWithOne(t *testing.T) {
	t.Parallel()
	options := proc.Options{Args: []string{"--cluster-enabled", "yes"}}
	member, open := proc.Run(t, options), proc.Run(t, options)
	member.Must(t, "CONFIG", "SET", "requirepass", password)
	operate := func(succeeds bool, want string, args ...string) {
		t.Helper()
		cmd := proc.Operator(t, args...)
		cmd.Env = append(cmd.Environ(), "SHOALCLI_AUTH="+password)
		if out, err := cmd.CombinedOutput(); (err == nil) != succeeds || !strings.Contains(string(out), want) {
			t.Fatalf("%v: want %q, got %v:\n%s", args, want, err, out)
		}
	}
	cause := open.Addr() + " asks for no password"
	operate(false, cause, "create", open.Addr(), member.Addr())
	operate(true, "takes writes", "create", member.Addr())
	operate(false, cause, "add-node", open.Addr(), member.Addr(), "--replica")
	open.Must(t, "CLUSTER", "MEET", member.Host, strconv.Itoa(member.Port))
	proc.Eventually(t, "both sides refuse the MEET", func() error {
		if !strings.Contains(open.Log(), "Refused a MEET") || !strings.Contains(member.Log(), "Refused a MEET") {
			return errors.New("a log does not say so")
		}
		return nil
	})
	operate(true, "is in no cluster", "remove-node", open.Addr())

	open.Must(t, "CONFIG", "SET", "requirepass", password)
	operate(true, "in-sync replica", "add-node", open.Addr(), member.Addr(), "--replica")
}

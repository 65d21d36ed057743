package aclcmd

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/internal/config"
	"shoal/internal/engine/enginetest"
)

func TestAnEmptiedFileStopsTheStartOfAServerThatAnyHostCouldUse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.acl")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, protected := range []bool{true, false} {
		e := enginetest.NewEngine(t)
		e.Settings.Record(func(s *config.Settings) { s.ACLFile, s.Bind, s.ProtectedMode = path, []string{"*"}, protected })
		if err := (&Family{Users: e.Users}).Configure(e.Settings, slog.New(slog.DiscardHandler)); protected != (err == nil) || err != nil && !strings.Contains(err.Error(), "defines no user") {
			t.Errorf("protected-mode %v: got %v", protected, err)
		}
	}
}

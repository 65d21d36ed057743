package config

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"shoal/internal/base/words"
)

func TestACommentAfterAValueIsNamed(t *testing.T) {
	for line, refused := range map[string]bool{
		"maxmemory 1gb # cache": true, "maxmemory 1gb\t#cache": true, "maxmemory 1gb # don't": true, "bind 127.0.0.1 # local": true,
		"requirepass # none yet": true, `rename-command KEYS "" #slow`: true, "include other.conf # more": true,
		"requirepass #secret": false, `requirepass "a #b"`: false, "rename-command KEYS #keys": false, "hz 10 # ignored": false,
	} {
		path := filepath.Join(t.TempDir(), "shoal.conf")
		if err := os.WriteFile(path, []byte(line), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load([]string{path}, nil); errors.Is(err, words.ErrComment) != refused || !refused && err != nil {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

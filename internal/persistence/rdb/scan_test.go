package rdb

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"shoal/internal/config"
	"shoal/storage"
)

func TestScanShowsWhatLoadStoresAndReadsNoFurther(t *testing.T) {
	digests, _ := filepath.Glob("testdata/*/*.digest")
	if len(digests) == 0 {
		t.Fatal("no files")
	}
	for _, digest := range digests {
		path := digest[:len(digest)-len("digest")] + "rdb"
		file, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		keys := storage.New()
		loaded, err := Load(t.Context(), bufio.NewReader(bytes.NewReader(file)), keys, LoadOptions{Settings: config.Defaults()})
		if err := errors.Join(err, keys.Close()); err != nil {
			t.Fatal(err)
		}
		in, seen := bufio.NewReader(bytes.NewReader(append(file, "next"...))), map[string]bool{}
		_, err = Scan(t.Context(), in, func(r storage.Record) error {
			seen[string(r.Key)] = true
			return nil
		})
		if rest, _ := io.ReadAll(in); err != nil || int64(len(seen)) != loaded.Keys || string(rest) != "next" {
			t.Errorf("%s: saw %d keys of %d, left %q: %v", path, len(seen), loaded.Keys, rest, err)
		}
		calls := 0
		_, err = Scan(t.Context(), bufio.NewReader(bytes.NewReader(file)), func(storage.Record) error {
			calls++
			return io.ErrClosedPipe
		})
		if calls != 1 || !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: a visitor that fails was called %d times: %v", path, calls, err)
		}
	}
}

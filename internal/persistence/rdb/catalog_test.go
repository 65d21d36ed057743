package rdb

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"shoal/internal/script/catalog"
)

func TestLibrariesOfPeersLoad(t *testing.T) {
	paths := must(filepath.Glob("testdata/*/function.rdb"))
	if len(paths) == 0 {
		t.Fatal("no samples")
	}
	for _, path := range paths {
		keys := newKeyspace(t)
		if _, err := load(t, keys, must(os.ReadFile(path))); err != nil || !keys.Catalog.Libraries().Has("mylib") {
			t.Errorf("%s: the library is missing: %v", path, err)
		}
	}
}

func TestTheCatalogIsSavedButForLocalScripts(t *testing.T) {
	keys, loaded := newKeyspace(t), newKeyspace(t)
	keys.Catalog.Load(catalog.Contents{
		Libraries: []*catalog.Library{must(catalog.ParseLibrary("#!lua name=a\n-- code"))},
		Scripts: []*catalog.Script{
			catalog.NewScript([]byte("return 1"), catalog.Evictable),
			catalog.NewScript([]byte("return 2"), catalog.Local),
			catalog.NewScript([]byte("return 3"), catalog.Loaded),
		},
	})
	must(load(t, loaded, saved(t, keys, SaveOptions{})))
	all, _ := loaded.Catalog.Since(0)
	want := [][]string{{"FUNCTION", "LOAD", "#!lua name=a\n-- code"}, {"SCRIPT", "LoaD", "return 1"}, {"SCRIPT", "LOAD", "return 3"}}
	if got := slices.Collect(all.Commands()); !reflect.DeepEqual(got, want) {
		t.Errorf("loaded %q", got)
	}
}

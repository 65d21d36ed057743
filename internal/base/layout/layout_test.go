package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// rows lists the folders from the top. A package imports only from its own
// folder and from lower rows. It belongs to the longest entry that it lies
// under, so a subpackage with an entry of its own may sit lower than its folder.
var rows = [][]string{
	{"e2e", "internal/base/layout"},
	{"cmd/shoal"},
	{"node"},
	{"internal/operator", "internal/proxy"},
	{"internal/observe/metrics", "internal/observe/dashboard", "internal/observe/health"},
	{"internal/observe/web", "internal/server", "internal/observe/process", "internal/observe/status"},
	{"internal/commands"},
	{"internal/sharing"},
	{"internal/engine"},
	{"internal/engine/crossshard"},
	{"internal/engine/clients", "internal/engine/eviction", "internal/engine/blocking", "internal/engine/watch", "internal/engine/cachelease"},
	{"cluster", "internal/script", "internal/engine/acl"},
	{"internal/replication", "internal/persistence"},
	{"internal/persistence/aof", "internal/persistence/rebuild", "internal/observe/bigkeys", "internal/persistence/setaside"},
	{"internal/server/eventloop", "internal/persistence/rdb"},
	{"storage", "internal/replication/rolechange", "gossip", "internal/engine/pubsub", "internal/wire/transport", "internal/wire/psync", "internal/wire/feedwire"},
	{"internal/script/catalog", "internal/engine/twophase", "internal/engine/admission"},
	{"internal/replication/logmark"},
	{"internal/engine/tracking", "internal/observe/activity", "internal/observe/followers", "internal/replication/replog", "internal/topology", "internal/data", "internal/wire/certs", "internal/wire/slotmap"},
	{"internal/wire/rdbwire", "internal/tier"},
	{"slots", "internal/wire/remote", "internal/operator/progress", "internal/wire/resp", "internal/config", "internal/data/arena", "internal/base/memory"},
	{"internal/base", "internal/wire/bind", "internal/wire/socket", "internal/persistence/disk", "internal/wire/spool", "internal/wire/compact"},
}

// unsafeFolders are the only places where unsafe may be used.
var unsafeFolders = []string{"internal/data/arena", "internal/wire/socket", "internal/tier"}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

// place returns the entry of rows that a package belongs to, or "".
func place(pkg string) (folder string, row int) {
	for i, folders := range rows {
		for _, f := range folders {
			if within(pkg, f) && len(f) > len(folder) {
				folder, row = f, i
			}
		}
	}
	return folder, row
}

// importsByFile reads every Go file, whatever its build tags.
func importsByFile(t *testing.T) map[string][]string {
	t.Helper()
	module, imports := os.DirFS("../../.."), map[string][]string{}
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "node_modules" || entry.Name() == "testdata"):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("../../..", name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		imports[name] = nil
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				return err
			}
			imports[name] = append(imports[name], imported)
		}
		return nil
	})
	if err != nil || len(imports) == 0 {
		t.Fatalf("read %d files: %v", len(imports), err)
	}
	return imports
}

func TestPackagesImportOnlyFromLowerRows(t *testing.T) {
	for file, imports := range importsByFile(t) {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		folder, row := place(path.Dir(file))
		if folder == "" {
			t.Errorf("%s is in no row: give its package a place", file)
			continue
		}
		for _, imported := range imports {
			pkg, ours := strings.CutPrefix(imported, "shoal/")
			if to, toRow := place(pkg); ours && to != "" && to != folder && toRow <= row {
				t.Errorf("%s imports %s, which is not in a lower row", file, imported)
			}
		}
	}
}

func TestUnsafeStaysInTheArena(t *testing.T) {
	for file, imports := range importsByFile(t) {
		if slices.Contains(imports, "unsafe") && !slices.Contains(unsafeFolders, path.Dir(file)) {
			t.Errorf("%s imports unsafe outside %s", file, unsafeFolders)
		}
		if slices.Contains(imports, "C") {
			t.Errorf("%s uses cgo", file)
		}
	}
}

func TestHandlersCannotReachTheEngine(t *testing.T) {
	inner := regexp.MustCompile(`\bengine\.(Engine|Port|Worker|Session)\b`)
	for file := range importsByFile(t) {
		if !within(path.Dir(file), "internal/commands") || strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(path.Join("../../..", file))
		if err != nil {
			t.Fatal(err)
		}
		if name := inner.Find(source); name != nil {
			t.Errorf("%s names %s: have its family declare the part that it needs", file, name)
		}
	}
}

package shipping_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/rig"
)

// listed is a package as go list describes it.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Module          struct{ Main bool }
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }

// Compiling for another target takes minutes, and go vet does compile. Checking
// only our own function bodies, against everyone's declarations, takes seconds.
func TestOtherTargetsTypeCheck(t *testing.T) {
	t.Parallel()
	files, parsed := token.NewFileSet(), map[string]*ast.File{}
	for _, target := range []string{"darwin/arm64", "linux/arm64"} {
		system, arch, _ := strings.Cut(target, "/")
		list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", "shoal/cmd/shoal")
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"), os.Stderr
		out, err := list.Output()
		rig.Check(t, err)

		checked := map[string]*types.Package{"unsafe": types.Unsafe}
		for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); {
			var p listed
			if rig.Check(t, packages.Decode(&p)); checked[p.ImportPath] != nil {
				continue
			}
			var sources []*ast.File
			for _, name := range p.GoFiles {
				path := filepath.Join(p.Dir, name)
				if parsed[path] == nil {
					parsed[path], err = parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
					rig.Check(t, err)
				}
				sources = append(sources, parsed[path])
			}
			checker := types.Config{
				Sizes: types.SizesFor("gc", arch), IgnoreFuncBodies: !p.Module.Main,
				Error: func(err error) { t.Errorf("%s: %v", target, err) },
				Importer: importer(func(path string) (*types.Package, error) {
					if vendored, ok := p.ImportMap[path]; ok {
						path = vendored
					}
					return checked[path], nil
				}),
			}
			checked[p.ImportPath], _ = checker.Check(p.ImportPath, files, sources, nil) // Error has had each
		}
		if checked["shoal/cmd/shoal"] == nil {
			t.Errorf("%s: the program was not checked", target)
		}
	}
}

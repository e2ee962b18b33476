// Gotypes checks the named packages and all that they import from source, with go/types.
//
// It does the work of "aloop check": files are parsed and packages checked in parallel,
// function bodies included, and no tree or [types.Info] is kept.
package main

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"path/filepath"
	"sync"
)

type importer struct {
	positions *token.FileSet
	checked   sync.Map // from an import path to a func() *types.Package
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func (i *importer) Import(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	once, _ := i.checked.LoadOrStore(path, sync.OnceValue(func() *types.Package { return i.check(path) }))
	return once.(func() *types.Package)(), nil
}

func (i *importer) importAll(paths []string) {
	var group sync.WaitGroup
	for _, path := range paths {
		group.Go(func() { must(i.Import(path)) })
	}
	group.Wait()
}

func (i *importer) check(path string) *types.Package {
	found := must(build.Import(path, filepath.Join(build.Default.GOROOT, "src", "net"), 0))
	i.importAll(found.Imports)
	files := make([]*ast.File, len(found.GoFiles))
	var group sync.WaitGroup
	for index, name := range found.GoFiles {
		group.Go(func() {
			files[index] = must(parser.ParseFile(i.positions, filepath.Join(found.Dir, name), nil, parser.SkipObjectResolution))
		})
	}
	group.Wait()
	config := types.Config{Importer: i, Sizes: types.SizesFor("gc", build.Default.GOARCH)}
	return must(config.Check(found.ImportPath, i.positions, files, nil))
}

func main() {
	build.Default.CgoEnabled = false
	(&importer{positions: token.NewFileSet()}).importAll(os.Args[1:])
}

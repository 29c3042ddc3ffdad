package toolchain

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
)

// Go builds a main package with the standard toolchain.
var Go = &Language{
	Name:    "go",
	Handler: "main.go",
	markers: []string{"*.go"},
	check: func(context.Context, string) error {
		_, err := lookPath("go", "install Go from https://go.dev/dl")
		return err
	},
	compile: func(ctx context.Context, dir, module string, _ Options) error {
		// Without VCS information, a module keeps its digest until its code changes.
		_, err := run(ctx, dir, goEnv, "go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", module, ".")
		return err
	},
	inputs: goInputs,
}

var goEnv = []string{"GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"}

// listedPackage is the part of the output of go list that names inputs.
type listedPackage struct {
	Dir        string
	EmbedFiles []string
	Module     *struct {
		Main    bool
		GoMod   string
		Replace *struct{ Version string }
	}
}

// isLocal is false for packages that never change: those of the standard library
// and the module cache.
func (p listedPackage) isLocal() bool {
	return p.Module != nil && (p.Module.Main || p.Module.Replace != nil && p.Module.Replace.Version == "")
}

// goInputs asks go list for go.mod, and the Go and embedded files of the package and of the
// local packages that it imports. If that fails, as on a machine with no Go, only dir counts.
func goInputs(ctx context.Context, dir string) inputs {
	in := inputs{goDirs: []string{dir}, files: []string{filepath.Join(dir, "go.mod")}}
	listing, _ := run(ctx, dir, goEnv, "go", "list", "-e", "-deps", "-buildvcs=false", "-json=Dir,EmbedFiles,Module", ".")
	for packages := json.NewDecoder(bytes.NewReader(listing)); ; {
		var pkg listedPackage
		if packages.Decode(&pkg) != nil {
			return in
		}
		if !pkg.isLocal() {
			continue
		}
		in.goDirs = append(in.goDirs, pkg.Dir)
		in.files = append(in.files, pkg.Module.GoMod, strings.TrimSuffix(pkg.Module.GoMod, ".mod")+".sum")
		for _, name := range pkg.EmbedFiles {
			in.files = append(in.files, filepath.Join(pkg.Dir, name))
		}
	}
}

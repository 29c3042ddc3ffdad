package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/quickjs"
)

// bundler is the SDK's script that runs esbuild. It marks a project, because handler.ts,
// package.json and tsconfig.json are found in projects of other languages too.
const bundler = "rita-sdk/bundle.mjs"

// TypeScript bundles a handler with its npm packages, and links it with a JavaScript engine.
var TypeScript = &Language{
	Name: "typescript", Handler: "handler.ts", markers: []string{bundler},
	check: checkTypeScript, compile: compileTypeScript, inputs: typeScriptInputs,
}

func checkTypeScript(_ context.Context, dir string) error {
	if _, err := lookPath("node", "install Node.js 20 or later from https://nodejs.org, then run `npm install` in "+dir); err != nil {
		return err
	}
	var sdk struct{ Dependencies map[string]string }
	content, err := os.ReadFile(filepath.Join(dir, "rita-sdk", "package.json"))
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &sdk)
	}
	if err != nil {
		return fmt.Errorf("cannot read the TypeScript SDK in %s: %w; copy rita-sdk from a project that `rita-host new --lang typescript` writes", dir, err)
	}
	for _, name := range append([]string{quickjs.Package}, slices.Sorted(maps.Keys(sdk.Dependencies))...) {
		if findPackage(dir, name) == "" {
			return &MissingError{Need: "the npm package " + name + ", which is not in the project's node_modules", Fix: "run `npm install` in " + dir}
		}
	}
	return nil
}

// findPackage returns the directory of a package as Node finds it from the SDK, or "".
func findPackage(dir, name string) string {
	for dir = filepath.Join(dir, "rita-sdk"); ; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "node_modules", name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func compileTypeScript(ctx context.Context, dir, module string, options Options) error {
	engine, err := quickjs.Open(findPackage(dir, quickjs.Package))
	if err != nil {
		return err
	}
	scratch := filepath.Dir(module)
	if _, err := run(ctx, dir, nil, "node", bundler, scratch); err != nil {
		return err
	}
	job := quickjs.Job{CacheDir: options.CacheDir, Log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	var warnings []byte
	for name, content := range map[string]*[]byte{"prelude.js": &job.Prelude, "bundle.js": &job.Bundle, "warnings.txt": &warnings} {
		if *content, err = os.ReadFile(filepath.Join(scratch, name)); err != nil {
			return err
		}
	}
	for warning := range strings.Lines(string(warnings)) {
		job.Log.Warn("the bundler found a likely mistake", "warning", strings.TrimSpace(warning))
	}
	wasm, err := engine.Build(ctx, job)
	if err != nil {
		return err
	}
	return os.WriteFile(module, wasm, 0o600)
}

// typeScriptInputs asks the bundler for the files that the handler imports. Those of packages
// are represented by the record that npm rewrites when it changes any.
func typeScriptInputs(ctx context.Context, dir string) inputs {
	var in inputs
	if listing, err := run(ctx, dir, nil, "node", bundler, "--inputs"); err == nil {
		_ = json.Unmarshal(listing, &in.files) // Without a list, only the files below count.
	}
	for _, name := range []string{"handler.ts", "handler.js", "package.json", "tsconfig.json", "node_modules/.package-lock.json"} {
		in.files = append(in.files, filepath.Join(dir, name))
	}
	if engine := findPackage(dir, quickjs.Package); engine != "" { // It may be in a parent directory.
		in.files = append(in.files, filepath.Join(filepath.Dir(engine), ".package-lock.json"))
	}
	return in
}

package toolchain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Target is a module that is rebuilt when its inputs change. Its source is in Go or TypeScript.
type Target struct {
	Source string
	Module string

	inputs                  // as last listed
	seen   map[string]stamp // nil before the first check
	failed bool             // whether the last build failed
}

// inputs are the files that a build reads. They need not exist.
type inputs struct {
	files  []string
	goDirs []string // each stands for the Go files that are in it at any time
}

// stamp identifies a version of a file.
type stamp struct{ size, modTime int64 }

// Stale reports whether a build is needed. On the first call that is when the module
// is missing or older than an input, and after that when an input has changed in any
// way. A failed build is not repeated until an input changes.
func (t *Target) Stale(ctx context.Context) bool {
	module, err := os.Stat(t.Module)
	missing := err != nil
	if t.seen != nil {
		return missing && !t.failed || !maps.Equal(t.seen, t.stamps())
	}
	if missing {
		return true
	}
	t.listInputs(ctx)
	now := t.stamps()
	for _, input := range now {
		if input.modTime > module.ModTime().UnixNano() {
			return true
		}
	}
	t.seen = now
	return false
}

// Build builds the module and installs it. On failure the old one stays.
func (t *Target) Build(ctx context.Context, options Options) error {
	// The module gets the time at which the build started, so that a file saved
	// during the build is newer than it.
	start := time.Now()
	t.listInputs(ctx)
	t.seen, t.failed = t.stamps(), true
	wasm, err := t.Compile(ctx, options)
	if err != nil {
		return err
	}
	if err := Install(t.Module, wasm, start); err != nil {
		return fmt.Errorf("cannot write the module: %w", err)
	}
	t.failed = false
	return nil
}

// Compile builds the module and returns it.
func (t *Target) Compile(ctx context.Context, options Options) ([]byte, error) {
	wasm, err := t.language().Build(ctx, t.Source, options)
	if _, ok := errors.AsType[*MissingError](err); ok {
		return nil, fmt.Errorf("%s: %w, or build the module elsewhere and remove the source key", t.Source, err)
	}
	return wasm, err
}

// language returns Go unless the source is a TypeScript project with no Go files.
func (t *Target) language() *Language {
	if found := LanguagesIn(t.Source); slices.Contains(found, TypeScript) && !slices.Contains(found, Go) {
		return TypeScript
	}
	return Go
}

// listInputs reports no error, as the build will.
func (t *Target) listInputs(ctx context.Context) {
	t.inputs = inputs{}
	if dir, err := realDir(t.Source); err == nil {
		ctx, cancel := context.WithTimeout(ctx, buildTimeout)
		defer cancel()
		t.inputs = t.language().inputs(ctx, dir)
	}
	// These count under the source's own path, which may appear later or be a link that changes.
	t.goDirs = append(t.goDirs, t.Source)
	t.files = append(t.files, filepath.Join(t.Source, "go.mod"), filepath.Join(t.Source, bundler))
}

func (t *Target) stamps() map[string]stamp {
	stamps := map[string]stamp{}
	add := func(path string) {
		if info, err := os.Stat(path); err == nil {
			stamps[path] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
	}
	for _, path := range t.files {
		add(path)
	}
	for _, dir := range t.goDirs {
		entries, _ := os.ReadDir(dir) // A directory that is gone has no inputs.
		for _, entry := range entries {
			name := entry.Name()
			if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && name[0] != '.' && name[0] != '_' {
				add(filepath.Join(dir, name))
			}
		}
	}
	return stamps
}

// Package gobuild builds Go handlers into modules with the stock toolchain.
package gobuild

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// buildTimeout ends a build that hangs, as on a download.
const buildTimeout = 10 * time.Minute

// Build compiles the main package in dir and gives the module.
func Build(ctx context.Context, dir string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "rita-host-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	module := filepath.Join(scratch, "module.wasm")
	// Without the commit in it, a module keeps its digest until its code changes.
	if _, err := runGo(ctx, dir, "build", "-buildmode=c-shared", "-buildvcs=false", "-o", module, "."); err != nil {
		return nil, err
	}
	return os.ReadFile(module)
}

func runGo(ctx context.Context, dir string, args ...string) ([]byte, error) {
	// Go looks for go.mod above the path that it is given, so that has to be real.
	realDir, err := filepath.EvalSymlinks(dir)
	if info, statErr := os.Stat(realDir); err != nil || statErr != nil || !info.IsDir() {
		return nil, fmt.Errorf("the source %s is not a directory; name the directory of the handler's main package", dir)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, buildTimeout, fmt.Errorf("go %s took over %s", args[0], buildTimeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = realDir
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // So that Go cleans up.
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	switch {
	case err == nil:
		return stdout, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("building %s needs Go, which is not on the PATH; install it from https://go.dev/dl, or build the module elsewhere and remove the source key", dir)
	}
	return nil, fmt.Errorf("go %s in %s: %w\n%s", args[0], dir, err, strings.TrimSpace(stderr.String()))
}

// install replaces the file at path in one step, and dates it modTime.
func install(path string, wasm []byte, modTime time.Time) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(wasm)
	err = errors.Join(err, draft.Chmod(0o644), draft.Sync(), draft.Close(), os.Chtimes(draft.Name(), modTime, modTime))
	if err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

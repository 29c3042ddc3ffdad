package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var longAgo = time.Unix(1e9, 0)

func write(t *testing.T, path, content string, modTime time.Time) {
	t.Helper()
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644), os.Chtimes(path, modTime, modTime))
	if err != nil {
		t.Fatal(err)
	}
}

var project = map[string]string{
	"go.mod":            "module shop\n\ngo 1.24\n",
	"mail/main.go":      "package main\n\nimport (\n_ \"embed\"\n_ \"shop/lib\"\n)\n\n//go:embed letter.txt\nvar letter string\n\nfunc main() {}\n",
	"mail/letter.txt":   "Hello",
	"mail/main_test.go": "package main\n",
	"lib/lib.go":        "package lib\n",
	"other/other.go":    "package other\n",
}

// builtProject writes the project with a module that is newer than it.
func builtProject(t *testing.T) (dir string, target Target) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	dir = t.TempDir()
	for name, content := range project {
		write(t, filepath.Join(dir, name), content, longAgo)
	}
	target = Target{Source: filepath.Join(dir, "mail"), Module: filepath.Join(dir, "mail.wasm")}
	write(t, target.Module, "old", longAgo.Add(time.Hour))
	return dir, target
}

func TestOnlyInputsMakeAModuleStale(t *testing.T) {
	for name, want := range map[string]bool{
		"go.mod": true, "mail/main.go": true, "mail/letter.txt": true, "lib/lib.go": true,
		"mail/main_test.go": false, "other/other.go": false,
	} {
		dir, running := builtProject(t)
		starting := running
		if running.Stale(t.Context()) {
			t.Fatal("stale before any change")
		}
		write(t, filepath.Join(dir, name), project[name], longAgo.Add(2*time.Hour))
		if running.Stale(t.Context()) != want || starting.Stale(t.Context()) != want {
			t.Errorf("after a change to %s, stale is not %v", name, want)
		}
	}
}

func TestFailedBuildKeepsTheModuleAndWaitsForAChange(t *testing.T) {
	dir, target := builtProject(t)
	lib := filepath.Join(dir, "lib", "lib.go")
	write(t, lib, "package lib\n\nvar _ = oops\n", time.Now())
	if err := target.Build(t.Context(), Options{}); err == nil || !strings.Contains(err.Error(), "undefined: oops") {
		t.Fatalf("got %v", err)
	}
	if module, err := os.ReadFile(target.Module); err != nil || string(module) != "old" || target.Stale(t.Context()) {
		t.Errorf("the module holds %q (%v), or is stale", module, err)
	}

	write(t, lib, project["lib/lib.go"], longAgo)
	if !target.Stale(t.Context()) {
		t.Error("an older file, put back, went unnoticed")
	}
	if err := target.Build(t.Context(), Options{}); err != nil {
		t.Fatal(err)
	}
	if module, err := os.ReadFile(target.Module); err != nil || !strings.HasPrefix(string(module), "\x00asm") || target.Stale(t.Context()) {
		t.Errorf("the module is not new (%v)", err)
	}
}

func TestBuiltModuleNeedsNoToolchain(t *testing.T) {
	_, target := builtProject(t)
	t.Setenv("PATH", "")
	if target.Stale(t.Context()) {
		t.Error("stale with no change")
	}
	if err := target.Build(t.Context(), Options{}); err == nil || !strings.Contains(err.Error(), "not on the PATH") {
		t.Errorf("got %v", err)
	}
}

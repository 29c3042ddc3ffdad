package quickjs

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

const repoRoot = "../../../.."

// installedEngine returns the directory of the package that .ci/install provides.
func installedEngine(t *testing.T) string {
	dir := filepath.Join(repoRoot, "node_modules", Package)
	if _, err := os.Stat(dir); err != nil {
		const missing = "the checkout has no node_modules; run: source .ci/install"
		if os.Getenv("RITA_TEST_ALL_TOOLS") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	return dir
}

func TestSDKPinsThisEngine(t *testing.T) {
	manifest, err := os.ReadFile(filepath.Join(repoRoot, "sdk/typescript/package.json"))
	if want := `"` + Package + `": "` + Version + `"`; !strings.Contains(string(manifest), want) {
		t.Errorf("the SDK's package.json lacks %s: %v", want, err)
	}
}

func TestAnotherEngineIsRefused(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"package.json", `{"version":"3.8.0"}`, `version "3.8.0" of the JavaScript engine, and this rita-host builds only with 3.7.1`},
		{"package.json", "", "is damaged or altered: package.json"},
		{"quickjs.wasm", "\x00asm\x01\x00\x00\x00", "quickjs.wasm differs from the published file"},
		{"extensions/url/url.so", "", "url.so differs from the published file"},
	} {
		dir := t.TempDir()
		if err := errors.Join(os.CopyFS(dir, os.DirFS(installedEngine(t))), os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), 0o600)); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "npm install") {
			t.Errorf("with another %s: got %v; want %q and the fix", c.file, err, c.want)
		}
	}
}

func TestTopLevelCodeIsStopped(t *testing.T) {
	info, _ := debug.ReadBuildInfo()
	if testing.Short() || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("compiles the engine, which is slow under the race detector")
	}
	engine, err := Open(installedEngine(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func(old time.Duration) { timeLimit = old }(timeLimit)
	timeLimit = 200 * time.Millisecond
	const prelude = `__rita.setHook(6, () => ""); __rita.setHook(7, __rita.runJobs)`
	job := Job{Prelude: []byte(prelude), CacheDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	for _, code := range []string{
		`for (;;) try { for (;;); } catch {}`,
		`/(a+)+b/.test("a".repeat(99))`,
		`await crypto.subtle.deriveBits({ name: "PBKDF2", hash: "SHA-256", salt: new Uint8Array(8), iterations: 1e9 },
			await crypto.subtle.importKey("raw", new Uint8Array(8), "PBKDF2", false, ["deriveBits"]), 256)`,
	} {
		job.Bundle = []byte(code)
		if _, err := engine.Build(t.Context(), job); err == nil || !strings.Contains(err.Error(), "top-level code ran for over 200ms") {
			t.Errorf("%s: got %v; want the time limit", code, err)
		}
	}

	timeLimit = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	job.Log = slog.New(slog.NewTextHandler(cancelOnWrite(cancel), nil))
	job.Bundle = []byte(`__rita.call(1, new Uint8Array(0)); for (;;);`)
	if _, err := engine.Build(ctx, job); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v; want the context's error", err)
	}
}

type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(line []byte) (int, error) {
	cancel()
	return len(line), nil
}

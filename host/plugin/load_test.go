package plugin

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/meter"
)

func wantRefusal(t *testing.T, wasm []byte, cfg Config, texts ...string) {
	t.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	p, err := Load(t.Context(), wasm, cfg)
	if err == nil {
		closePlugin(t, p)
		t.Fatalf("loaded, want an error with %q", texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("got %q, want it to say %q", err, text)
		}
	}
	if n := sharedModules(); n != 0 {
		t.Errorf("%d compilations are left", n)
	}
}

func sharedModules() int {
	modules.Lock()
	defer modules.Unlock()
	return len(modules.byKey)
}

func TestLoadRefusesNonModules(t *testing.T) {
	for text, wasm := range map[string]string{
		"the file is empty":   "",
		"-buildmode=c-shared": "\x7fELF\x02\x01\x01\x00",
		"rita-host build":     "#include \"rita.h\"",
		"wat2wasm":            "(module)",
		"component":           "\x00asm\x0d\x00\x01\x00",
	} {
		wantRefusal(t, []byte(wasm), Config{}, text)
	}
}

func TestLoadRefusesEveryTruncatedFile(t *testing.T) {
	wasm := fixture(t, "ack")
	for size := range wasm {
		wantRefusal(t, wasm[:size], Config{})
	}
}

func TestLoadRefusesABIViolations(t *testing.T) {
	for name, texts := range map[string][]string{
		"no-handle":        {`exports no function "handle"`, "(i32) -> (i32)"},
		"no-memory":        {"exports no memory"},
		"handle-signature": {"(i32, i64) -> ()", "must be (i32) -> (i32)"},
		"init-signature":   {"_initialize", "must be () -> ()"},
		"import-unknown":   {"unknown import env.abort", "unknown import rita_v1.teleport", "config, emit, explain, fail, history, http, log, publish, read, ready, ready_batch, secret, state_delete"},
		"import-signature": {"rita_v1.read", "must be (i32, i32) -> (i32)"},
		"import-global":    {"env", "import only functions"},
		"command":          {"WASI command", "-buildmode=c-shared"},
		"no-handler":       {"registered no handler", "func init"},
		"init-exit":        {"failed to start", "exited with code 0"},
		"start-recurse":    {"failed to start", "call stack limit"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, fixture(t, name), Config{Timeout: testTimeout}, texts...) })
	}
}

func TestStartHasTheTimeLimit(t *testing.T) {
	for _, name := range []string{"init-loop", "init-sleep", "start-loop"} {
		wantRefusal(t, fixture(t, name), Config{Timeout: 20 * time.Millisecond}, "failed to start", "time limit of 20ms")
	}
}

func TestLoadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Load(ctx, fixture(t, "init-loop"), Config{Timeout: time.Hour}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want context.DeadlineExceeded", err)
	}
}

func TestLoadRefusesBadLimits(t *testing.T) {
	ack := fixture(t, "ack")
	wantRefusal(t, ack, Config{Timeout: -1}, "timeout")
	wantRefusal(t, ack, Config{Concurrency: -1}, "concurrency")
	wantRefusal(t, ack, Config{Memory: 128}, "64 KiB to 4 GiB")
	wantRefusal(t, ack, Config{Memory: 5 << 30}, "64 KiB to 4 GiB")
	wantRefusal(t, fixture(t, "loop-fill"), Config{Memory: 1 << 20}, "starts with 128 MiB", "limit of 1.0 MiB")
}

func TestPluginsShareACompilationButNotLimits(t *testing.T) {
	small, _ := load(t, "grow", Config{Memory: 1 << 20})
	large, _ := load(t, "grow", Config{Memory: 2 << 20})
	if n := sharedModules(); n != 1 {
		t.Errorf("%d compilations, want 1", n)
	}
	wantFault(t, small.Handle(t.Context(), testEvent), abi.FaultMemory, "1.0 MiB")
	closePlugin(t, small)
	for range 2 { // the second needs a new instance
		wantFault(t, large.Handle(t.Context(), testEvent), abi.FaultMemory, "2.0 MiB")
	}
	closePlugin(t, large)
	if n := sharedModules(); n != 0 {
		t.Errorf("%d compilations are left", n)
	}
}

func TestConcurrentLoadsAndCloses(t *testing.T) {
	wasm, cfg := fixture(t, "read"), Config{CacheDir: t.TempDir()}
	var loaders sync.WaitGroup
	for range 8 {
		loaders.Go(func() {
			for range 20 {
				p, err := Load(t.Context(), wasm, cfg)
				if err == nil {
					err = errors.Join(p.Handle(t.Context(), testEvent), p.Close())
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	loaders.Wait()
}

// loadCached goes through one load, and returns its log and its cache file.
func loadCached(t *testing.T, dir string) (*logRecorder, string) {
	t.Helper()
	p, logs := load(t, "explain", Config{CacheDir: dir})
	wantFault(t, p.Handle(t.Context(), testEvent), "", "busy")
	closePlugin(t, p)
	sums, err := filepath.Glob(filepath.Join(dir, p.Digest()+"-"+strconv.Itoa(meter.Version)+".*", "*", "*.sha256"))
	if err != nil || len(sums) != 1 {
		t.Fatalf("the cache holds %v (%v), want one file under the digest and the meter's version", sums, err)
	}
	return logs, strings.TrimSuffix(sums[0], ".sha256")
}

func TestCacheIsReused(t *testing.T) {
	dir := t.TempDir()
	_, file := loadCached(t, dir)
	longAgo := time.Unix(1_000_000_000, 0)
	if err := os.Chtimes(file, longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	logs, _ := loadCached(t, dir)
	if info, err := os.Stat(file); err != nil || !info.ModTime().Equal(longAgo) || len(logs.starting("")) != 0 {
		t.Errorf("the entry was written again (%v), with the log %v", err, logs.starting(""))
	}
}

func TestDamagedCacheIsRebuilt(t *testing.T) {
	dir := t.TempDir()
	_, file := loadCached(t, dir)
	damages := []func([]byte) []byte{
		func([]byte) []byte { return nil },
		func(code []byte) []byte { return code[:len(code)/2] },
	}
	for at := 0; at < 64; at += 4 { // the header and the function offsets, which wazero does not check
		damages = append(damages, func(code []byte) []byte { code[at] ^= 0x10; return code })
	}
	for i, damage := range damages {
		code, err := os.ReadFile(file)
		if err == nil {
			err = os.WriteFile(file, damage(code), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		if logs, _ := loadCached(t, dir); len(logs.starting("rebuilding")) != 1 {
			t.Errorf("damage %d: the log has %v, want a rebuild", i, logs.starting(""))
		}
	}
}

func TestUnusableCacheOnlyWarns(t *testing.T) {
	notADir := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notADir, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	p, logs := load(t, "ack", Config{CacheDir: notADir})
	if err := p.Handle(t.Context(), testEvent); err != nil || len(logs.starting("cannot use the compile cache")) != 1 {
		t.Errorf("got %v and the log %v, want an Ack and a warning", err, logs.starting(""))
	}
}

// Package sdktest tests a handler with no NATS. One test body runs twice:
// natively, where the debugger and coverage work, and as a Wasm module in the
// production sandbox. Both runs use the production host's imports.
package sdktest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/plugin"
	"github.com/rita-host/rita-host/sdk/internal/guest"
)

// Config holds the limits of the sandboxed run. The native run has none, so
// that a debugger can pause it.
type Config struct {
	// Timeout limits each delivery, and the start of an instance. Default 10s.
	Timeout time.Duration
	// Memory limits the guest's memory, in bytes. Default 128 MiB.
	Memory int64
}

// Run runs body against the handlers of the package under test, in the subtests
// "native" and "wasm". The module is built with the go command, once for all
// tests of the package; -short skips that run.
//
// Each wasm run starts with fresh package variables. Native runs share those of
// the test binary.
func Run(t *testing.T, cfg Config, body func(t *testing.T, p *Plugin)) {
	t.Helper()
	if guest.Routes.Len() == 0 {
		t.Fatal("no handler is registered; put the test into the plugin's main package, and call sdk.Handle or sdk.On in func init")
	}
	t.Run("native", func(t *testing.T) {
		body(t, start(t, cfg, false))
	})
	t.Run("wasm", func(t *testing.T) {
		if testing.Short() {
			t.Skip("-short leaves out the sandbox")
		}
		body(t, start(t, cfg, true))
	})
}

func start(t *testing.T, cfg Config, sandboxed bool) *Plugin {
	t.Helper()
	p := &Plugin{t: t, sandboxed: sandboxed, logs: &recorder{}}
	limits := plugin.Config{Timeout: cfg.Timeout, Memory: cfg.Memory}
	limits.Logger = slog.New(slog.NewMultiHandler(p.logs, newTestHandler(t)))

	var err error
	if sandboxed {
		p.plugin, err = loadPackage(t.Context(), limits)
	} else {
		p.plugin, err = plugin.Native(serveNatively, limits)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.plugin.Close(); err != nil {
			t.Error(err)
		}
	})
	return p
}

func serveNatively(ctx context.Context, host abi.Imports, frame []byte) abi.Status {
	return guest.Routes.Serve(guest.WithHost(ctx, host), frame)
}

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
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/native"
	"github.com/rita-host/rita-host/internal/rita"
	"github.com/rita-host/rita-host/sdk/internal/guest"
)

// Config holds the reactor's limits and grants, named as in host.toml. The grants apply
// to both runs, and the zero value grants nothing. The native run has no Timeout or
// Memory, so that a debugger can pause it.
type Config struct {
	// Timeout limits each delivery, and the start of an instance. Default 10s.
	Timeout time.Duration
	// Memory limits the guest's memory, in bytes. Default 128 MiB.
	Memory int64
	// Order is "entity", "stream" or empty. It affects only [Plugin.DeliverBatch].
	Order string
	// EntityToken, from 1, makes the store a plain stream with the entity in that token of its
	// subjects. It affects an event's default Subject and Entity, and history.
	EntityToken int

	// AllowHTTP lists the origins that the handler may call. Requests never
	// reach the network: see [Plugin.HandleHTTP].
	AllowHTTP []string
	// HTTPHeaders are attached by the host.
	HTTPHeaders []Header
	// Config and Secrets are what sdk.Config and sdk.Secret read.
	Config, Secrets map[string]string
	// KV grants state, which is empty at the start of each run.
	KV bool
	// KVQuota limits the bytes of all keys and values. Default: no limit.
	KVQuota int64
	// AllowEmit lists filters for the events that the handler may emit.
	AllowEmit []string
	// Timers grants timers. They fire only in [Plugin.Advance].
	Timers bool
	// AllowRead lists filters for the past events that the handler may read: see [Plugin.AddHistory].
	AllowRead []string
	// AllowPublish and AllowCall list the subjects that the handler may send to. Calls never
	// reach NATS: see [Plugin.HandleCall].
	AllowPublish, AllowCall []string
}

// Header is a header with the value Prefix+Secret, for all calls to one origin.
type Header = plugin.Header

// Run runs body against the handlers of the package under test, in the subtests
// "native" and "wasm". The module is built with the go command, once for all
// tests of the package; -short skips that run.
//
// Each wasm run starts with fresh package variables. Native runs share those of
// the test binary.
func Run(t *testing.T, cfg Config, body func(t *testing.T, p *Plugin)) {
	t.Helper()
	if guest.Routes.Len() == 0 && !guest.Routes.HasBatch() {
		t.Fatal("no handler is registered; put the test into the plugin's main package, and call sdk.Handle, sdk.On or sdk.HandleBatch in func init")
	}
	if cfg.Order != "" && cfg.Order != "entity" && cfg.Order != "stream" {
		t.Fatalf(`Order is %q; use "entity" or "stream", or leave it out`, cfg.Order)
	}
	if cfg.EntityToken < 0 {
		t.Fatalf("EntityToken is %d; count tokens from 1, or leave it out", cfg.EntityToken)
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
	p := &Plugin{t: t, order: cfg.Order, sandboxed: sandboxed, logs: &inmem.Recorder{}, http: &fakeTransport{t: t}, state: inmem.NewState(cfg.KVQuota, "KVQuota"), outbox: &inmem.Outbox{}}
	if p.layout.Store = "test"; cfg.EntityToken > 0 {
		p.layout = rita.Layout{Plain: "test", EntityToken: cfg.EntityToken}
	}
	p.history, p.keepsHistory = inmem.NewHistory(p.layout), len(cfg.AllowRead) > 0
	p.timers, p.publisher, p.calls = inmem.NewTimers(p.history), &inmem.Publisher{}, &fakeResponder{}
	pluginCfg := plugin.Config{
		Timeout: cfg.Timeout,
		Memory:  cfg.Memory,
		Logger:  slog.New(slog.NewMultiHandler(p.logs, slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug}))),
		Grants: plugin.Grants{
			AllowHTTP: cfg.AllowHTTP, HTTPHeaders: cfg.HTTPHeaders, Transport: p.http,
			Config: cfg.Config, Secrets: cfg.Secrets,
			AllowEmit: cfg.AllowEmit, Emitter: p.outbox,
			AllowRead: cfg.AllowRead, History: p.history,
			AllowPublish: cfg.AllowPublish, Publisher: p.publisher,
			AllowCall: cfg.AllowCall, Call: p.calls.answer,
		},
	}
	if cfg.Timers {
		pluginCfg.Grants.Timers = p.timers
	}
	if cfg.KV {
		pluginCfg.Grants.State = p.state
	}

	var err error
	if sandboxed {
		p.plugin, err = loadPackage(t.Context(), pluginCfg)
	} else {
		p.plugin, err = plugin.Native(serveNatively, pluginCfg)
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

func serveNatively(ctx context.Context, host native.Imports, frame []byte) abi.Status {
	leave := guest.InFlight.Enter(host)
	defer leave()
	if ctx.Value(batchKey{}) != nil {
		return guest.Routes.ServeBatch(guest.WithHost(ctx, host), frame)
	}
	return guest.Routes.Serve(guest.WithHost(ctx, host), frame)
}

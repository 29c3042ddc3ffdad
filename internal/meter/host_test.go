package meter

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

var errStopped = errors.New("stopped by the tick")

// host is a runtime with a tick that counts.
type host struct {
	wazero.Runtime
	ticks  int
	stopAt int // the tick that stops the guest; zero for none
	onTick func()
}

func compiler() wazero.RuntimeConfig    { return wazero.NewRuntimeConfig() }
func interpreter() wazero.RuntimeConfig { return wazero.NewRuntimeConfigInterpreter() }

func newHost(tb testing.TB, config wazero.RuntimeConfig) *host {
	tb.Helper()
	h := &host{Runtime: wazero.NewRuntimeWithConfig(tb.Context(), config.WithDebugInfoEnabled(false))}
	tb.Cleanup(func() { h.Close(context.WithoutCancel(tb.Context())) })
	tick := api.GoFunc(func(context.Context, []uint64) {
		if h.onTick != nil {
			h.onTick()
		}
		if h.ticks++; h.ticks == h.stopAt {
			panic(errStopped)
		}
	})
	_, err := h.NewHostModuleBuilder(TickModule).
		NewFunctionBuilder().WithGoFunction(tick, nil, nil).Export(TickName).
		Instantiate(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	return h
}

func rewrite(tb testing.TB, wasm []byte) []byte {
	tb.Helper()
	metered, err := Rewrite(wasm)
	if err != nil {
		tb.Fatal(err)
	}
	return metered
}

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

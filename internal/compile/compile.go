// Package compile holds what package plugin and the command share to compile modules.
package compile

import (
	"context"
	"log/slog"
	"sync"

	"github.com/tetratelabs/wazero"
)

// RuntimeConfig returns the configuration under which every module is compiled.
func RuntimeConfig(cache wazero.CompilationCache) wazero.RuntimeConfig {
	// DWARF describes the code as it was before metering.
	return wazero.NewRuntimeConfig().WithDebugInfoEnabled(false).WithCompilationCache(cache)
}

// WarmUp creates the first runtime with no other running concurrently, because
// wazero then writes its version to a global without a lock.
var WarmUp = sync.OnceFunc(func() {
	_ = wazero.NewRuntime(context.Background()).Close(context.Background()) // it holds nothing
})

// Delegate is called, if set, before a module is compiled. It arranges for the job's cache
// to supply the code, so that this process compiles nothing. The command sets it as it starts.
var Delegate func(context.Context, Job) error

// Job is a module that is about to be compiled.
type Job struct {
	Wasm []byte
	// Cache is not yet used by a runtime.
	Cache wazero.CompilationCache
	// Cached reports whether Cache probably has the module's code.
	Cached bool
	// CacheFailed reports that the code could not be stored in Cache.
	CacheFailed func(error)
	Logger      *slog.Logger
}

// Error means that the compiler's process was stopped or has crashed.
type Error struct {
	Reason string
	// Transient is true if the cause is the machine's state rather than the module.
	Transient bool
}

func (e *Error) Error() string { return e.Reason }

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/host/plugin"
	"github.com/rita-host/rita-host/internal/compile"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// origin identifies a module's code.
type origin struct {
	// path names the file or the deployed version.
	path, digest string
	// version is 0 for a file.
	version int
}

// loadSpec is everything that goes into loading a module. A change to it means a new load.
type loadSpec struct {
	origin
	sandbox config.Sandbox
	// batched says which kind of handler the module must have.
	batched bool
	grants  config.Grants
	// resolved has the values of the secrets, so that a rotated one is a change.
	resolved plugin.Grants
	scope    stateScope
}

// stateScope is where a module's state, history and emitted events are.
type stateScope struct {
	store  config.Store
	tenant string
}

func loadSpecs(r config.Reactor, origins ...origin) (specs []loadSpec, _ error) {
	resolved, err := r.Grants.Resolve()
	if err != nil {
		return nil, err
	}
	for _, from := range origins {
		specs = append(specs, loadSpec{from, r.Sandbox, r.IsBatched(), r.Grants, resolved, stateScope{durableSpecOf(r).store, r.Tenant}})
	}
	return specs, nil
}

// module is a loaded plugin.
type module struct {
	*plugin.Plugin
	spec loadSpec
	// wasm is kept, so that new settings need no download.
	wasm []byte
}

// sandboxError is a load's error that came from the sandbox, not from the server.
type sandboxError struct{ error }

// isTransient reports whether the cause may be the machine's state, such as a busy CPU or
// a lack of memory, rather than the module.
func (e sandboxError) isTransient() bool {
	_, fromSystem := errors.AsType[syscall.Errno](e.error)
	failure, fromGuest := errors.AsType[*abi.Failure](e.error)
	stopped, fromCompiler := errors.AsType[*compile.Error](e.error)
	return fromSystem || fromCompiler && stopped.Transient || fromGuest && failure.Fault == abi.FaultTimeout
}

// loadModule loads m.spec into m. It downloads a deployed version unless m has its code.
func (w *worker) loadModule(ctx context.Context, spec *reactorSpec, m *module) error {
	store, err := spec.tenantStore()
	if err != nil {
		return err
	}
	grants := m.spec.resolved
	tracer := w.shared.Tracer
	grants.Emitter, grants.Publisher, grants.Call, grants.History = tracer.Emitter(store), tracer.Publisher(store), tracer.Call(store.Call), store
	if m.spec.grants.Timers {
		grants.Timers = store
	}
	if m.spec.grants.KV {
		if grants.State, err = w.openState(ctx, spec, m.spec.grants.KVQuota); err != nil {
			return err
		}
	}
	if m.spec.version != 0 && m.wasm == nil {
		if m.wasm, err = w.shared.registry.Fetch(ctx, m.spec.digest); err != nil {
			return fmt.Errorf("%s: %w", m.spec.path, err)
		}
	}
	m.Plugin, err = loadPlugin(ctx, m.spec.path, m.wasm, m.spec.sandbox, m.spec.batched,
		plugin.Config{Grants: grants, CacheDir: w.shared.CacheDir, Logger: w.log, WrapHTTP: w.shared.wrapHTTP(spec.Name())})
	return err
}

// openedState is a reactor's state, and what it was opened with.
type openedState struct {
	state *host.State
	store *host.Store
	quota int64
}

// openState reuses the state of earlier modules. Opening it again would replace state that
// was deleted with an empty one, and run the events that wait for its restore.
func (w *worker) openState(ctx context.Context, spec *reactorSpec, quota int64) (*host.State, error) {
	if opened := w.opened; opened.store == spec.Events && opened.quota == quota {
		return opened.state, nil
	}
	var state *host.State
	err := jsutil.Retry(ctx, jsutil.PerCall, func(ctx context.Context) (err error) {
		state, err = spec.Events.OpenState(ctx, host.StateConfig{Reactor: spec.Name(), Quota: quota})
		return err
	})
	if err == nil {
		w.opened = openedState{state, spec.Events, quota}
	}
	return state, err
}

// loadPlugin compiles and starts a module, with the sandbox's limits added to cfg. It
// refuses one that lacks the kind of handler that batched asks for.
func loadPlugin(ctx context.Context, path string, wasm []byte, sandbox config.Sandbox, batched bool, cfg plugin.Config) (*plugin.Plugin, error) {
	// A small or cached module loads too quickly to be worth a log line.
	notice := time.AfterFunc(250*time.Millisecond, func() {
		cfg.Logger.Info("compiling the module to native code", "module", path)
	})
	defer notice.Stop()
	cfg.Timeout, cfg.Memory, cfg.Concurrency = sandbox.Timeout, sandbox.Memory, sandbox.Concurrency
	loaded, err := plugin.Load(ctx, wasm, cfg)
	if err == nil {
		if err = checkHandler(loaded, batched); err != nil {
			_ = loaded.Close() // Only frees memory.
		}
	}
	if err != nil {
		return nil, sandboxError{fmt.Errorf("%s: %w", path, err)}
	}
	return loaded, nil
}

// ErrWrongHandler means that a module loads, but does not fit the reactor's key batch.
var ErrWrongHandler = errors.New("the module does not fit the reactor")

func checkHandler(p *plugin.Plugin, batched bool) error {
	switch events, batches := p.Handles(); {
	case batched && !batches:
		return fmt.Errorf("%w: batch is set, but the module handles only single events; "+
			"give it a batch handler (sdk.HandleBatch in Go), or set batch = false for this reactor", ErrWrongHandler)
	case !batched && !events:
		return fmt.Errorf(`%w: it handles only batches, but batch is not set; `+
			`add batch = { max = 500, wait = "1s" } to the reactor, or give the module a handler of single events`, ErrWrongHandler)
	}
	return nil
}

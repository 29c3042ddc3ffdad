package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/deploy"
	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// cancelGrace is the time that canceled handlers get to requeue their events.
const cancelGrace = 2 * time.Second

// perform carries out a step. The caller records the result in w.actual.
func (w *worker) perform(ctx, handlerCtx context.Context, s step) (err error) {
	if (s.action == build || s.action == load) && w.actual.last != nil && !w.actual.bound {
		w.setState(State{}) // Another change came during a swap, and events wait for it.
	}
	switch s.action {
	case wait:
		w.report(s.problem)
	case surveyHosts:
		w.report(s.problem)
		err = w.surveyWhileBound(ctx, s)
	case setFilters:
		err = w.setFilters(ctx)
	case stop:
		if w.unbind(handlerCtx); w.actual.last != nil && s.reason != "" {
			w.log.Info("reactor stopped; its durable is kept", "reason", s.reason)
		}
	case build:
		w.observer.builder.build(ctx, w.shared.CacheDir, w.log)
	case compareFilters:
		err = requireSameFilters(ctx, w.spec)
	case load:
		err = w.load(ctx, s)
	case confirm:
		_, err = w.shared.records.Read(ctx, recordID(w.spec.Reactor))
	case unbind:
		w.unbind(handlerCtx)
	case ensureDurable:
		retry := w.retryConfig()
		retry.Timeout += deploy.PeersWait
		retry.If = func(err error) bool { return jsutil.IsTransient(err) || errors.Is(err, errCreatedElsewhere) }
		err = jsutil.Retry(ctx, retry, w.ensureDurable)
	case bind:
		err = w.bind(ctx, s)
	}
	return err
}

// retryConfig outlasts a server's restart. It has short timeouts once the reactor has run,
// because events are waiting, and long ones before, when many reactors start together.
func (w *worker) retryConfig() jsutil.RetryConfig {
	if w.hasRun {
		return jsutil.PerCall
	}
	return jsutil.RetryConfig{Limit: jsutil.RetryLimit, Timeout: jsutil.RetryLimit}
}

// report publishes the reactor's state, and logs a problem once.
func (w *worker) report(problem error) {
	state := State{Problem: cmp.Or(problem, w.desired.buildErr), change: w.observer.record.Change}
	if w.actual.bound {
		m := w.module(w.actual.last.module)
		state.Handle, state.Digest, state.Instances = w.handle, m.Digest(), m.Instances
		state.Deployed, state.Version, state.Batched = m.spec.version != 0, m.spec.version, m.spec.batched
		state.filters, state.Differences = w.actual.last.durable.filters(), w.actual.differences()
	}
	w.setState(state)
	w.logDifferences(state.Differences)
	switch {
	case !w.problems.IsNew(problem):
	case w.actual.bound:
		w.log.Error("change not applied; the old module keeps serving", "digest", state.Digest, "error", problem)
	default:
		w.log.Error("reactor is not running", "error", problem)
	}
}

func (w *worker) logDifferences(differences []string) {
	for _, difference := range differences {
		if !slices.Contains(w.differences, difference) {
			w.log.Warn("the durable differs from this host's file", "difference", difference)
		}
	}
	if len(differences) == 0 && len(w.differences) > 0 && w.actual.bound {
		w.log.Info("the durable matches this host's file again")
	}
	w.differences = differences
}

func (w *worker) load(ctx context.Context, s step) error {
	m, spec := &module{spec: s.module}, w.spec
	if m.spec.version == 0 {
		m.wasm = w.observer.wasm
	} else if last := w.actual.last; last != nil && last.module.origin == m.spec.origin {
		m.wasm = w.module(last.module).wasm
	}
	err := w.whileWanted(ctx, s, func(ctx context.Context) error { return w.loadModule(ctx, spec, m) })
	if err == nil {
		w.modules = append(w.modules, m)
	}
	return err
}

// module returns a module that w.actual holds.
func (w *worker) module(spec loadSpec) *module {
	return w.modules[slices.IndexFunc(w.modules, func(m *module) bool { return equal(m.spec, spec) })]
}

func (w *worker) closeUnusedModules() {
	w.modules = slices.DeleteFunc(w.modules, func(m *module) bool {
		unused := !w.actual.holds(m.spec)
		if unused {
			_ = m.Close() // Only frees memory.
		}
		return unused
	})
}

func (w *worker) bind(ctx context.Context, s step) error {
	m, spec := w.module(s.module), w.spec
	opts := []host.BindOption{
		host.WithVersion(m.Digest()), host.WithConcurrency(m.spec.sandbox.Concurrency), host.WithRateLimit(s.rateLimit), host.WithLentEvents(),
		host.WithFilters(s.durable.config.Filters...),
	}
	if monitor := w.shared.Monitor; monitor != nil {
		opts = append(opts, host.WithObserver(monitor.Observer(spec.Name(), m.Digest())))
	}
	err := w.whileWanted(ctx, s, func(ctx context.Context) error {
		return jsutil.Retry(ctx, w.retryConfig(), func(ctx context.Context) error {
			if m.spec.batched {
				return w.handle.BindBatch(ctx, s.batch, w.shared.wrapBatchHandler(spec.Name(), m.HandleBatch), opts...)
			}
			return w.handle.Bind(ctx, w.shared.wrapHandler(spec.Name(), m.Handle), opts...)
		})
	})
	if err != nil {
		return fmt.Errorf("cannot bind: %w", err)
	}
	w.hasRun = true
	w.announce(spec, w.actual.last, s.binding)
	return nil
}

// announce logs how a new binding differs from the old one, which may be nil.
func (w *worker) announce(spec *reactorSpec, old *binding, next binding) {
	switch {
	case old == nil:
		attrs := []any{"store", spec.Store.Name, "module", next.module.path, "digest", next.module.digest}
		if spec.Autoloaded {
			attrs = append(attrs, "grants", "none under autoload; add a [[reactor]] for them")
		}
		w.log.Info("reactor started", attrs...)
	case old.module.digest != next.module.digest || old.module.version != next.module.version:
		w.log.Info("module swapped", "module", next.module.path, "old_digest", old.module.digest, "new_digest", next.module.digest)
		if w.shared.Monitor != nil {
			w.shared.Monitor.Swapped(spec.Name())
		}
	case !equal(*old, next):
		w.log.Info("settings applied", "store", spec.Store.Name, "filters", spec.Durable.Filters)
	}
}

// unbind lets the handlers finish, which their time limit bounds, or cancels
// them when handlerCtx ends.
func (w *worker) unbind(handlerCtx context.Context) {
	if !w.actual.bound {
		return
	}
	err := w.handle.Unbind(handlerCtx)
	if handlerCtx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(handlerCtx), cancelGrace)
		defer cancel()
		err = w.handle.Unbind(ctx)
	}
	if err != nil {
		w.log.Warn("events in flight may be delivered again", "error", err)
	}
}

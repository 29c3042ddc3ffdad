package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/logging"
	"github.com/rita-host/rita-host/host"
)

const (
	requestTimeout = 10 * time.Second
	// cancelGrace is the time that cancelled handlers get to hand back their events.
	cancelGrace = 2 * time.Second
)

// worker runs the reactor of one name. It outlives that reactor's removal, to
// remember its durables.
type worker struct {
	log    *slog.Logger
	shared *Config
	first  firstTry

	wake  chan struct{}
	mu    sync.Mutex // guards want, retry and state
	want  *Wanted
	retry bool
	state State

	// The rest belongs to run.
	source    builder
	loader    loader
	durable   durable
	serving   *module       // nil while unbound
	rateLimit float64       // of the last binding
	granted   config.Grants // to the serving module
	trouble   logging.Once
}

type firstTry struct {
	done  chan struct{}
	bound bool // set before done is closed
}

func newWorker(name string, shared *Config) *worker {
	log := shared.Log.With("reactor", name)
	return &worker{
		log:     log,
		shared:  shared,
		state:   State{Starting: true},
		first:   firstTry{done: make(chan struct{})},
		wake:    make(chan struct{}, 1),
		source:  builder{log: log},
		loader:  loader{log: log, shared: shared},
		durable: durable{log: log, seenIn: map[string]bool{}},
	}
}

// ask replaces any request that has not been taken up. A nil want stops the
// reactor.
func (w *worker) ask(want *Wanted, retry bool) {
	w.mu.Lock()
	w.want, w.retry = want, w.retry || retry
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *worker) run(working, draining context.Context) {
	noteFirstTry := sync.OnceFunc(func() {
		w.first.bound = w.serving != nil
		close(w.first.done)
	})
	defer noteFirstTry()
	for working.Err() == nil {
		select {
		case <-working.Done():
		case <-w.wake:
			w.mu.Lock()
			want, retry := w.want, w.retry
			w.retry = false
			w.mu.Unlock()
			w.converge(working, draining, want, retry)
			noteFirstTry()
		}
	}
	w.unbind(draining)
	w.loader.reset()
}

func (w *worker) converge(working, draining context.Context, want *Wanted, retry bool) {
	if want == nil {
		w.stop(draining, "it is no longer in the configuration or the plugins directory")
		w.trouble.Reset()
		w.publish(nil)
		return
	}
	if retry {
		w.trouble.Reset()
	}
	if w.durable.handle != nil && w.durable.applied.Autoloaded != want.Autoloaded {
		w.stop(draining, "its owner changed")
	}
	if w.serving != nil && errors.Is(w.durable.handle.Health().Err, host.ErrReactorDeleted) {
		w.unbind(draining)
		w.durable.forget()
	}

	// New settings wait for a module that loads: under new filters, the old one
	// would get events that it was not written for, and Term them.
	w.source.refresh(working, want.Reactor, retry)
	err := w.loader.refresh(working, want, retry)
	if errors.Is(err, fs.ErrNotExist) && w.loader.loadedFrom(want.Module) {
		w.stop(draining, "its module was removed")
	}
	if err == nil && working.Err() == nil {
		err = w.serve(working, draining, want)
	}
	if err == nil {
		w.granted = want.Grants
	} else if w.serving != nil && working.Err() == nil && !want.Grants.Includes(w.granted) {
		w.stop(draining, "a grant was withdrawn, and the new settings cannot be applied")
	}
	w.publish(cmp.Or(err, w.source.failure))
	if working.Err() == nil && w.trouble.IsNew(err) {
		w.report(err)
	}
}

func (w *worker) report(err error) {
	if w.serving == nil {
		w.log.Error("reactor is not running", "error", err)
		return
	}
	w.log.Error("change not applied; the old module keeps serving", "digest", w.serving.Digest(), "error", err)
}

// serve binds the newest module under the wanted settings, unless that is what
// runs. If the server refuses the settings, the old module serves on.
func (w *worker) serve(working, draining context.Context, want *Wanted) error {
	next, old := w.loader.newest, w.serving
	if next == old && w.durable.matches(want) && w.rateLimit == want.RateLimit {
		return nil
	}
	if w.source.failure != nil && old == nil {
		return fmt.Errorf("its module is out of date; it starts when %s builds", want.Source)
	}
	if w.source.failure != nil && old.Digest() == next.Digest() {
		return fmt.Errorf("the new settings wait until %s builds", want.Source)
	}
	if old != nil {
		defer old.retain().release()
	}
	// The server applies an update at once, also to the old module's events.
	if !w.durable.matches(want) {
		w.unbind(draining)
	}
	if err := w.durable.ensure(working, want); err != nil {
		if old != nil {
			err = errors.Join(err, w.bind(working, old, w.rateLimit))
		}
		return err
	}
	w.unbind(draining)
	if err := w.bind(working, next, want.RateLimit); err != nil {
		return err
	}
	switch {
	case old == nil:
		w.log.Info("reactor started", "store", want.Store.Name, "module", next.path, "digest", next.Digest())
	case old.Digest() != next.Digest():
		w.log.Info("module swapped", "module", next.path, "old_digest", old.Digest(), "new_digest", next.Digest())
		if w.shared.Monitor != nil {
			w.shared.Monitor.Swapped(want.Name())
		}
	default:
		w.log.Info("settings applied", "store", want.Store.Name, "filters", want.Durable.Filters)
	}
	return nil
}

func (w *worker) bind(ctx context.Context, m *module, rateLimit float64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := w.shared.bindObserved(ctx, w.durable.handle, m.Handle,
		host.WithVersion(m.Digest()), host.WithConcurrency(m.sandbox.Concurrency), host.WithRateLimit(rateLimit), host.WithLentEvents())
	if err != nil {
		w.durable.forget()
		return fmt.Errorf("cannot bind: %w", err)
	}
	w.serving, w.rateLimit = m.retain(), rateLimit
	return nil
}

// stop unbinds and frees the module. The durable stays on the server.
func (w *worker) stop(draining context.Context, reason string) {
	if w.serving != nil {
		w.unbind(draining)
		w.log.Info("reactor stopped; its durable is kept", "reason", reason)
	}
	w.loader.reset()
	w.durable.forget()
}

// unbind lets the handlers finish, which their time limit bounds, or cancels
// them when draining ends.
func (w *worker) unbind(draining context.Context) {
	if w.serving == nil {
		return
	}
	err := w.durable.handle.Unbind(draining)
	if draining.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(draining), cancelGrace)
		defer cancel()
		err = w.durable.handle.Unbind(ctx)
	}
	if err != nil {
		w.log.Warn("events in flight may be delivered again", "error", err)
	}
	w.serving.release()
	w.serving = nil
}

// Package supervisor makes the reactors that run match those that are wanted.
//
// Each reactor has a [worker], and none waits for another. A worker repeats three things:
// it observes what is [desired], has the pure function [decide] choose one step from that
// and the [actual] state, and performs the step.
package supervisor

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/deploy"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/tracing"
	"github.com/rita-host/rita-host/host"
)

// reactorSpec is a reactor that should run, and its opened store.
type reactorSpec struct {
	config.Reactor
	// Events is not scoped to a tenant.
	Events *host.Store
}

// tenantStore returns the store, scoped to the reactor's tenant.
func (s *reactorSpec) tenantStore() (*host.Store, error) {
	if s.Tenant == "" {
		return s.Events, nil
	}
	return s.Events.Tenant(s.Tenant)
}

// Monitor is told what reactors do. Its methods are called concurrently.
type Monitor interface {
	// Handler, BatchHandler and Transport wrap a reactor's calls and its HTTP requests.
	Handler(reactor string, next host.Handler) host.Handler
	BatchHandler(reactor string, next host.BatchHandler) host.BatchHandler
	Transport(reactor string, next http.RoundTripper) http.RoundTripper
	// Observer returns the function that sees a reactor's settled attempts under one module.
	Observer(reactor, digest string) func(host.Outcome)
	// Swapped is called when another module has taken over.
	Swapped(reactor string)
}

// Config is what all reactors of a host share.
type Config struct {
	Log *slog.Logger
	// CacheDir keeps compiled modules, and may be empty.
	CacheDir  string
	JetStream jetstream.JetStream
	// Hold and HoldBatch wrap each handler, to keep it from running while the server cannot write.
	Hold      func(host.Handler) host.Handler
	HoldBatch func(host.BatchHandler) host.BatchHandler
	// Monitor and Tracer may be nil.
	Monitor Monitor
	Tracer  *tracing.Tracer

	registry *deploy.Registry
	records  *deploy.Cache
}

func (c *Config) wrapHandler(reactor string, handler host.Handler) host.Handler {
	handler = c.Tracer.Handler(reactor, handler)
	if c.Monitor != nil {
		handler = c.Monitor.Handler(reactor, handler)
	}
	return c.Hold(handler)
}

func (c *Config) wrapBatchHandler(reactor string, handler host.BatchHandler) host.BatchHandler {
	handler = c.Tracer.BatchHandler(reactor, handler)
	if c.Monitor != nil {
		handler = c.Monitor.BatchHandler(reactor, handler)
	}
	return c.HoldBatch(handler)
}

func (c *Config) wrapHTTP(reactor string) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		if c.Monitor != nil {
			next = c.Monitor.Transport(reactor, next)
		}
		return c.Tracer.Transport(next)
	}
}

// Supervisor runs reactors. Its methods, except States, are not safe for concurrent use.
type Supervisor struct {
	shared  *Config
	mu      sync.Mutex // guards changes to workers
	workers map[string]*worker
	running sync.WaitGroup

	// The end of ctx stops builds and loads, and starts the drain. The end of
	// handlerCtx cancels the handlers.
	ctx, handlerCtx        context.Context
	cancel, cancelHandlers context.CancelFunc
}

// New returns a supervisor with no reactors, which follows deploys until it is stopped.
func New(cfg Config) *Supervisor {
	s := &Supervisor{shared: &cfg, workers: map[string]*worker{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.handlerCtx, s.cancelHandlers = context.WithCancel(context.Background())
	cfg.registry, cfg.records = deploy.NewRegistry(cfg.JetStream), deploy.NewCache(cfg.JetStream, s.notifyAll)
	s.running.Go(func() {
		if err := cfg.records.Serve(s.ctx, s.hostStatus, s.durableChanged); err != nil {
			cfg.Log.Error("deploys are not followed; restart the host", "error", err)
		}
	})
	return s
}

func (s *Supervisor) notifyAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.workers {
		w.notify()
	}
}

// apply sets the reactors that should run, and does not wait. Each worker then checks its
// files, which is cheap. With retry, steps that failed are retried even if nothing changed.
func (s *Supervisor) apply(specs []reactorSpec, retry bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	byName := map[string]*reactorSpec{}
	for _, spec := range specs {
		name := spec.Name()
		byName[name] = &spec
		if s.workers[name] == nil {
			w := newWorker(name, s.shared)
			s.workers[name] = w
			s.running.Go(func() { w.run(s.ctx, s.handlerCtx) })
		}
	}
	for name, w := range s.workers {
		w.request(byName[name], retry)
	}
}

// StartCounts counts the reactors that were bound after the first attempt to start them, and the rest.
type StartCounts struct{ Running, Failed int }

// Started returns a channel that receives the counts for the current reactors.
func (s *Supervisor) Started() <-chan StartCounts {
	workers := slices.Collect(maps.Values(s.workers))
	started := make(chan StartCounts, 1)
	go func() {
		var counts StartCounts
		for _, w := range workers {
			<-w.started
			if w.startedBound {
				counts.Running++
			} else {
				counts.Failed++
			}
		}
		started <- counts
	}()
	return started
}

// Stop unbinds all reactors at once and lets their handlers finish. When ctx
// ends first it cancels them, waits up to cancelGrace more, and returns the
// context's error.
func (s *Supervisor) Stop(ctx context.Context) error {
	s.cancel()
	defer s.cancelHandlers()
	stopped := make(chan struct{})
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
	}
	s.cancelHandlers()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelGrace)
	defer cancel()
	select {
	case <-stopped:
	case <-grace.Done():
	}
	return ctx.Err()
}

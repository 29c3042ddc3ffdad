// Package plugin runs one WebAssembly module as an event handler, with limits on time,
// memory and logging that cannot be turned off. The module implements the contract of
// package abi, and has no access to the outside beyond its [Grants].
package plugin

import (
	"context"
	"errors"
	"sync"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/budget"
	"github.com/rita-host/rita-host/internal/fixed"
)

var errClosed = errors.New("the plugin is closed")

// Plugin is a loaded module with its instances. It is safe for concurrent use.
type Plugin struct {
	digest string
	pool   *pool
	close  func() error

	events, batches bool // what the module handles
}

// Load checks and compiles a module, and starts one instance of it. Plugins loaded from
// the same bytes share one compilation, and nothing else. ctx applies to the load only,
// not to the plugin's lifetime.
func Load(ctx context.Context, wasm []byte, cfg Config) (*Plugin, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	svc, err := newServices(cfg)
	if err != nil {
		return nil, err
	}
	mod, err := acquireModule(ctx, wasm, cfg)
	if err != nil {
		return nil, maskError(svc.log.secrets, err)
	}
	p := newPlugin(cfg, svc, mod.release, func(ctx, poolCtx context.Context, account *budget.Account) (runner, error) {
		return startInstance(ctx, poolCtx, mod, cfg, svc, account)
	})
	p.digest = mod.key.digest
	if svc.fixed = fixed.From(ctx); svc.fixed != nil {
		p.pool.attachSource(svc.fixed)
	}
	if p.events, p.batches, err = p.pool.warm(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func newPlugin(cfg Config, svc *services, release func() error, start startFunc) *Plugin {
	instances := newPool(cfg.Concurrency, start)
	return &Plugin{pool: instances, close: sync.OnceValue(func() error {
		instances.close()
		svc.close()
		return release()
	})}
}

// Handle delivers an event to an instance, waiting for one if all are busy. It returns
// nil for an Ack and otherwise an [*abi.Failure], which wraps [abi.ErrUnprocessable] for
// a Term. After a fault, the instance is discarded. If ctx ends, the guest is stopped,
// its instance is discarded, and the failure wraps the context's error. Follow-up events
// and messages are published, and timers changed, before Handle returns nil.
func (p *Plugin) Handle(ctx context.Context, ev *abi.Event) error {
	return p.deliver(ctx, delivery{event: ev})
}

// HandleBatch is [Plugin.Handle] for a batch, with one time limit for all of it. It passes
// the events that fail singly to [abi.Batch.Fail], and returns the result of the others.
// Follow-up events are published only for events that succeed and that the batch's Order
// does not make run again. An event whose follow-up events are not published fails.
func (p *Plugin) HandleBatch(ctx context.Context, batch *abi.Batch) error {
	if len(batch.Events) == 0 {
		return nil
	}
	return p.deliver(ctx, delivery{event: batch.Events[0], batch: newBatchCall(batch)})
}

// Handles reports whether the module has a handler for [Plugin.Handle], and one for
// [Plugin.HandleBatch]. It has at least one. A call of the other is a Nak.
func (p *Plugin) Handles() (events, batches bool) { return p.events, p.batches }

func (p *Plugin) deliver(ctx context.Context, d delivery) error {
	guest, err := p.pool.acquire(ctx)
	if err != nil {
		return asFailure(err)
	}
	var failure *abi.Failure
	reusable := false
	defer func() { p.pool.release(guest, reusable) }()
	if failure, reusable = guest.run(ctx, d); failure != nil {
		return failure
	}
	return nil
}

// Digest returns the SHA-256 of the module's file, in hex.
func (p *Plugin) Digest() string { return p.digest }

// Instances returns the current number of instances, busy or idle.
func (p *Plugin) Instances() int { return p.pool.size() }

// Close stops the calls in flight, waits for them and frees the instances and
// their connections. It may be called more than once.
func (p *Plugin) Close() error { return p.close() }

// asFailure wraps an error from acquiring an instance, keeping its fault if it has one.
func asFailure(err error) *abi.Failure {
	failure := &abi.Failure{Reason: err.Error(), Cause: err}
	if inner, ok := errors.AsType[*abi.Failure](err); ok {
		failure.Fault = inner.Fault
	}
	return failure
}

package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/timerstore"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// Handler does a reactor's work for one event. Its result settles the event:
// nil is Ack, [ErrUnprocessable] is Term, and anything else, a panic too, is
// Nak. An [*abi.Failure] can ask for a retry delay.
//
// ctx ends when an Unbind runs out of time, or an ordered reactor's lease is
// lost. With a window above 1 the handler is called concurrently.
type Handler func(ctx context.Context, ev *Event) error

// Bind starts to dispatch events to the handler, with the reactor's settings as
// they are now. ctx bounds the call, not the binding; handlers see its values.
func (r *Reactor) Bind(ctx context.Context, handler Handler, opts ...BindOption) error {
	return r.store.reactorError("bind", r.name, r.bind(ctx, bindOptions{handler: handler}, opts))
}

func (r *Reactor) bind(ctx context.Context, options bindOptions, opts []BindOption) error {
	for _, opt := range opts {
		opt(&options)
	}
	if options.handler == nil && options.batchHandler == nil {
		return errors.New("the handler is nil")
	}
	if options.concurrency < 0 {
		return fmt.Errorf("concurrency is %d; use 1 or more", options.concurrency)
	}
	if !(options.perSecond >= 0 && options.perSecond <= maxPerSecond) {
		return fmt.Errorf("the rate limit is %v; use up to %d a second, or 0 for none", options.perSecond, maxPerSecond)
	}
	if problems := r.store.layout.CheckFilters(options.filters); problems != nil {
		return fmt.Errorf("WithFilters: %w", errors.Join(problems...))
	}
	if err := r.lockBind(ctx); err != nil {
		return err
	}
	defer r.unlockBind()
	if r.current() != nil {
		return fmt.Errorf("%w; wait for Unbind first", ErrReactorAlreadyBound)
	}
	began := time.Now()
	durable, err := r.store.readDurable(ctx, r.name)
	if err != nil {
		return err
	}
	if err := checkBindable(&durable.Config); err != nil {
		return err
	}
	serverCrashed := r.firstBound == nil && jsutil.FollowsCrash(r.store.js.Conn())
	r.firstBound = cmp.Or(r.firstBound, durable)
	cfg := r.store.fromDurable(&durable.Config)
	cfg.Order = cfg.runOrder()
	timers, err := r.store.openTimers(ctx, cfg, &durable.Config)
	if err != nil {
		return err
	}
	if cfg.Timers {
		ctx = context.WithValue(ctx, timersKey{}, boundTimers{timers, pull.Identity(durable)})
	}
	logger := r.store.logger.With("reactor", r.name)
	if options.version != "" {
		logger = logger.With("version", shortVersion(options.version))
	}
	owner := r.store.layout.OwnerOf(pull.Subjects(&durable.Config))
	binding, err := dispatch.Start(ctx, dispatch.Config{
		Source: pull.Config{
			JetStream: r.store.js,
			Durable:   durable,
			RoundTrip: time.Since(began),
			MinHeld:   options.minHeld(cfg),
			Uncounted: r.uncounted,
			Logger:    logger,
		},
		Workers:       options.workers(cfg),
		Policy:        cfg.policy(),
		LastInherited: r.firstBound.Delivered.Stream,
		ServerCrashed: serverCrashed,
		Decode: func(ev *Event, msg rita.Message, sequence uint64, stored time.Time) error {
			return r.store.decode(ev, r.name, msg, sequence, stored)
		},
		UncountedRedrives:   r.uncountedRedrives,
		UncountedTimers:     r.uncountedTimers,
		Timers:              timers,
		TicksOf:             r.store.ticksOf,
		Events:              r.store.events,
		ReuseEvents:         options.reuseEvents,
		Observe:             options.observe,
		Handler:             options.handler,
		BatchHandler:        options.batchHandler,
		Batch:               options.batchWithin(cfg),
		BreakAfter:          cfg.Breaker.After,
		ProbeInterval:       cfg.Breaker.Probe,
		Order:               string(cfg.Order),
		Subjects:            options.subjects(owner),
		Version:             options.version,
		PerSecond:           options.perSecond,
		OrderKey:            r.store.orderKey(cfg.Order),
		Store:               r.store.sideStream.Reactor(r.name),
		DeadLetterRetention: cfg.DeadLetterRetention,
		InTenant:            func(subject string) bool { return inScope(owner, subject) },
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.binding = binding
	return err
}

func (c ReactorConfig) policy() settle.Policy {
	return settle.Policy{
		MaxAttempts: c.MaxDeliver, BackOff: c.BackOff, Jitter: c.BackOffJitter,
		KeepRejected: c.DeadLetters == KeepAll, KeepExhausted: c.DeadLetters != KeepNone,
	}
}

func shortVersion(version string) string {
	if digest, err := hex.DecodeString(version); err == nil && len(digest) == sha256.Size {
		return version[:12]
	}
	return version
}

func (s *Store) orderKey(order Order) func(rita.Message) string {
	switch order {
	case OrderEntity:
		return s.entityOf
	case OrderStream:
		return func(rita.Message) string { return "" }
	}
	return nil
}

func (s *Store) entityOf(msg rita.Message) string {
	if _, isTimer := timerstore.Tenant(msg.Subject); !isTimer {
		return s.layout.Entity(msg)
	}
	var ev Event
	_ = timerstore.Decode(&ev, msg) // A damaged one becomes a dead letter when it runs.
	return ev.Entity
}

func (s *Store) decode(ev *Event, reactor string, msg rita.Message, sequence uint64, stored time.Time) error {
	if sequence > timerstore.SequenceBase {
		err := timerstore.Decode(ev, msg)
		ev.IdempotencyKey = rita.DeriveKey(reactor, ev.Subject, ev.ID)
		return err
	}
	err := s.layout.Decode(ev, msg, sequence, stored)
	if err == nil {
		ev.IdempotencyKey = s.layout.IdempotencyKey(reactor, ev)
	}
	return err
}

// lockBind takes a free lock even if ctx has ended.
func (r *Reactor) lockBind(ctx context.Context) error {
	select {
	case r.bindLock <- struct{}{}:
		return nil
	default:
	}
	select {
	case r.bindLock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Reactor) unlockBind() { <-r.bindLock }

// Unbind finishes the work in flight, prefetched events included, and stops.
// An ordered reactor requeues the events that wait behind others or for a retry.
// The durable stays. On a handle that is not bound it does nothing.
//
// When ctx ends first, Unbind cancels the handlers' context and returns
// ctx.Err(). Unfinished events go back to the server, and a later call waits
// for the end. A handler must not wait for its own reactor's Unbind.
func (r *Reactor) Unbind(ctx context.Context) error {
	binding := r.current()
	if binding == nil {
		// Wait for a Bind that may be in progress.
		if err := r.lockBind(ctx); err != nil {
			return err
		}
		binding = r.current()
		r.unlockBind()
	}
	if binding == nil {
		return nil
	}
	binding.Drain()
	select {
	case <-binding.Done():
		return nil
	case <-ctx.Done():
		binding.Interrupt()
		return ctx.Err()
	}
}

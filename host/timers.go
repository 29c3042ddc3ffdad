package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/timerstore"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// TimerStatus describes a reactor's timers and schedule.
type TimerStatus struct {
	// Waiting counts the timers whose time has not come. Due counts the timers and ticks whose
	// time has come and that have not finished, including any that were cancelled since.
	Waiting, Due uint64
	// Next is the second in which the first waiting timer falls due, and NextTick the time of
	// the first unfinished tick. Each is zero if there is none.
	Next, NextTick time.Time
}

// Timers reads the reactor's timers from the server. It returns nil if the reactor has never
// had Timers or a Schedule.
func (r *Reactor) Timers(ctx context.Context) (*TimerStatus, error) {
	info, err := r.Info(ctx)
	if err != nil {
		return nil, err
	}
	if has, err := r.store.mayHaveTimers(ctx, info.Config); !has {
		return nil, r.store.reactorError("read the timers of", r.name, err)
	}
	summary, err := r.store.timersOf(r.name).Summarize(ctx)
	if err != nil {
		return nil, r.store.reactorError("read the timers of", r.name, err)
	}
	return (*TimerStatus)(&summary), nil
}

// timersKey is the key of a [boundTimers] in a handler's context.
type timersKey struct{}

type boundTimers struct {
	store *timerstore.Store
	// durable identifies the reactor's durable.
	durable string
}

// ChangeTimers sets and cancels timers at once, and makes the store the Timers of a plugin's
// grants. ctx must come from a handler of a reactor that has Timers, and names that reactor.
//
// Of two changes to a key, the one whose cause is later in the stream counts. After an error
// some changes may be made, and it is safe to repeat the call. At the quota the error wraps [abi.CodeLimit].
func (s *Store) ChangeTimers(ctx context.Context, changes ...abi.TimerChange) error {
	bound, ok := ctx.Value(timersKey{}).(boundTimers)
	if !ok {
		return errors.New("change timers: the context is not from a reactor with timers; set Timers in its config, and pass on the handler's context")
	}
	for _, change := range changes {
		if change.Cause == nil || change.Event != nil && change.Event.ID == "" {
			return errors.New("change timers: a change needs its Cause, and its Event needs an ID")
		}
		if _, err := s.layoutFor(change.Cause); err != nil {
			return fmt.Errorf("change timers: %w", err)
		}
		if err := rita.CheckTimer(change, time.Now()); err != nil {
			return fmt.Errorf("change timers: %w", err)
		}
	}
	if err := bound.store.Change(ctx, bound.durable, changes); err != nil {
		return fmt.Errorf("change timers: %w", jsutil.Opaque(err))
	}
	return nil
}

// hasTimers reports whether the reactor has a stream of timers.
func (c ReactorConfig) hasTimers() bool { return c.Timers || c.Schedule != "" }

// mayHaveTimers is also true for a reactor whose timers were switched off.
func (s *Store) mayHaveTimers(ctx context.Context, cfg ReactorConfig) (bool, error) {
	if cfg.hasTimers() {
		return true, nil
	}
	return s.timersOf(cfg.Name).WasOpened(ctx)
}

// runOrder returns the order in which the reactor runs. A window of 1 cannot keep timers in
// line with the events, as they have a durable of their own, so it then takes a lease.
func (c ReactorConfig) runOrder() Order {
	if c.Order == OrderNone && c.MaxAckPending == 1 && c.hasTimers() {
		return OrderStream
	}
	return c.Order
}

// timersOf returns this process's one handle to a reactor's timers.
func (s *Store) timersOf(reactor string) *timerstore.Store {
	timers, _ := s.timers.LoadOrStore(reactor, timerstore.New(s.js, s.sideStream.Reactor(reactor), s.layout.Stream(), reactor, s.replicas, s.logger.With("reactor", reactor)))
	return timers.(*timerstore.Store)
}

// openTimers returns nil for a reactor that has neither timers nor a schedule.
func (s *Store) openTimers(ctx context.Context, cfg ReactorConfig, durable *jetstream.ConsumerConfig) (*timerstore.Store, error) {
	if !cfg.hasTimers() {
		return nil, nil
	}
	timers := s.timersOf(cfg.Name)
	if _, err := timers.Open(ctx, durable); err != nil {
		return nil, fmt.Errorf("cannot open its timers: %w", err)
	}
	return timers, nil
}

func (s *Store) ticksOf(durable *jetstream.ConsumerConfig) timerstore.Ticks {
	cfg := s.fromDurable(durable)
	if cfg.Schedule == "" {
		return timerstore.Ticks{}
	}
	return timerstore.Ticks{Schedule: cfg.Schedule, Zone: cfg.TimeZone, Tenant: s.layout.OwnerOf(pull.Subjects(durable)).Tenant}
}

// prepareTimers comes before a durable changes from one config to another, so that a refusal
// leaves the reactor as it is.
func (s *Store) prepareTimers(ctx context.Context, from, to ReactorConfig, durable *jetstream.ConsumerConfig) error {
	if isTicksOnly(to) && !isTicksOnly(from) {
		return errors.New(`with a schedule and no filters it would get no more events; name its filters, or ">" for all, or delete the reactor first`)
	}
	if isTicksOnly(from) && len(to.Filters) == 0 {
		return errors.New(`without its schedule and with no filters it would get every event; name its filters, or ">" for all, or pause it to stop the ticks`)
	}
	if _, err := s.openTimers(ctx, to, durable); err != nil || !from.hasTimers() || to.hasTimers() {
		return err
	}
	timers := s.timersOf(to.Name)
	if err := timers.EnsureTick(ctx, timerstore.Ticks{}); err != nil {
		return err
	}
	left, err := timers.Summarize(ctx)
	if left.Waiting+left.Due > 0 && from.Timers {
		s.logger.Warn("timers are switched off, and those that are set do not run until they are on again", "reactor", to.Name, "timers", left.Waiting+left.Due)
	}
	return err
}

func isTicksOnly(cfg ReactorConfig) bool {
	return len(cfg.Filters) == 1 && (cfg.Filters[0] == rita.NoEvents || cfg.Filters[0] == rita.NoEvents+".*.*")
}

// inScope is [rita.Layout.InScope] for the subject of an event or a timer.
func inScope(layout rita.Layout, subject string) bool {
	if tenant, isTimer := timerstore.Tenant(subject); isTimer {
		return layout.Tenant == "" || tenant == layout.Tenant
	}
	return layout.InScope(subject)
}

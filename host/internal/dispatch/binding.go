// Package dispatch runs a handler on the deliveries of one durable, and acknowledges
// each according to its result.
//
// Events take one of two routes to the handler: unordered.go, or ordered.go with
// session.go. redrive.go and timers.go each add a source. All use the processor in
// process.go. docs/design.md has diagrams of an event's path and of the contexts.
package dispatch

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/host/internal/timerstore"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

// Settled converts to host.Outcome, which describes its fields.
type Settled struct {
	Sequence     uint64
	Entity, Type string
	Attempt      int
	Status       abi.Status
	Reason       string
	Fault        abi.Fault
	Letter       uint64
}

// Config describes a binding.
type Config struct {
	// Source is copied for each source that a route starts. The route sets Deliver.
	Source  pull.Config
	Workers int
	Policy  settle.Policy
	Decode  func(into *abi.Event, msg rita.Message, sequence uint64, stored time.Time) error
	// Handler is used if Batch.Max is 0, and otherwise BatchHandler.
	Handler      func(context.Context, *abi.Event) error
	BatchHandler func(context.Context, *abi.Batch) error
	Batch        Batch
	// BreakAfter is 0 for no breaker.
	BreakAfter    int
	ProbeInterval time.Duration
	// LastInherited is the last stream sequence that was delivered before this process first
	// bound the durable. An event up to it may have killed the previous process.
	LastInherited uint64
	// ServerCrashed is true for the first binding after the server has died with the previous process.
	ServerCrashed bool
	// Subjects, if there are any, select the events that the handler may get.
	Subjects []string
	// ReuseEvents is true if the handler neither changes nor keeps its event.
	ReuseEvents bool
	// Observe may be nil.
	Observe func(Settled)
	// Version labels the handler in dead letters and status.
	Version string
	// PerSecond limits the handler's calls, unless it is 0.
	PerSecond float64
	// OrderKey is nil for an unordered reactor. Otherwise events with the same key run in sequence.
	OrderKey func(rita.Message) string
	// Order is for [abi.Batch].
	Order string

	Store sidestore.ReactorStore
	// Events reads the event stream through its leader.
	Events jetstream.Stream
	// Timers is nil for a reactor with no timers and no schedule. TicksOf returns a durable's schedule.
	Timers  *timerstore.Store
	TicksOf func(*jetstream.ConsumerConfig) timerstore.Ticks
	// These are Source.Uncounted for the durables of redrives and timers.
	UncountedRedrives, UncountedTimers pull.Uncounted
	// DeadLetterRetention is 0 for no limit.
	DeadLetterRetention time.Duration
	// InTenant reports whether an event belongs to the durable's tenant.
	InTenant func(subject string) bool
}

// Binding is a handler that is running on a durable.
type Binding struct {
	cfg       Config
	logger    *slog.Logger
	processor *processor
	health    *health
	retention *retentionWatcher
	replays   *replays
	// redriveSession is set while an ordered reactor runs redrives.
	redriveSession atomic.Pointer[orderedSession]
	// A message on the reactor's live subject wakes these loops.
	wakeRedrives, wakeTimers, wakeOrdered chan struct{}

	// handlerCtx is the handlers' context, and ends with Interrupt. pullCtx is its
	// child, and also ends with Drain.
	handlerCtx, pullCtx       context.Context
	cancelHandlers, stopPulls context.CancelFunc
	done                      chan struct{}
}

// Start begins dispatch. Handlers get the values of ctx, but not its cancellation.
func Start(ctx context.Context, cfg Config) (*Binding, error) {
	b := &Binding{
		cfg: cfg, logger: cfg.Source.Logger, health: newHealth(cfg.Source.Logger), done: make(chan struct{}),
		wakeRedrives: make(chan struct{}, 1), wakeTimers: make(chan struct{}, 1), wakeOrdered: make(chan struct{}, 1),
	}
	b.retention, b.replays = newRetentionWatcher(b), newReplays(cfg.Source.Durable)
	b.cfg.Source.Bytes, b.cfg.Source.Backlog = sharedOn(b.conn()).bytes, &b.retention.backlog
	b.cfg.Source.OnReread = b.onReread
	cfg.Store.ResetStateErr()
	b.handlerCtx, b.cancelHandlers = context.WithCancel(context.WithoutCancel(ctx))
	b.pullCtx, b.stopPulls = context.WithCancel(b.handlerCtx)
	b.processor = newProcessor(b)
	live, err := b.conn().Subscribe(cfg.Store.LiveSubject(), b.onLiveMessage)
	if err != nil {
		b.processor.close()
		b.cancelHandlers()
		return nil, err
	}

	var tasks sync.WaitGroup
	b.processor.breaker.start(ctx, &tasks)
	if cfg.OrderKey != nil {
		tasks.Go(b.runOrdered)
	} else if err = b.startUnordered(&tasks); err != nil {
		b.stopPulls()
	}
	tasks.Go(func() { b.retention.run(b.pullCtx) })
	tasks.Go(b.upgradeSideStream)
	tasks.Go(b.watchStorage)
	go func() {
		tasks.Wait()
		// After a fatal error the binding stays until Drain, so that it can report the error.
		<-b.pullCtx.Done()
		_ = live.Unsubscribe() // It fails only when the subscription has already ended.
		b.processor.close()
		b.processor.breaker.finish(b.handlerCtx)
		b.retention.finish(b.handlerCtx)
		b.cancelHandlers()
		close(b.done)
	}()
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Drain stops pulling, and lets the events in flight finish.
func (b *Binding) Drain() { b.stopPulls() }

// Interrupt drains, cancels the handlers, and requeues the events that have not finished.
func (b *Binding) Interrupt() { b.cancelHandlers() }

// Done is closed when a drained binding has ended.
func (b *Binding) Done() <-chan struct{} { return b.done }

func (b *Binding) conn() *nats.Conn { return b.cfg.Source.JetStream.Conn() }

// readDurable returns [pull.ErrDeleted] if the bound durable is gone.
func (b *Binding) readDurable(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	return pull.Reread(ctx, b.cfg.Source.JetStream, b.cfg.Source.Durable)
}

// onReread takes a read of the durable that follows a reconnect, an election or a replay.
func (b *Binding) onReread(durable *jetstream.ConsumerInfo) {
	b.replays.addFrom(durable)
	b.retention.restartBacklog(durable)
}

// report records the result of a task's latest request. It leaves out errors that are
// caused by the end of ctx, or by a lost connection, which Health reports by itself.
func (b *Binding) report(ctx context.Context, t task, err error) {
	if ctx.Err() != nil || !b.conn().IsConnected() {
		err = nil
	}
	b.health.setTaskErr(t, err)
}

// upgradeSideStream runs in the background, so that dispatch does not wait for the side
// stream's leader.
func (b *Binding) upgradeSideStream() {
	warn := func(err error) bool {
		if b.pullCtx.Err() == nil {
			b.logger.Warn("dead letters may have fewer replicas than their store, or less room than is set; retrying", "error", err)
		}
		return true
	}
	_ = jsutil.Retry(b.pullCtx, jsutil.RetryConfig{If: warn, Pause: time.Minute}, b.cfg.Store.Upgrade) // Only a drain ends it.
}

// sleep waits for the duration or for wake, and returns false once ctx has ended.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(duration):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// notify ends a sleep on wake, whose capacity is 1.
func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Package dispatch runs a handler on the deliveries of one durable and settles
// each by its result.
package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/side"
	"github.com/rita-host/rita-host/internal/rita"
)

// Observer takes a settled attempt, as a Term if it was the last. letter is the ID
// of its dead letter, or 0.
type Observer func(sequence uint64, entity, eventType string, attempt int, outcome settle.Outcome, letter uint64)

const requestTimeout = 5 * time.Second

// Config describes a binding.
type Config struct {
	// Source is complete but for Deliver.
	Source  pull.Config
	Policy  settle.Policy
	Decode  func(into *abi.Event, msg rita.Message, sequence uint64, stored time.Time) error
	Handler func(context.Context, *abi.Event) error
	// Lend says that the handler neither changes nor keeps its event.
	Lend bool
	// Observe, if set, is told how each attempt was settled.
	Observe Observer
	// Version labels the handler in dead letters and status.
	Version string
	// PerSecond limits the handler's calls, unless it is 0.
	PerSecond float64
	// Lane is nil for no order. Otherwise events of one lane run in sequence.
	Lane func(rita.Message) string

	Shelf side.Shelf
	// RedriveExcuses is to redrives what Source.Excuses is to other events.
	RedriveExcuses pull.Excuses
	// KeepLettersFor is 0 for ever.
	KeepLettersFor time.Duration
	// MaySee is false for an event of a tenant that is not the durable's.
	MaySee func(subject string) bool
}

// Binding is a handler at work on a durable.
type Binding struct {
	cfg      Config
	workers  *pool[job]
	journal  *journal
	throttle *throttle
	state    state
	// redriveNudges and orderNudges say that something may have changed.
	redriveNudges, orderNudges chan struct{}

	// The end of taking starts the drain; that of handling cancels the handlers.
	taking, handling         context.Context
	stopTaking, stopHandling context.CancelFunc
	done                     chan struct{}
}

// Start begins dispatch. Handlers get the values of ctx, but not its end.
func Start(ctx context.Context, cfg Config) (*Binding, error) {
	b := &Binding{
		cfg: cfg, journal: newJournal(cfg.Source.Logger), done: make(chan struct{}),
		redriveNudges: make(chan struct{}, 1), orderNudges: make(chan struct{}, 1),
	}
	live, err := b.conn().Subscribe(cfg.Shelf.LiveSubject(), b.answerLive)
	if err != nil {
		return nil, err
	}
	b.handling, b.stopHandling = context.WithCancel(context.WithoutCancel(ctx))
	b.taking, b.stopTaking = context.WithCancel(b.handling)
	b.workers = newPool(cfg.Source.Workers, b.process)
	if cfg.PerSecond > 0 {
		// The burst makes up for timers that fire late.
		b.throttle = &throttle{limiter: rate.NewLimiter(rate.Limit(cfg.PerSecond), 1+int(cfg.PerSecond/100))}
	}

	var parts sync.WaitGroup
	if cfg.Lane != nil {
		parts.Go(b.runOrdered)
	} else if err = b.startUnordered(&parts); err != nil {
		b.stopTaking()
	}
	parts.Go(b.watchRetention)
	parts.Go(b.replicateShelf)
	go func() {
		parts.Wait()
		// Dispatch that has ended for good stays bound, to say why.
		<-b.taking.Done()
		_ = live.Unsubscribe() // fails only when there is nothing to end
		b.workers.close()
		b.stopHandling()
		b.journal.flush()
		close(b.done)
	}()
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Binding) conn() *nats.Conn { return b.cfg.Source.JetStream.Conn() }

// replicateShelf runs beside dispatch, which need not wait for the shelf's leader.
func (b *Binding) replicateShelf() {
	for wait := time.Duration(0); pause(b.taking, wait, nil); wait = time.Minute {
		err := b.cfg.Shelf.FollowStore(b.taking)
		if err == nil || b.taking.Err() != nil {
			return
		}
		b.cfg.Source.Logger.Warn("dead letters may have fewer replicas than their store; retrying", "error", err)
	}
}

// Drain lets the work in flight finish and takes no more.
func (b *Binding) Drain() { b.stopTaking() }

// Interrupt drains, cancels the handlers, and hands back what has not run.
func (b *Binding) Interrupt() { b.stopHandling() }

// Done is closed when a drained binding has ended.
func (b *Binding) Done() <-chan struct{} { return b.done }

// pause waits for the time or a nudge, and is false once ctx has ended.
func pause(ctx context.Context, wait time.Duration, nudges <-chan struct{}) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-nudges:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func nudge(nudges chan<- struct{}) {
	select {
	case nudges <- struct{}{}:
	default:
	}
}

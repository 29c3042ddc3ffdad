package dispatch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/timerstore"
	"github.com/rita-host/rita-host/internal/jsutil"
)

const (
	// timerPoll finds a pause whose notification was lost, and schedules that are stuck.
	timerPoll = 15 * time.Second
	// timerRetry is the wait after a request for timers has failed.
	timerRetry = time.Second
	// checkLasts is how long after its check a timer may start without another.
	checkLasts = 20 * time.Millisecond
)

// runTimers runs the timers that fall due, until ctx ends. session is nil for an unordered reactor.
func (b *Binding) runTimers(ctx context.Context, session *orderedSession) {
	defer b.health.setTaskErr(taskTimers, nil)
	for wait := time.Duration(0); sleep(ctx, wait, b.wakeTimers); {
		durable, err := b.readDurable(ctx)
		if wait = timerPoll; err == nil && !durable.Paused {
			wait, err = timerRetry, b.pullTimers(ctx, session, durable)
		} else if errors.Is(err, pull.ErrDeleted) {
			return
		} else if err != nil {
			wait = timerRetry
		}
		b.report(ctx, taskTimers, err)
	}
}

// pullTimers runs timers until the reactor is paused or deleted, or their own durable is deleted.
func (b *Binding) pullTimers(pullCtx context.Context, session *orderedSession, durable *jetstream.ConsumerInfo) error {
	due, err := b.cfg.Timers.Open(pullCtx, &b.cfg.Source.Durable.Config)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(pullCtx)
	defer stop()
	route, cfg := &timerRoute{binding: b}, b.cfg.Source
	if session == nil {
		cfg, route.route = b.unorderedSource(), newUnorderedRoute(b.handlerCtx, ctx, b.processor)
		cfg.Uncounted, cfg.Deliver = b.cfg.UncountedTimers, func(d *pull.Delivery) { route.add(route.newJob(d)) }
	} else {
		route.route = session
		gate := newPool(1, (&timerGate{binding: b, session: session, route: route}).admit) // One worker keeps the order.
		defer gate.close()
		cfg.Uncounted, cfg.Exclusive, cfg.MinHeld, cfg.Deliver = pull.Uncounted{}, true, max(due.Config.MaxAckPending, 1), gate.submit
	}
	cfg.Durable, cfg.Backlog, cfg.OnReread, cfg.Logger = due, nil, nil, b.logger.With("source", "timers")
	source, err := pull.Start(ctx, cfg)
	if err != nil {
		return err
	}
	b.health.setTimerSource(source)
	var upkeep sync.WaitGroup
	upkeep.Go(func() { b.maintainTimers(ctx, durable, stop) })
	for sleep(ctx, timerRetry, nil) {
		if errors.Is(source.Err(), pull.ErrDeleted) {
			stop()
		}
	}
	upkeep.Wait()
	if session != nil && pullCtx.Err() == nil {
		session.stop() // It may hold some of the source's deliveries.
	}
	<-source.Done()
	b.health.setTimerSource(nil)
	return nil
}

// maintainTimers keeps the next tick set and no schedule stuck. It calls stop when the reactor
// is paused or deleted.
func (b *Binding) maintainTimers(ctx context.Context, durable *jetstream.ConsumerInfo, stop func()) {
	var scanned time.Time
	for {
		current, err := pull.Reread(ctx, b.cfg.Source.JetStream, durable)
		if errors.Is(err, pull.ErrDeleted) || err == nil && current.Paused {
			stop()
			return
		}
		if err == nil {
			err = b.cfg.Timers.EnsureTick(ctx, b.cfg.TicksOf(&current.Config))
		}
		if err == nil && scanned.IsZero() {
			scanned = time.Now() // A server that has just started fires what is overdue by itself.
		} else if err == nil && time.Since(scanned) >= timerPoll {
			var retried int
			if retried, err = b.cfg.Timers.RetryStuck(ctx); retried > 0 {
				b.logger.Warn("the server has not fired timers at their time; scheduled them again", "timers", retried)
			}
			scanned = time.Now()
		}
		b.report(ctx, taskTimers, err)
		wait := timerPoll
		if err != nil {
			wait = timerRetry
		}
		if !sleep(ctx, wait, b.wakeTimers) {
			return
		}
	}
}

// timerRoute runs the timers that still count, on another route.
type timerRoute struct {
	route
	binding *Binding
}

func (r *timerRoute) newJob(d *pull.Delivery) job {
	j := newJob(d, r)
	j.isTimer, j.sequence = true, timerstore.SequenceBase+d.Sequence
	return j
}

func (r *timerRoute) end(a *attempt, decision settle.Decision) {
	if b := r.binding; decision.Action.Final() && a.due != nil {
		finish := func(ctx context.Context) error { return b.cfg.Timers.Finish(ctx, a.due) }
		if err := jsutil.Retry(context.WithoutCancel(a.handlerCtx), jsutil.RetryConfig{Limit: timerRetry}, finish); err != nil {
			b.logger.Warn("cannot record that a timer has finished; it may run again", "seq", a.sequence, "error", err)
			notify(b.wakeTimers)
		}
	}
	r.route.end(a, decision)
}

// checkTimer drops a timer that was cancelled or replaced since it was set.
func (p *processor) checkTimer(a *attempt, ev *abi.Event) nextStep {
	due, err := p.cfg.Timers.Check(a.handlerCtx, a.message, ev.ID)
	if err != nil {
		a.outcome.Reason = "cannot read whether the timer was cancelled: " + err.Error()
		return stepDefer
	}
	if a.due, a.eventID = due, ev.ID; !due.Counts {
		return stepDrop
	}
	return stepInvoke
}

// recheckTimers has a call prepared anew if one of its timers was cancelled while it waited.
func (p *processor) recheckTimers(c *call) nextStep {
	for _, a := range c.running {
		if a.due == nil || time.Since(a.due.Checked) < checkLasts {
			continue
		}
		if due, err := p.cfg.Timers.Check(a.handlerCtx, a.message, a.eventID); err != nil || !due.Counts {
			return stepPutBack
		}
	}
	return stepInvoke
}

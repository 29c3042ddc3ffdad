package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/rita-host/rita-host/host/internal/lease"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/sidestore"
)

const (
	// redriveIdlePoll finds the redrives whose notification was lost.
	redriveIdlePoll = 15 * time.Second
	redriveBusyPoll = time.Second
	// redrivePullExpiry is short, because a swap waits for the pull to expire.
	redrivePullExpiry = 100 * time.Millisecond
)

// runRedrives runs the dead letters that an operator has redriven, until pullCtx ends.
// It pulls only while there are some, so that it costs an idle reactor almost nothing. held is nil
// for an unordered reactor.
func (b *Binding) runRedrives(pullCtx context.Context, held *lease.Held) {
	defer b.health.setTaskErr(taskRedrives, nil)
	for {
		wait := redriveIdlePoll
		due, err := b.redrivesAreDue(pullCtx)
		if due {
			wait, err = redrivePullExpiry, b.pullRedrives(pullCtx, held)
		}
		if err != nil {
			wait = redriveBusyPoll
		}
		b.report(pullCtx, taskRedrives, err)
		if !sleep(pullCtx, wait, b.wakeRedrives) {
			return
		}
	}
}

// redrivesAreDue reports whether there are redrives, and the reactor is not paused.
func (b *Binding) redrivesAreDue(ctx context.Context) (bool, error) {
	if found, err := b.cfg.Store.HasRedrives(ctx); !found {
		return false, err
	}
	durable, err := b.readDurable(ctx)
	if errors.Is(err, pull.ErrDeleted) {
		return false, nil
	}
	return err == nil && !durable.Paused, err
}

// pullRedrives runs redrives for as long as they are due, and their order is certain.
func (b *Binding) pullRedrives(pullCtx context.Context, held *lease.Held) error {
	durable, err := b.cfg.Store.RedriveDurable(pullCtx, &b.cfg.Source.Durable.Config)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(pullCtx)
	defer stop()
	route := &redriveRoute{cfg: &b.cfg, ctx: ctx}
	cfg := b.cfg.Source
	if held == nil {
		cfg = b.unorderedSource()
		cfg.Durable, cfg.Uncounted = durable, b.cfg.UncountedRedrives
		route.route = newUnorderedRoute(b.handlerCtx, ctx, b.processor)
	} else {
		session := newOrderedSession(b.processor, held, durable, redriveKeys)
		session.configure(&cfg, durable, durable.Config.MaxAckPending)
		route.route, route.stopSession = session, session.stop
		b.redriveSession.Store(session)
		defer b.redriveSession.Store(nil)
		context.AfterFunc(session.ctx, stop)
		context.AfterFunc(ctx, session.close)
		go b.watchDurable(session, durable, redriveIdlePoll, nil)
	}
	reader := newPool(1, route.read) // One worker keeps the order.
	defer reader.close()
	cfg.MaxExpiry, cfg.Backlog, cfg.OnReread, cfg.Deliver = redrivePullExpiry, nil, nil, reader.submit
	source, err := pull.Start(ctx, cfg)
	if err != nil {
		return err
	}
	b.health.setTaskErr(taskRedrives, nil)
	sweep := rate.Sometimes{Interval: redriveIdlePoll}
	for sleep(ctx, redriveBusyPoll, b.wakeRedrives) && !errors.Is(source.Err(), pull.ErrDeleted) {
		if due, err := b.redrivesAreDue(pullCtx); err == nil && !due {
			route.paused.Store(true)
			break
		}
		sweep.Do(func() { b.dropFinishedRedrives(ctx, durable) })
	}
	stop()
	<-source.Done()
	return nil
}

func (b *Binding) dropFinishedRedrives(ctx context.Context, durable *jetstream.ConsumerInfo) {
	info, err := pull.Reread(ctx, b.cfg.Source.JetStream, durable)
	if err == nil {
		err = b.cfg.Store.DropFinishedRedrives(ctx, info.AckFloor.Stream)
	}
	if err != nil {
		b.logger.Debug("cannot drop finished redrives; retrying", "error", err) // The source reports an outage.
	}
}

// redriveRoute runs the event that is inside each redrive record, on another route.
type redriveRoute struct {
	route
	cfg *Config
	ctx context.Context
	// stopSession is nil for an unordered reactor.
	stopSession context.CancelFunc
	// paused makes begin requeue prefetched redrives, which a drain alone would run.
	paused atomic.Bool
}

func (r *redriveRoute) assemble(ctx context.Context, d *pull.Delivery) (*sidestore.DeadLetter, error) {
	record, err := d.Whole(ctx)
	if err != nil {
		return nil, err
	}
	return r.cfg.Store.Assemble(ctx, d.Sequence, record.Data)
}

// read makes a job of a record. It does not keep the event, which may be far larger than the
// delivery that counts against the memory budget.
func (r *redriveRoute) read(d *pull.Delivery) {
	j := newJob(d, r)
	j.isRedrive, j.sequence, j.position = true, 0, 0
	switch letter, err := r.assemble(r.ctx, d); {
	case err == nil:
		j.sequence, j.position, j.size = letter.Sequence, letter.Sequence, max(j.size, len(letter.Message.Data))
		if r.cfg.OrderKey != nil {
			j.key = r.cfg.OrderKey(letter.Message)
		}
	case letter != nil: // It is damaged or gone, and must hold up no entity.
		j.key = fmt.Sprint("\n", d.Sequence)
	case r.stopSession != nil:
		r.stopSession() // Its entity is unknown.
	}
	r.add(j)
}

func (r *redriveRoute) begin(a *attempt) nextStep {
	if r.route.begin(a) == stepRequeue || r.paused.Load() {
		return stepRequeue
	}
	letter, err := r.assemble(a.handlerCtx, a.delivery)
	if errors.Is(err, sidestore.ErrNotFound) {
		return stepDrop
	}
	if err != nil {
		r.cfg.Source.Logger.Warn("cannot read a redrive; retrying", "error", err)
		return stepPostpone
	}
	a.message, a.sequence, a.stored, a.redelivered, a.redrive = letter.Message, letter.Sequence, letter.Stored, true, letter
	return stepInvoke
}

func (r *redriveRoute) end(a *attempt, decision settle.Decision) {
	// The record is deleted first. One that was acknowledged but not deleted would be
	// counted as waiting for ever.
	if decision.Action.Final() && a.redrive != nil {
		if err := r.cfg.Store.Delete(context.WithoutCancel(a.handlerCtx), a.redrive); err != nil {
			r.cfg.Source.Logger.Warn("cannot remove a finished redrive; it may run again", "seq", a.sequence, "error", err)
			if decision = (settle.Decision{Action: settle.Retry, Delay: redriveBusyPoll}); a.session != nil {
				decision.Action = settle.Requeue // The later redrives of its batch are still to be settled.
			}
		}
	}
	r.route.end(a, decision)
}

package dispatch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/lease"
	"github.com/rita-host/rita-host/host/internal/pull"
)

const (
	// missingPoll is how often a session that waits for older events checks that they
	// are still pending.
	missingPoll = 200 * time.Millisecond
	// drainGrace lets a quick handler finish its window in a drain. Whatever is requeued
	// must all be redelivered before the next session starts any of it.
	drainGrace = 10 * time.Millisecond
)

// runOrdered alternates between standing by and running under the lease, until the
// binding is drained or fails.
func (b *Binding) runOrdered() {
	candidate := lease.NewCandidate(b.cfg.Store, b.cfg.Source.Durable.Config.AckWait)
	for held := b.acquireLease(candidate); held != nil; held = b.acquireLease(candidate) {
		deferred := b.runActive(held, candidate.Interval())
		held.Release(b.conn().IsConnected())
		if deferred {
			sleep(b.pullCtx, candidate.Interval(), nil) // Let another host take the lease.
		}
	}
}

// acquireLease waits for the lease. It returns nil if the binding is drained or fails first.
func (b *Binding) acquireLease(candidate *lease.Candidate) *lease.Held {
	defer b.health.setStandby(false)
	defer b.health.setTaskErr(taskLease, nil)
	for b.pullCtx.Err() == nil && !b.health.hasFailed() {
		held, err := candidate.TryAcquire(b.pullCtx, b.handlerCtx)
		if err == nil {
			if wasStandby := b.health.setStandby(false); wasStandby {
				b.logger.Info("took over the lease")
			}
			return held
		}
		if errors.Is(err, lease.ErrTaken) {
			err = nil
			if wasStandby := b.health.setStandby(true); !wasStandby {
				b.logger.Info("standing by: another host has the lease, or died with it")
			}
			if _, err := b.readDurable(b.pullCtx); errors.Is(err, pull.ErrDeleted) {
				b.health.fail(err)
			}
		}
		b.report(b.pullCtx, taskLease, err)
		sleep(b.pullCtx, candidate.Interval(), b.wakeOrdered)
	}
	return nil
}

// runActive runs the redrives and one session after another. It returns when the lease
// is lost, the binding is drained or fails, or a session has deferred an event, and no
// handler is running any more.
func (b *Binding) runActive(held *lease.Held, poll time.Duration) (deferred bool) {
	// activeCtx ends with the lease or with pullCtx.
	activeCtx, deactivate := context.WithCancel(held.Context())
	defer context.AfterFunc(b.pullCtx, deactivate)()
	var redrives sync.WaitGroup
	redrives.Go(func() { b.runRedrives(activeCtx, held) })

	for activeCtx.Err() == nil && !b.health.hasFailed() && !deferred {
		durable, err := b.readDurable(activeCtx)
		if errors.Is(err, pull.ErrDeleted) {
			b.health.fail(err)
			break
		}
		if err == nil && !durable.Paused {
			b.health.setTaskErr(taskReadDurable, nil)
			if deferred, err = b.runSession(activeCtx, held, durable, poll); err == nil {
				continue
			}
		}
		b.report(activeCtx, taskReadDurable, err)
		sleep(activeCtx, poll, b.wakeOrdered)
	}
	if held.Context().Err() != nil && b.handlerCtx.Err() == nil {
		b.logger.Warn("lost the lease; handlers are cancelled")
	}
	deactivate()
	redrives.Wait()
	return deferred
}

// runSession feeds a new session from a new source. It returns when the session has
// stopped or activeCtx has ended, and every delivery is acknowledged or requeued.
func (b *Binding) runSession(activeCtx context.Context, held *lease.Held, durable *jetstream.ConsumerInfo, poll time.Duration) (deferred bool, _ error) {
	session := newOrderedSession(b.processor, held, durable, 0)
	b.onReread(durable)
	cfg := b.cfg.Source
	session.configure(&cfg, durable, cfg.Durable.Config.MaxAckPending)
	cfg.Deliver, cfg.KeyOf = session.deliver, b.cfg.OrderKey
	source, err := pull.Start(session.ctx, cfg)
	if err != nil {
		session.close()
		return false, err
	}
	defer context.AfterFunc(activeCtx, source.Drain)()
	defer context.AfterFunc(activeCtx, session.batcher.drain)()
	b.health.setSource(source, session)
	var watcher sync.WaitGroup
	watcher.Go(func() { b.watchDurable(session, durable, poll, b.wakeOrdered) })
	if b.cfg.Timers != nil {
		timersCtx, stopTimers := context.WithCancel(session.ctx)
		defer context.AfterFunc(activeCtx, stopTimers)()
		watcher.Go(func() { b.runTimers(timersCtx, session) })
	}

	// In a drain the session keeps working until the last pull has expired, so that a
	// swap causes no pause.
	select {
	case <-source.Drained():
		sleep(session.ctx, drainGrace, source.Done())
	case <-session.ctx.Done():
	}
	session.close()
	<-source.Done()
	watcher.Wait()
	b.health.setSource(nil, nil)
	if err := source.Err(); errors.Is(err, pull.ErrDeleted) {
		b.health.setFatalErr(err) // The source has logged it.
	}
	return session.hasDeferred(), nil
}

// watchDurable stops the session when the durable is deleted, paused or reset, or when
// older events that the session waits for have been finished by another host.
func (b *Binding) watchDurable(session *orderedSession, last *jetstream.ConsumerInfo, poll time.Duration, wake <-chan struct{}) {
	for missing := last.NumAckPending; ; {
		wait := poll
		if missing > 0 {
			wait = missingPoll
		}
		if !sleep(session.ctx, wait, wake) {
			return
		}
		var queued int
		missing, queued = session.counts()
		current, err := pull.Reread(session.ctx, b.cfg.Source.JetStream, last)
		if errors.Is(err, pull.ErrDeleted) {
			break
		}
		if err != nil {
			continue
		}
		// While events are missing none runs, so only another host can lower the server's count.
		stillMissing, _ := session.counts()
		finishedElsewhere := stillMissing > 0 && current.NumAckPending < missing+queued
		wasReset := current.Delivered.Consumer < last.Delivered.Consumer
		if current.Paused || wasReset || finishedElsewhere {
			break
		}
		last = current
	}
	session.stop()
}

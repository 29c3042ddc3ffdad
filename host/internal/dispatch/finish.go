package dispatch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// finish ends an attempt. With hold, the breaker takes it if the handler has failed on it.
func (p *processor) finish(a *attempt, hold bool) {
	switch a.step {
	case stepInvoke, stepSettle:
		p.settle(a, p.decide(a, hold))
	case stepDrop:
		a.route.end(a, settle.Decision{Action: settle.Ack})
	case stepRequeue:
		a.route.end(a, settle.Decision{Action: settle.Requeue})
	case stepDefer:
		decision := settle.Deferral(a.delivery.Deliveries)
		p.log.record(a, decision)
		a.route.end(a, decision)
	case stepPostpone:
		a.route.end(a, settle.Decision{Action: settle.Retry, Delay: redriveIdlePoll})
	case stepHold:
		p.breaker.hold(a)
	case stepPutBack:
		p.isolator.unmark(a, settle.Decision{Action: settle.Requeue})
		a.route.putBack(a.job)
	}
}

func (p *processor) decide(a *attempt, hold bool) settle.Decision {
	if a.outcome.Status == abi.Nak && !a.outcome.Interrupted && p.cfg.Store.StateErr() != nil {
		return settle.Deferral(1) // It then waits in awaitState.
	}
	if hold && a.hasFailed() {
		return settle.Decision{Action: settle.Hold}
	}
	decision := p.cfg.Policy.Decide(a.number, a.outcome)
	if decision.Action != settle.Retry {
		return decision
	}
	decision.Delay = p.cfg.Policy.Vary(decision.Delay, a.outcome, rand.Float64())
	if p.retention.expiresWithin(a, decision.Delay) {
		a.outcome.NoRetry, a.outcome.Reason = true, "it would expire from the stream before its retry: "+a.outcome.Reason
		return p.cfg.Policy.Decide(a.number, a.outcome)
	}
	return decision
}

// hasFailed reports whether the handler has run, and by itself ended in a Nak.
func (a *attempt) hasFailed() bool {
	return a.step == stepInvoke && a.outcome.Status == abi.Nak && !a.outcome.Interrupted
}

// settle stores any dead letter, reports, and has the decision carried out.
func (p *processor) settle(a *attempt, decision settle.Decision) {
	if decision.DeadLetter && !p.storeDeadLetter(a, decision) {
		decision = settle.Decision{Action: settle.Requeue}
	}
	if decision.Action == settle.Retry || decision.Action == settle.Hold {
		p.health.recordFailure(a)
		p.retention.noteRetry(decision.Delay)
	}
	if decision.Action != settle.Requeue {
		p.health.streak.record(a)
	}
	p.recent.record(a, decision)
	// Logging before the ack keeps the lines of an event's attempts in order.
	p.log.record(a, decision)
	if p.cfg.Observe != nil && decision.Action != settle.Requeue {
		settled := Settled{a.sequence, a.entity, a.eventType, a.number, a.outcome.Status, a.outcome.Reason, a.outcome.Fault, a.deadLetterID}
		if decision.Action == settle.Exhaust {
			settled.Status = abi.Term
		}
		p.cfg.Observe(settled)
	}
	p.isolator.unmark(a, decision)
	if a.deadLetterID > 0 {
		p.skips.finish(a.sequence, a.deadLetterID)
	}
	if decision.Action == settle.Hold {
		p.breaker.hold(a)
	} else {
		a.route.end(a, decision)
	}
}

// storeDeadLetter retries until the dead letter is stored, while the event stays pending.
// It returns false if dispatch stops first.
func (p *processor) storeDeadLetter(a *attempt, decision settle.Decision) bool {
	letter := &sidestore.DeadLetter{Message: a.message, Details: sidestore.Details{
		Cause: sidestore.Rejected, Reason: truncate(a.outcome.Reason), Fault: string(a.outcome.Fault), Attempts: a.number,
		Time: time.Now().UTC(), Version: p.cfg.Version, Sequence: a.sequence, Stored: a.stored.UTC(),
	}}
	letter.Replayed, _ = p.replayFlags(a)
	switch {
	case a.outcome.Skipped:
		letter.Cause = sidestore.Skipped
	case a.outcome.Undecodable:
		letter.Cause = sidestore.Undecodable
	case decision.Action == settle.Exhaust:
		letter.Cause = sidestore.Exhausted
	}
	storing := task{fmt.Sprintf("store the dead letter of event %d, which stays pending", a.sequence), a.delivery}
	defer p.health.setTaskErr(storing, nil)
	retry := jsutil.RetryConfig{MaxPause: 5 * time.Second, If: func(err error) bool {
		p.health.setTaskErr(storing, err)
		return !storing.deadLetterOf.SourceFailed()
	}}
	return jsutil.Retry(a.waitCtx, retry, func(ctx context.Context) (err error) {
		ctx = context.WithoutCancel(ctx)
		if a.redrive == nil { // A redrive frees as much as it needs.
			if err := p.cfg.Store.CheckRoom(ctx, letter); err != nil {
				return err
			}
		}
		a.deadLetterID, err = p.cfg.Store.PutDeadLetter(ctx, letter, p.cfg.DeadLetterRetention)
		return err
	}) == nil
}

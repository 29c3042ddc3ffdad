package dispatch

import (
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/internal/rita"
)

// prepare begins an attempt, and decodes its event into ev.
func (p *processor) prepare(a *attempt, ev *abi.Event) nextStep {
	if step := a.route.begin(a); step != stepInvoke {
		return step
	}
	if a.redrive == nil {
		var err error
		if a.message, err = a.delivery.Whole(a.handlerCtx); err != nil {
			a.outcome.Reason = "cannot read its data from the stream: " + err.Error()
			return stepDefer
		}
	}
	if err := p.cfg.Decode(ev, a.message, a.sequence, a.stored); errors.Is(err, rita.ErrMarker) {
		return stepDrop
	} else if err != nil {
		a.outcome = settle.Outcome{Status: abi.Term, Undecodable: true, Reason: "cannot decode the message: " + err.Error()}
		return stepSettle
	}
	a.entity, a.eventType = ev.Entity, ev.Type
	if a.isTimer {
		if step := p.checkTimer(a, ev); step != stepInvoke {
			return step
		}
	}
	if !a.isLive() && !p.cfg.InTenant(a.message.Subject) {
		a.outcome = settle.Outcome{Status: abi.Term, Undecodable: true, Reason: "the event is of another tenant than the reactor that now has this name"}
		return stepSettle
	}
	if p.skips.has(a.sequence) {
		a.number--
		a.outcome = settle.Outcome{Status: abi.Term, Skipped: true, Reason: "an operator skipped it" + p.health.lastReasonOf(a.sequence)}
		return stepSettle
	}
	if !ev.Timer && !rita.Selects(p.cfg.Subjects, a.message.Subject) {
		return p.leaveForAnotherHost(a)
	}
	// The message must stay unchanged for a dead letter or a retry.
	if !p.cfg.ReuseEvents {
		ev.Data = slices.Clone(ev.Data)
	}
	ev.Attempt, ev.Redelivered, ev.Redriven = a.number, a.redelivered, a.redrive != nil
	replayed, mayHaveRun := p.replayFlags(a)
	ev.Replayed, ev.Redelivered = replayed, ev.Redelivered || mayHaveRun
	p.health.clearBlockage()
	return stepInvoke
}

func (p *processor) replayFlags(a *attempt) (replayed, mayHaveRun bool) {
	if a.redrive != nil {
		return a.redrive.Replayed, false
	}
	return p.replays.flags(a.sequence)
}

// leaveForAnotherHost defers an event outside the handler's filters, if any host can still want it.
func (p *processor) leaveForAnotherHost(a *attempt) nextStep {
	durable, err := pull.Reread(a.handlerCtx, p.cfg.Source.JetStream, p.cfg.Source.Durable)
	if err == nil && !rita.Selects(pull.Subjects(&durable.Config), a.message.Subject) {
		a.outcome = settle.Outcome{Status: abi.Nak, NoRetry: true, Reason: "the reactor's filters no longer select it; widen them before a redrive"}
		return stepSettle
	}
	if err == nil && settle.IsLongDeferred(a.delivery.Deliveries) && (p.cfg.OrderKey != nil || isWindowFull(durable)) {
		p.health.blockage.Store(&blockage{a.sequence, time.Now()})
	}
	a.outcome.Reason = "it is outside this host's filters, and is left for another host"
	return stepDefer
}

func isWindowFull(durable *jetstream.ConsumerInfo) bool {
	return durable.Config.MaxAckPending > 0 && durable.NumAckPending >= durable.Config.MaxAckPending
}

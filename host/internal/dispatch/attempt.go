package dispatch

import (
	"context"
	"time"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/host/internal/timerstore"
	"github.com/rita-host/rita-host/internal/rita"
)

// route is one of the ways by which events reach the handler: unordered or ordered, and
// either of them for redrives and timers. A job gets one call of end or putBack for each time that it
// is submitted.
type route interface {
	// add takes a new job, and does not block.
	add(job)
	// begin fills in the next attempt at a.job, and says what to do with it.
	begin(a *attempt) nextStep
	// end carries out the decision. Any dead letter is already stored.
	end(*attempt, settle.Decision)
	// putBack submits a job again with no attempt counted, or requeues it if the route has stopped.
	putBack(job)
}

// job is a delivery on its way to the handler.
type job struct {
	delivery *pull.Delivery
	route    route
	// sequence and size are the event's, which for a redrive is inside the delivery.
	sequence           uint64
	size               int
	isRedrive, isTimer bool
	// isProbe lets it pass an open breaker, and hasWaited lets its last attempt pass a closed one.
	isProbe, hasWaited bool
	// arrived is set only if there are batches.
	arrived time.Time

	// session is nil unless the reactor is ordered. Jobs of one key then run by position,
	// which is the event's sequence, or for a timer that of the last event before it.
	session  *orderedSession
	key      string
	position uint64
}

func newJob(d *pull.Delivery, via route) job {
	return job{delivery: d, route: via, sequence: d.Sequence, position: d.Sequence, size: d.Size}
}

// id tells a job from the others of its session.
func (j *job) id() uint64 {
	if j.isTimer {
		return j.sequence
	}
	return j.delivery.Sequence
}

// isLive reports whether the job is from the reactor's own durable.
func (j *job) isLive() bool { return !j.isRedrive && !j.isTimer }

func (j *job) markKey() sidestore.MarkKey {
	return sidestore.MarkKey{Sequence: j.delivery.Sequence, Stored: j.delivery.Stored}
}

// nextStep says what to do with an attempt.
type nextStep int

const (
	stepInvoke   nextStep = iota
	stepSettle            // The outcome is set, and the handler must not run.
	stepDrop              // The message is no event, or a timer that no longer counts.
	stepRequeue           // Dispatch is stopping, and the attempt does not count.
	stepDefer             // This host cannot run the event now, for the reason in the outcome.
	stepPostpone          // The redrive cannot be read now.
	stepHold              // The breaker does not let it run yet.
	stepPutBack           // It must be prepared again.
)

// attempt is one try at an event.
type attempt struct {
	job

	// The route sets these. handlerCtx is the handler's context. The end of waitCtx ends only the
	// waits around the handler: for the rate limit, the breaker, and a dead letter to be stored.
	handlerCtx, waitCtx context.Context
	message             rita.Message
	stored              time.Time
	number              int
	redelivered         bool
	// redrive is the record of a redriven event.
	redrive *sidestore.DeadLetter

	// The processor sets these. entity, eventType and a timer's eventID are copies, as the
	// handler may change its event.
	step                       nextStep
	entity, eventType, eventID string
	due                        *timerstore.Due
	admitted                   bool
	isolation
	outcome      settle.Outcome
	stack        []byte
	deadLetterID uint64
}

// start fills in an attempt from its delivery.
func (a *attempt) start(handlerCtx, waitCtx context.Context) {
	d := a.delivery
	a.handlerCtx, a.waitCtx, a.message, a.stored = handlerCtx, waitCtx, d.Message, d.Stored
	a.number, a.redelivered = d.Attempt, d.Deliveries > 1 || d.HasRun
}

// acknowledge sends the decision to the server, which then does any retry.
func (a *attempt) acknowledge(decision settle.Decision) {
	switch decision.Action {
	case settle.Ack:
		a.delivery.Ack()
	case settle.Retry:
		a.delivery.Nak(decision.Delay)
	case settle.Requeue, settle.Hold:
		a.delivery.Requeue()
	case settle.Defer:
		a.delivery.Defer(decision.Delay)
	case settle.Reject, settle.Exhaust:
		a.delivery.Term(a.outcome.Reason)
	}
}

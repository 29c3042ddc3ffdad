package dispatch

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
	"github.com/rita-host/rita-host/host/internal/side"
	"github.com/rita-host/rita-host/internal/rita"
)

// route is one way by which events reach the handler: unordered, ordered or
// redriven.
type route interface {
	// begin describes the next attempt, or is false after answering by itself.
	begin(*pull.Delivery) (attempt, bool)
	// end carries out a decision. Any dead letter is stored by then.
	end(attempt, settle.Decision)
}

type job struct {
	delivery *pull.Delivery
	route    route
}

// attempt is one try at an event, on its way to being settled.
type attempt struct {
	delivery *pull.Delivery
	// handling is the handler's context. The end of taking asks for an early end.
	handling, taking context.Context

	message     rita.Message
	sequence    uint64
	stored      time.Time
	number      int
	redelivered bool
	// countsCrashes says that number comes from the server's delivery count.
	countsCrashes bool
	// redrive is the record from which a redriven event came.
	redrive *side.Letter

	// The handler may change its event, so these two are kept apart.
	entity, eventType string
	outcome           settle.Outcome
	stack             []byte
	letter            uint64
	throttled         bool
}

func attemptAt(handling, taking context.Context, d *pull.Delivery) attempt {
	return attempt{
		delivery: d, handling: handling, taking: taking,
		message: messageOf(d), sequence: d.Sequence, stored: d.Stored,
		number: d.Attempt, redelivered: d.Redelivered, countsCrashes: true,
	}
}

func messageOf(d *pull.Delivery) rita.Message {
	return rita.Message{Subject: d.Msg.Subject, Header: d.Msg.Header, Data: d.Msg.Data}
}

var lentEvents = sync.Pool{New: func() any { return new(abi.Event) }}

func (b *Binding) process(j job) {
	a, ok := j.route.begin(j.delivery)
	if !ok {
		return
	}
	var ev *abi.Event
	if b.cfg.Lend {
		ev = lentEvents.Get().(*abi.Event)
		defer lentEvents.Put(ev)
	} else {
		ev = new(abi.Event)
	}
	if err := b.cfg.Decode(ev, a.message, a.sequence, a.stored); err != nil {
		b.refuse(j.route, &a, "cannot decode the message: "+err.Error())
		return
	}
	a.entity, a.eventType = ev.Entity, ev.Type
	if a.redrive != nil && !b.cfg.MaySee(a.message.Subject) {
		b.refuse(j.route, &a, "the event is of another tenant than the reactor that now has this name")
		return
	}
	if !b.throttle.enter(&a) {
		j.route.end(a, settle.Decision{Action: settle.HandBack})
		return
	}

	// A crash raises the count of events that only waited, so one past the limit
	// still runs. The mark tells whether such a run is what kills the host.
	if a.countsCrashes && b.cfg.Policy.PastLimit(a.number) {
		diedUnder, unmark := b.cfg.Shelf.Mark(a.handling, a.delivery.Sequence, a.delivery.Stored)
		defer unmark()
		if diedUnder {
			a.outcome = settle.Outcome{Status: abi.Nak, Reason: "it is out of attempts, and a host died or lost its connection during the last one"}
			b.settle(j.route, &a)
			return
		}
	}
	// The message stays whole for a letter or a retry, whatever the handler does.
	if !b.cfg.Lend {
		ev.Data = slices.Clone(ev.Data)
	}
	ev.Attempt, ev.Redelivered, ev.Redriven = a.number, a.redelivered, a.redrive != nil
	b.run(j.route, &a, ev)
}

func (b *Binding) refuse(via route, a *attempt, reason string) {
	a.outcome = settle.Outcome{Status: abi.Term, Reason: reason, Undecodable: true}
	b.settle(via, a)
}

// run settles in a deferred call, which a panic and runtime.Goexit reach too.
func (b *Binding) run(via route, a *attempt, ev *abi.Event) {
	returned := false
	defer func() {
		if !returned {
			reason := "the handler ended its goroutine"
			if value := recover(); value != nil {
				reason = fmt.Sprint("panic: ", value)
			}
			a.outcome = settle.Outcome{Status: abi.Nak, Reason: reason, Fault: abi.FaultPanic}
			a.stack = debug.Stack()
		}
		a.outcome.Interrupted = a.handling.Err() != nil
		b.settle(via, a)
	}()
	a.outcome = settle.OutcomeOf(b.cfg.Handler(a.handling, ev))
	returned = true
}

func (b *Binding) settle(via route, a *attempt) {
	// Before the answer, which makes the source look at its ceiling.
	b.throttle.leave(a)
	decision := b.cfg.Policy.Decide(a.number, a.outcome)
	if decision.KeepLetter && !b.bury(a, decision) {
		decision = settle.Decision{Action: settle.HandBack}
	}
	if decision.Action == settle.Retry {
		b.state.noteFailure(a)
	}
	// First, so that the lines of an event's attempts are in order.
	b.journal.record(a, decision)
	if b.cfg.Observe != nil && decision.Action != settle.HandBack {
		outcome := a.outcome
		if decision.Action == settle.Exhaust {
			outcome.Status = abi.Term
		}
		b.cfg.Observe(a.sequence, a.entity, a.eventType, a.number, outcome, a.letter)
	}
	via.end(*a, decision)
}

// bury stores the dead letter, and holds the event while that fails. It is false
// if the event must go back unsettled.
func (b *Binding) bury(a *attempt, decision settle.Decision) bool {
	letter := &side.Letter{Message: a.message, Head: side.Head{
		Cause: side.Rejected, Reason: clip(a.outcome.Reason), Fault: string(a.outcome.Fault), Attempts: a.number,
		Time: time.Now().UTC(), Version: b.cfg.Version, Sequence: a.sequence, Stored: a.stored.UTC(),
	}}
	if a.outcome.Undecodable {
		letter.Cause = side.Undecodable
	} else if decision.Action == settle.Exhaust {
		letter.Cause = side.Exhausted
	}
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		var err error
		a.letter, err = b.cfg.Shelf.Bury(context.WithoutCancel(a.handling), letter, b.cfg.KeepLettersFor)
		if err == nil {
			b.clearTrouble(burying(a.delivery))
			return true
		}
		b.setTrouble(burying(a.delivery), fmt.Errorf("cannot store the dead letter of event %d, which stays pending: %w", a.sequence, err))
		if a.delivery.Orphaned() || !pause(a.taking, wait, nil) {
			b.clearTrouble(burying(a.delivery))
			return false
		}
	}
}

// answer carries out a decision by leaving the retry to the server.
func answer(a attempt, decision settle.Decision) {
	switch decision.Action {
	case settle.Ack:
		a.delivery.Ack()
	case settle.Retry:
		a.delivery.Nak(decision.Delay)
	case settle.HandBack:
		a.delivery.HandBack()
	case settle.Reject, settle.Exhaust:
		a.delivery.Term(a.outcome.Reason)
	}
}

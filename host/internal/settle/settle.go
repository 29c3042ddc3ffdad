// Package settle chooses what becomes of an event after an attempt. It is pure:
// it knows neither NATS nor a clock.
package settle

import (
	"errors"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/limit"
)

const (
	firstFaultDelay = 100 * time.Millisecond
	lastFaultDelay  = 10 * time.Second
)

// Outcome is how an attempt ended.
type Outcome struct {
	Status abi.Status
	Reason string
	// Delay is the wait that the handler asked for.
	Delay time.Duration
	Fault abi.Fault
	// Interrupted says that the host had cancelled the handler.
	Interrupted bool
	// Undecodable says that the message never reached the handler.
	Undecodable bool
}

// OutcomeOf reads a handler's result.
func OutcomeOf(result error) Outcome {
	if result == nil {
		return Outcome{Status: abi.Ack}
	}
	outcome := Outcome{Status: abi.StatusOf(result), Reason: result.Error()}
	if failure, ok := errors.AsType[*abi.Failure](result); ok {
		outcome.Delay, outcome.Fault = failure.Delay, failure.Fault
	}
	return outcome
}

// Action is what to do with an event.
type Action int

const (
	// Ack ends an event that was handled.
	Ack Action = iota
	// Retry asks for another attempt after a delay.
	Retry
	// HandBack returns the event without counting the attempt.
	HandBack
	// Reject gives up an event that no retry would help.
	Reject
	// Exhaust gives up an event that is out of attempts.
	Exhaust
)

// Final says that the event does not come again.
func (a Action) Final() bool { return a != Retry && a != HandBack }

// Decision is an action, with the delay of a [Retry].
type Decision struct {
	Action Action
	Delay  time.Duration
	// KeepLetter asks for a dead letter before the action.
	KeepLetter bool
}

// Policy is a reactor's rule for retries.
type Policy struct {
	// MaxAttempts below 1 is no limit.
	MaxAttempts int
	// BackOff[n-1] is the wait after attempt n. The last entry repeats.
	BackOff []time.Duration
	// KeepRejected and KeepExhausted say which events get a dead letter.
	KeepRejected, KeepExhausted bool
}

// PastLimit says that only crashes or hand-backs can have led to this attempt.
func (p Policy) PastLimit(attempt int) bool { return p.MaxAttempts > 0 && attempt > p.MaxAttempts }

// Decide settles an attempt, counted from 1.
func (p Policy) Decide(attempt int, outcome Outcome) Decision {
	switch {
	case outcome.Status == abi.Ack:
		return Decision{Action: Ack}
	case outcome.Status == abi.Term:
		return Decision{Action: Reject, KeepLetter: p.KeepRejected}
	case outcome.Interrupted:
		return Decision{Action: HandBack}
	case p.MaxAttempts > 0 && attempt >= p.MaxAttempts:
		return Decision{Action: Exhaust, KeepLetter: p.KeepExhausted}
	}
	return Decision{Action: Retry, Delay: p.delay(attempt, outcome)}
}

func (p Policy) delay(attempt int, outcome Outcome) time.Duration {
	switch {
	case outcome.Delay > 0:
		return min(outcome.Delay, limit.Delay)
	case len(p.BackOff) > 0:
		return p.BackOff[min(attempt, len(p.BackOff))-1]
	case outcome.Fault != "":
		const enoughDoublings = 8
		return min(firstFaultDelay<<min(attempt-1, enoughDoublings), lastFaultDelay)
	}
	return 0
}

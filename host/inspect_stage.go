package host

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/internal/inspect"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// clockMargin allows for the clocks of a cluster's nodes, and for the time to place a durable.
const clockMargin = 2 * time.Second

// outcomeByDurable returns what a durable's position says of an event. It reports false for
// an event among the unacknowledged ones, of which the server gives only the number.
func outcomeByDurable(durable *jetstream.ConsumerInfo, ev *inspect.Event) (_ inspect.Outcome, decided bool) {
	cfg := &durable.Config
	fromNewest := cfg.DeliverPolicy != jetstream.DeliverAllPolicy && cfg.OptStartSeq == 0 && cfg.OptStartTime == nil
	switch age := durable.Created.Sub(ev.Stored); {
	case ev.Sequence < cfg.OptStartSeq, cfg.OptStartTime != nil && ev.Stored.Before(*cfg.OptStartTime):
		return inspect.Outcome{Stage: inspect.BeforeStart}, true
	case ev.Sequence > durable.Delivered.Stream && durable.Paused:
		return inspect.Outcome{Stage: inspect.Waiting, Note: "the reactor is paused"}, true
	case ev.Sequence > durable.Delivered.Stream:
		return inspect.Outcome{Stage: inspect.Waiting}, true
	case fromNewest && jsutil.IsReplicated(durable.Cluster) && age.Abs() < clockMargin, fromNewest && age > 0 && cfg.DeliverPolicy != jetstream.DeliverNewPolicy:
		return inspect.Outcome{Stage: inspect.Unknown, Note: "it may be before the reactor's start, which the server does not record"}, true
	case fromNewest && age > 0:
		return inspect.Outcome{Stage: inspect.BeforeStart}, true
	case dispatch.MayHaveSkipped(durable, ev.Sequence):
		return inspect.Outcome{Stage: inspect.Unknown, Note: "a replay moved the reactor forward, and may have skipped it"}, true
	case ev.Sequence <= durable.AckFloor.Stream || durable.NumAckPending == 0:
		return inspect.Outcome{Stage: inspect.Done}, true
	}
	return inspect.Outcome{}, false
}

// outcomeByHosts returns what the bindings say of a delivered event. unfinished is true if that is known from the server.
func outcomeByHosts(bindings []dispatch.Status, sequence uint64, unfinished bool) (o inspect.Outcome) {
	var last dispatch.EventStatus
	var held, finished bool
	var behind uint64
	for _, b := range bindings {
		status := b.Events[sequence]
		held, finished, behind = held || status.Held, finished || status.Finished, max(behind, status.Behind)
		if status.Attempt > last.Attempt || status.Attempt == last.Attempt && status.Failed.After(last.Failed) {
			last = status
		}
	}
	o.Attempt, o.Reason, o.Failed = last.Attempt, last.Reason, last.Failed
	switch {
	case finished && !held:
		return inspect.Outcome{Stage: inspect.Done}
	case behind > 0:
		o.Stage, o.Note = inspect.Waiting, fmt.Sprint("behind event ", behind)
	case last.Attempt > 0 && (held || unfinished || !last.Overdue):
		o.Stage = inspect.Retrying
	case held:
		o.Stage = inspect.InFlight
	case unfinished:
		o.Stage, o.Note = inspect.Waiting, "delivered and unfinished; no running host knows whether it has failed"
	case last.Attempt > 0:
		o.Stage, o.Note = inspect.Unknown, "its retry is overdue, or another host has finished it"
	default:
		o.Stage, o.Note = inspect.Unknown, "delivered, but neither the server nor a running host can tell whether it is finished"
	}
	return o
}

// withDeadLetter adds an event's dead letter to its outcome.
func withDeadLetter(o inspect.Outcome, letter *sidestore.DeadLetter) inspect.Outcome {
	if o.Stage == inspect.Waiting || o.Stage == inspect.InFlight || o.Stage == inspect.Retrying {
		o.DeadLetter = letter.ID
		return o
	}
	return inspect.Outcome{Stage: inspect.DeadLettered, DeadLetter: letter.ID, Attempt: letter.Attempts, Reason: letter.Reason, Failed: letter.Time}
}

// doneNote says why a finished event with no dead letter may still have failed, if the reactor's settings allow for that.
func doneNote(cfg ReactorConfig, age time.Duration) string {
	switch {
	case cfg.DeadLetters != KeepAll:
		return "or failed: the reactor does not keep every dead letter"
	case cfg.DeadLetterRetention > 0 && age > cfg.DeadLetterRetention:
		return "or failed: a dead letter could have expired by now"
	}
	return ""
}

package sdktest

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/plugin"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/internal/rita"
	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/internal/guest"
)

// The statuses of a delivery.
const (
	Ack  = abi.Ack
	Nak  = abi.Nak
	Term = abi.Term
)

// Result is the outcome of one delivery.
type Result struct {
	// Status is Ack, Nak or Term.
	Status abi.Status
	// Reason is the error text of a Nak or Term.
	Reason string
	// Delay is the wait that the handler asked for with its Nak.
	Delay time.Duration
	// Fault is empty unless the handler crashed or hit a limit, as with a panic or a timeout.
	Fault abi.Fault
	// Logs holds what reached the host's log since the last delivery: the
	// handler's lines at all levels, the stack of a fault and, in the sandbox,
	// stdout and stderr.
	Logs []Log
	// Requests holds the HTTP requests that passed the grants, as their server
	// saw them: with attached headers, and one for each redirect.
	Requests []sdk.Request
	// Emitted holds the follow-up events as they would be published. Only an Ack
	// has any.
	Emitted []abi.Event
	// Published holds the messages as they would be published, with the host's headers, and
	// Timers the timers that were set or cancelled, in order. Only an Ack has any.
	Published []sdk.Message
	Timers    []TimerChange
	// Calls holds the NATS requests that passed the grants.
	Calls []sdk.Message
}

// Log is one line of the host's log.
type Log struct {
	Level   slog.Level
	Message string
	// Attrs holds the attributes that the handler logged, or is nil.
	Attrs map[string]string
	// Stack is set on the line that reports a fault.
	Stack string
}

// Plugin is the handler under test. It takes one delivery at a time.
type Plugin struct {
	t         *testing.T
	plugin    *plugin.Plugin
	logs      *inmem.Recorder
	http      *fakeTransport
	state     *inmem.State
	outbox    *inmem.Outbox
	publisher *inmem.Publisher
	calls     *fakeResponder
	timers    *inmem.Timers
	history   *inmem.History
	layout    rita.Layout
	order     string
	// keepsHistory is false if the handler could not read it.
	keepsHistory bool
	sandboxed    bool

	mu       sync.Mutex
	sequence uint64
	// unnamedTimers counts the timers that were delivered with no ID.
	unnamedTimers int
}

// Sandboxed reports whether this is the Wasm run, in which limits apply.
func (p *Plugin) Sandboxed() bool { return p.sandboxed }

// Deliver delivers one event to the handler. Fields left zero are filled in as a store
// named "test" would: the next Sequence, an ID, the Entity "test.1", the Subject, the
// current Time, Attempt 1, and an IdempotencyKey derived from Tenant and ID. Redelivered
// is set if Attempt is above 1 or Redriven is set. An event with Timer set, such as a tick, gets
// no Sequence. Any other is in the history of those that follow.
//
// If the package has only a handler of batches, the event is a batch of one.
func (p *Plugin) Deliver(ev abi.Event) Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.deliver(p.complete(ev))
}

// Retry delivers an event as [Plugin.Deliver] does, and again after each Nak
// without waiting, at most maxDeliver times in all. It returns each result.
func (p *Plugin) Retry(ev abi.Event, maxDeliver int) []Result {
	p.t.Helper()
	if maxDeliver < 1 {
		p.t.Fatalf("Retry: maxDeliver is %d; it must be at least 1", maxDeliver)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var results []Result
	for ev = p.complete(ev); len(results) < maxDeliver; ev.Attempt++ {
		result := p.deliver(ev)
		results = append(results, result)
		if result.Status != Nak {
			break
		}
	}
	return results
}

// complete fills in an event, and stores it in the history.
func (p *Plugin) complete(ev abi.Event) abi.Event {
	if !ev.Timer {
		ev.Sequence = cmp.Or(ev.Sequence, p.sequence+1)
	} else if ev.ID == "" {
		p.unnamedTimers++
		ev.ID = "timer-" + strconv.Itoa(p.unnamedTimers)
	}
	p.sequence = max(p.sequence, ev.Sequence)
	ev.ID = cmp.Or(ev.ID, "event-"+strconv.FormatUint(ev.Sequence, 10))
	if p.layout.Plain != "" {
		ev.Entity = cmp.Or(ev.Entity, "1")
	}
	ev.Entity = cmp.Or(ev.Entity, "test.1")
	ev.Attempt = cmp.Or(ev.Attempt, 1)
	ev.Subject = cmp.Or(ev.Subject, inmem.Subject(p.layout, &ev))
	if ev.IdempotencyKey == "" {
		sum := sha256.Sum256([]byte(strconv.Quote(ev.Tenant) + ev.ID))
		ev.IdempotencyKey = hex.EncodeToString(sum[:16])
	}
	if ev.Time.IsZero() {
		ev.Time = time.Now()
	}
	if p.keepsHistory {
		p.history.Add(&ev)
	}
	return ev
}

func markRedelivered(ev *abi.Event) { ev.Redelivered = ev.Redelivered || ev.Redriven || ev.Attempt > 1 }

func (p *Plugin) deliver(ev abi.Event) Result {
	if guest.Routes.Len() == 0 {
		batch := &abi.Batch{Events: []*abi.Event{&ev}}
		err := p.handleBatch(batch)
		return p.result(cmp.Or(batch.Err(0), err))
	}
	markRedelivered(&ev)
	p.timers.BeginDelivery()
	return p.result(p.plugin.Handle(p.t.Context(), &ev))
}

// result returns the outcome of a call, with all that was recorded since the previous one.
func (p *Plugin) result(err error) Result {
	result := resultOf(err)
	result.Requests, result.Emitted = p.http.requests.Take(), p.outbox.Take()
	result.Published, result.Calls = guestMessages(p.publisher.Take()), guestMessages(p.calls.requests.Take())
	for _, change := range p.timers.Take() {
		result.Timers = append(result.Timers, TimerChange(change))
	}
	for _, line := range p.logs.Take() {
		result.Logs = append(result.Logs, Log(line))
	}
	return result
}

func resultOf(err error) Result {
	result := Result{Status: abi.StatusOf(err)}
	if failure, ok := errors.AsType[*abi.Failure](err); ok {
		result.Reason, result.Delay, result.Fault = failure.Reason, failure.Delay, failure.Fault
	}
	return result
}

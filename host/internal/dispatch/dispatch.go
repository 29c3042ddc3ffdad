// Package dispatch runs a handler on the deliveries of one durable and settles
// each by its result.
package dispatch

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/rita"
	"github.com/rita-host/rita-host/host/internal/settle"
)

// Config describes a binding.
type Config struct {
	// Source is complete but for Deliver.
	Source  pull.Config
	Policy  settle.Policy
	Decode  func(msg rita.Message, sequence uint64, stored time.Time) (*abi.Event, error)
	Handler func(context.Context, *abi.Event) error
}

// Binding is a handler at work on a durable.
type Binding struct {
	cfg     Config
	source  *pull.Source
	workers *pool[*pull.Delivery]
	journal *journal
	ctx     context.Context
	cancel  context.CancelFunc
	done    chan struct{}
}

// Start begins dispatch. Handlers get the values of ctx, but not its end.
func Start(ctx context.Context, cfg Config) (*Binding, error) {
	b := &Binding{cfg: cfg, journal: newJournal(cfg.Source.Logger), done: make(chan struct{})}
	b.ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
	b.workers = newPool(cfg.Source.Workers, b.process)
	cfg.Source.Deliver = b.workers.submit
	var err error
	if b.source, err = pull.Start(cfg.Source); err != nil {
		b.cancel()
		return nil, err
	}
	go func() {
		<-b.source.Done()
		b.workers.close()
		b.cancel()
		b.journal.flush()
		close(b.done)
	}()
	return b, nil
}

// Drain lets the work in flight finish and takes no more.
func (b *Binding) Drain() { b.source.Drain() }

// Interrupt drains, cancels the handlers, and hands back what has not run.
func (b *Binding) Interrupt() {
	b.source.Drain()
	b.cancel()
}

// Done is closed when a drained binding has ended.
func (b *Binding) Done() <-chan struct{} { return b.done }

// Err says why events do not flow, if they do not.
func (b *Binding) Err() error { return b.source.Err() }

// attempt is one delivery on its way to being settled.
type attempt struct {
	*pull.Delivery
	// The handler may change its event, so these are kept apart.
	entity, eventType string
	outcome           settle.Outcome
	stack             []byte
}

func (b *Binding) process(d *pull.Delivery) {
	if b.ctx.Err() != nil || d.Orphaned() {
		d.HandBack()
		return
	}
	a := attempt{Delivery: d}
	ev, err := b.cfg.Decode(rita.Message{Subject: d.Msg.Subject, Header: d.Msg.Header, Data: d.Msg.Data}, d.Sequence, d.Stored)
	if err != nil {
		a.outcome = settle.Outcome{Status: abi.Term, Reason: "cannot decode the message: " + err.Error()}
		b.apply(&a, settle.Decision{Action: settle.Reject})
		return
	}
	ev.Attempt, ev.Redelivered = d.Attempt, d.Redelivered
	a.entity, a.eventType = ev.Entity, ev.Type
	b.run(&a, ev)
}

// run settles in a deferred call, which a panic and runtime.Goexit reach too.
func (b *Binding) run(a *attempt, ev *abi.Event) {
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
		a.outcome.Interrupted = b.ctx.Err() != nil
		b.apply(a, b.cfg.Policy.Decide(a.Attempt, a.outcome))
	}()
	a.outcome = settle.OutcomeOf(b.cfg.Handler(b.ctx, ev))
	returned = true
}

func (b *Binding) apply(a *attempt, decision settle.Decision) {
	// First, so that the lines of an event's attempts are in order.
	b.journal.record(a, decision)
	switch decision.Action {
	case settle.Ack:
		a.Ack()
	case settle.Retry:
		a.Nak(decision.Delay)
	case settle.HandBack:
		a.HandBack()
	case settle.Reject, settle.Exhaust:
		a.Term(a.outcome.Reason)
	}
}

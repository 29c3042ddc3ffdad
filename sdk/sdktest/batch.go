package sdktest

import (
	"context"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/sdk/internal/guest"
)

// BatchResult is the outcome of one batch.
type BatchResult struct {
	// Result is that of the call. Its Status is what the handler returned, and Emitted,
	// Published and Timers are those of the events that are acknowledged.
	Result
	// Events has the outcome of each event, in the order in which they were given.
	Events []EventResult
}

// EventResult is the outcome of one event of a batch.
type EventResult struct {
	// Status, Reason and Delay are as in [Result].
	Status abi.Status
	Reason string
	Delay  time.Duration
	// Rerun reports whether the event would run again and spend no attempt: after a fault,
	// which splits the batch, or after an earlier failure under [Config.Order]. Status is then Nak.
	Rerun bool
}

// DeliverBatch makes one call of the handler of batches, with events that are filled in as
// by [Plugin.Deliver].
func (p *Plugin) DeliverBatch(events ...abi.Event) BatchResult {
	p.t.Helper()
	switch {
	case !guest.Routes.HasBatch():
		p.t.Fatal("DeliverBatch: no handler of batches is registered; call sdk.HandleBatch in func init")
	case len(events) == 0:
		p.t.Fatal("DeliverBatch: there are no events; pass at least one")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	batch := &abi.Batch{Order: p.order}
	for _, ev := range events {
		batch.Events = append(batch.Events, new(p.complete(ev)))
	}
	err := p.handleBatch(batch)
	result := BatchResult{Result: p.result(err)}
	for _, outcome := range inmem.Outcomes(batch, err) {
		own := resultOf(outcome.Err)
		if outcome.Rerun {
			own.Status, own.Delay = Nak, 0
		}
		result.Events = append(result.Events, EventResult{own.Status, own.Reason, own.Delay, outcome.Rerun})
	}
	return result
}

// batchKey marks the context of a batch, which tells a native guest what its frame is.
type batchKey struct{}

func (p *Plugin) handleBatch(batch *abi.Batch) error {
	for _, ev := range batch.Events {
		markRedelivered(ev)
	}
	p.timers.BeginDelivery()
	return p.plugin.HandleBatch(context.WithValue(p.t.Context(), batchKey{}, true), batch)
}

package dispatch

import (
	"context"
	"sync"

	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/host/internal/settle"
)

// unorderedRoute runs events as they arrive, and leaves their retries to the server.
type unorderedRoute struct {
	handlerCtx, pullCtx context.Context

	mu      sync.Mutex
	batcher *batcher
}

func newUnorderedRoute(handlerCtx, pullCtx context.Context, p *processor) *unorderedRoute {
	r := &unorderedRoute{handlerCtx: handlerCtx, pullCtx: pullCtx}
	r.batcher = newBatcher(p, &r.mu)
	context.AfterFunc(pullCtx, r.batcher.drain)
	return r
}

// unorderedSource returns the config of a source that holds only what will soon run.
func (b *Binding) unorderedSource() pull.Config {
	cfg := b.cfg.Source
	cfg.MaxHeld = b.processor.limiter.maxHeld(max(b.cfg.Batch.Max, 1))
	cfg.MaxHeldBytes = b.cfg.Batch.MaxBytes * (b.cfg.Workers + 1)
	// A probe or a skip needs another event than those that are held.
	cfg.Extra = func() int { return b.processor.breaker.failedAndHeld() + b.processor.skips.pending() }
	return cfg
}

func (b *Binding) startUnordered(tasks *sync.WaitGroup) error {
	route := newUnorderedRoute(b.handlerCtx, b.pullCtx, b.processor)
	cfg := b.unorderedSource()
	cfg.Deliver = func(d *pull.Delivery) { route.add(newJob(d, route)) }
	source, err := pull.Start(b.pullCtx, cfg)
	if err != nil {
		return err
	}
	b.health.setSource(source, nil)
	tasks.Go(func() { <-source.Done() })
	tasks.Go(func() { b.runRedrives(b.pullCtx, nil) })
	if b.cfg.Timers != nil {
		tasks.Go(func() { b.runTimers(b.pullCtx, nil) })
	}
	return nil
}

func (r *unorderedRoute) add(j job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batcher.stamp(&j)
	r.batcher.add(j)
}

func (r *unorderedRoute) begin(a *attempt) nextStep {
	a.start(r.handlerCtx, r.pullCtx)
	if r.handlerCtx.Err() != nil || a.delivery.SourceFailed() {
		return stepRequeue
	}
	return stepInvoke
}

func (*unorderedRoute) end(a *attempt, decision settle.Decision) { a.acknowledge(decision) }

func (r *unorderedRoute) putBack(j job) {
	if r.pullCtx.Err() != nil {
		j.delivery.Requeue()
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batcher.add(j)
}

package host

import (
	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/rita"
)

const maxPerSecond = 1_000_000

// BindOption changes one binding.
type BindOption func(*bindOptions)

type bindOptions struct {
	handler Handler
	// batch is zero without a batchHandler.
	batchHandler BatchHandler
	batch        BatchConfig

	version     string
	concurrency int
	perSecond   float64
	reuseEvents bool
	filters     []string
	observe     func(dispatch.Settled)
}

// WithVersion names the handler's version in dead letters, status and the log,
// where a SHA-256 in hex is shortened.
func WithVersion(label string) BindOption {
	return func(o *bindOptions) { o.version = label }
}

// WithConcurrency allows at most n handler calls at once in this process. The
// default, also for 0, is the reactor's MaxAckPending. The most is 1024.
func WithConcurrency(n int) BindOption {
	return func(o *bindOptions) { o.concurrency = n }
}

// WithRateLimit starts at most perSecond handler calls a second in this process,
// evenly spaced, retries and redrives included. The default, also for 0, is no
// limit.
func WithRateLimit(perSecond float64) BindOption {
	return func(o *bindOptions) { o.perSecond = perSecond }
}

// WithFilters keeps from the handler every event and redrive outside these filters, even
// if another process widens the durable's. Such an event is left for another process,
// which raises its delivery count. It is dead-lettered if the durable no longer selects
// it either. With no filters, the handler gets whatever the durable delivers.
func WithFilters(filters ...string) BindOption {
	return func(o *bindOptions) { o.filters = filters }
}

// WithLentEvents promises that the handler neither changes its event nor keeps any
// of it but strings, which holds for a plugin's Handle. The binding then saves a
// copy and reuses the memory.
func WithLentEvents() BindOption {
	return func(o *bindOptions) { o.reuseEvents = true }
}

// Outcome is how one attempt was settled.
type Outcome struct {
	// Sequence is above 9e15 for a timer, so that it is no event's.
	Sequence uint64
	// Entity and Type are empty for a message that could not be decoded.
	Entity, Type string
	Attempt      int
	// Status is Term also for an event that is out of attempts.
	Status abi.Status
	Reason string
	Fault  abi.Fault
	// Letter is the ID of its dead letter, or 0.
	Letter uint64
}

// WithObserver has observe called for each settled attempt, concurrently and
// before the Ack, Nak or Term is sent, so it must be quick.
// Interrupted attempts are left out.
func WithObserver(observe func(Outcome)) BindOption {
	return func(o *bindOptions) { o.observe = func(s dispatch.Settled) { observe(Outcome(s)) } }
}

func (o bindOptions) workers(cfg ReactorConfig) int {
	if cfg.Order == OrderStream {
		return 1
	}
	workers := limit.Concurrency
	if o.batchHandler != nil && o.concurrency == 0 {
		workers = limit.DefaultBatchConcurrency
	}
	for _, limit := range []int{cfg.MaxAckPending, o.concurrency} {
		if limit > 0 {
			workers = min(workers, limit)
		}
	}
	return workers
}

// minHeld returns how many events keep every worker busy, with one more batch being collected.
func (o bindOptions) minHeld(cfg ReactorConfig) int {
	if o.batchHandler == nil {
		return o.workers(cfg)
	}
	const most = 1 << 16
	held := min(o.batch.Max*(o.workers(cfg)+1), most)
	if cfg.MaxAckPending > 0 {
		return min(held, cfg.MaxAckPending)
	}
	return held
}

// batchWithin returns the batch that the window has room for.
func (o bindOptions) batchWithin(cfg ReactorConfig) dispatch.Batch {
	return dispatch.Batch{Max: min(o.batch.Max, o.minHeld(cfg)), MaxBytes: int(o.batch.MaxBytes), Wait: o.batch.Wait}
}

// subjects returns the filter subjects of the handler, or none if it takes every event.
func (o bindOptions) subjects(layout rita.Layout) []string {
	if len(o.filters) == 0 {
		return nil
	}
	return layout.FilterSubjects(o.filters)
}

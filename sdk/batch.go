package sdk

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/sdk/internal/guest"
)

// Batch is the events of one call of a [HandleBatch] handler. Its methods are safe for
// concurrent use, until the handler returns.
type Batch struct {
	// Events has at least one event. The handler may sort or filter it: an index always
	// means the event that is there at the time.
	Events []*Event

	ctx       context.Context
	running   atomic.Bool
	delivered []*Event // in the host's order
	indexOnce sync.Once
	indexes   map[*Event]int // of delivered, once Events differs from it
}

// HandleBatch registers the handler of a reactor that has batch set. Call it in init, at
// most once. A module may also have handlers of single events, for reactors without batch.
//
// The handler's result settles, as a [Handler]'s would, every event that it has not passed
// to [Batch.Fail]. After a panic or a timeout, the host splits the batch and runs the parts.
func HandleBatch(handler func(ctx context.Context, b *Batch) error) {
	if handler == nil {
		panic("sdk: the handler is nil")
	}
	guest.Routes.SetBatch(func(ctx context.Context, events []*Event) error {
		b := &Batch{Events: slices.Clone(events), ctx: ctx, delivered: events}
		b.running.Store(true)
		defer b.running.Store(false)
		return handler(ctx, b)
	})
	reportBatchHandler()
}

const notRunning = "the batch's handler is not running; wait for its goroutines before it returns, and test it with package sdktest"

// Fail settles Events[i] with err, whatever the handler returns: [ErrUnprocessable] Terms
// it, and any other error Naks it, with the delay of [RetryAfter]. The last call for an
// event counts, and a nil err does nothing. It panics if i is out of range.
func (b *Batch) Fail(i int, err error) {
	if err == nil {
		return
	}
	// These panic, because otherwise a failed event would be acknowledged in silence.
	if !b.running.Load() {
		panic("sdk: Fail: " + notRunning)
	}
	failure := abi.EventFailure{Explanation: guest.Explain(err), Index: b.hostIndex(i), Status: abi.StatusOf(err)}
	if _, err := call(context.WithoutCancel(b.ctx), importFail, failure.AppendFrame(nil)); err != nil {
		panic("sdk: Fail: " + err.Error())
	}
}

// Emit is [Emit] with Events[i] as the cause: ev is published only if that event is
// acknowledged, with the ID that it would have outside a batch. It panics if i is out of range.
func (b *Batch) Emit(ctx context.Context, i int, ev *Event) error {
	return b.withCause(i, func(cause int64) error { return emit(ctx, cause, ev) })
}

// Publish is [Publish] with Events[i] as the cause.
func (b *Batch) Publish(ctx context.Context, i int, msg *Message) error {
	return b.withCause(i, func(cause int64) error { return publish(ctx, cause, msg) })
}

// SetTimer is [SetTimer] with Events[i] as the cause.
func (b *Batch) SetTimer(ctx context.Context, i int, key string, at time.Time, ev *Event) error {
	return b.withCause(i, func(cause int64) error { return setTimer(ctx, cause, key, at, ev) })
}

// CancelTimer is [CancelTimer] with Events[i] as the cause.
func (b *Batch) CancelTimer(ctx context.Context, i int, key string) error {
	return b.withCause(i, func(cause int64) error { return cancelTimer(ctx, cause, key) })
}

// History is [History] up to Events[i].
func (b *Batch) History(ctx context.Context, i int, entity string) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		err := b.withCause(i, func(cause int64) error {
			history(ctx, cause, entity)(yield)
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// withCause calls do with the position by which the host knows Events[i].
func (b *Batch) withCause(i int, do func(cause int64) error) error {
	if !b.running.Load() {
		return &abi.ImportError{Code: abi.CodeInvalid, Message: notRunning}
	}
	return do(b.hostIndex(i) + 1)
}

// hostIndex returns the position at which the host delivered Events[i].
func (b *Batch) hostIndex(i int) int64 {
	ev := b.Events[i]
	if i < len(b.delivered) && b.delivered[i] == ev {
		return int64(i)
	}
	b.indexOnce.Do(func() {
		b.indexes = make(map[*Event]int, len(b.delivered))
		for index, ev := range b.delivered {
			b.indexes[ev] = index
		}
	})
	index, ok := b.indexes[ev]
	if !ok {
		panic("sdk: Events has an event that the host did not deliver; change events in place, and do not replace them")
	}
	return int64(index)
}

package plugin

import (
	"fmt"
	"maps"

	"github.com/rita-host/rita-host/abi"
)

const (
	// maxBatchQueuedSize bounds the outboxes of a whole batch. One event's limits are
	// lower, so splitting a batch always makes it fit.
	maxBatchQueuedSize = 32 << 20
	// queuedOverhead is about what the host holds for an entry of an outbox besides its request.
	queuedOverhead = 1 << 10
)

// batchCall is what a guest has reported about the events of a batch, by their index.
type batchCall struct {
	*abi.Batch
	failures map[int]*abi.Failure
	outboxes map[int]*outbox
	// The bytes that failures and outboxes hold.
	reasonsSize, queuedSize int
	overflow                *abi.Failure // set once the outboxes have exceeded maxBatchQueuedSize
}

func newBatchCall(batch *abi.Batch) *batchCall {
	return &batchCall{Batch: batch, failures: map[int]*abi.Failure{}, outboxes: map[int]*outbox{}}
}

func (c *call) failEvent(request []byte) ([]byte, *abi.ImportError) {
	var req abi.EventFailure
	if err := parseRequest(request, req.ParseFrame); err != nil {
		return nil, err
	}
	b := c.batch
	switch {
	case b == nil:
		return nil, failf(abi.CodeInvalid, "%s works only in %s; return the status from %s", abi.ImportFail, abi.ExportHandleBatch, abi.ExportHandle)
	case req.Index < 0 || req.Index >= int64(len(b.Events)):
		return nil, failf(abi.CodeInvalid, "cannot fail the event at index %d; use 0 to %d", req.Index, len(b.Events)-1)
	case req.Status != abi.Nak && req.Status != abi.Term:
		return nil, failf(abi.CodeInvalid, "cannot fail an event with the status %d; use 1 (Nak) or 2 (Term)", int32(req.Status))
	}
	i, failure := int(req.Index), failureFor(req.Status, c.accept(req.Explanation))
	if earlier := b.failures[i]; earlier != nil {
		b.reasonsSize -= len(earlier.Reason)
	}
	b.failures[i] = failure
	b.reasonsSize += len(failure.Reason)
	return nil, nil
}

// causeAt returns the index of the event that a request names by its position.
func (b *batchCall) causeAt(name abi.Import, position int64) (int, *abi.ImportError) {
	switch {
	case position == 0 && name == abi.ImportEmit:
		return 0, failf(abi.CodeInvalid, "in a batch, an emit must name its cause; use the batch's own emit, in Go b.Emit(ctx, i, ev), or set tag 17")
	case position == 0:
		return 0, failf(abi.CodeInvalid, "in a batch, %s must name its cause; use the batch's own function for it, which takes the event's index", name)
	case position < 0 || position > int64(len(b.Events)):
		return 0, failf(abi.CodeInvalid, "the cause of the %s is event %d of the batch; use 1 to %d", name, position, len(b.Events))
	}
	return int(position - 1), nil
}

// enqueue is [call.enqueue] for a batch.
func (b *batchCall) enqueue(name abi.Import, position int64, size int, add func(*outbox, *abi.Event) *abi.ImportError) *abi.ImportError {
	i, err := b.causeAt(name, position)
	if err != nil {
		return err
	}
	cause := b.Events[i]
	size += queuedOverhead + min(len(cause.ID), maxCauseSize) + min(len(cause.Subject), maxCauseSize)
	if b.queuedSize+size > maxBatchQueuedSize {
		// As a fault, this makes the host split the batch, so that no event spends an attempt.
		b.overflow = &abi.Failure{Fault: abi.FaultMemory, Reason: fmt.Sprintf(
			"hit the limit of %s on the follow-up events of one batch, with its messages and timers; lower batch.max, or emit less", byteSize(maxBatchQueuedSize))}
		return &abi.ImportError{Code: abi.CodeLimit, Message: b.overflow.Reason}
	}
	if b.outboxes[i] == nil {
		b.outboxes[i] = &outbox{}
	}
	if err := add(b.outboxes[i], cause); err != nil {
		return err
	}
	b.queuedSize += size
	return nil
}

// settleBatch passes single failures on to the batch, and flushes the outboxes of the events
// that succeeded. It takes and returns the failure of the other events, if any. A guest
// that has not returned a status has not failed any event singly.
func (c *call) settleBatch(failure *abi.Failure, returned bool) *abi.Failure {
	b := c.batch
	if b.overflow != nil {
		return b.overflow
	}
	if returned {
		for i, single := range b.failures {
			b.Fail(i, single)
		}
	}
	for i, box := range b.outboxes {
		if tooDeep := c.depthFailure(box); tooDeep != nil {
			b.Fail(i, tooDeep)
		}
	}
	maps.DeleteFunc(b.outboxes, func(_ int, box *outbox) bool { return box.isEmpty() })
	if failure == nil && len(b.outboxes) > 0 {
		c.flushBatch()
	}
	return failure
}

// flushBatch flushes all outboxes at once. If that fails it goes on cause by cause, so that
// a follow-up event that cannot be stored fails no other cause. IDs drop the duplicates.
func (c *call) flushBatch() {
	var all outbox
	for _, box := range c.batch.flushable {
		all.events, all.messages, all.timers = append(all.events, box.events...), append(all.messages, box.messages...), append(all.timers, box.timers...)
	}
	if all.isEmpty() {
		return
	}
	flush, cancel := c.newFlusher()
	defer cancel()
	if flush(&all) == nil {
		return
	}
	for i, box := range c.batch.flushable {
		if failure := flush(box); failure != nil {
			c.batch.Fail(i, failure)
		}
	}
}

// flushable yields the outbox of each event that is to be acknowledged, with its index. It
// fails an event whose outbox must wait, because the order makes it run again.
func (b *batchCall) flushable(yield func(int, *outbox) bool) {
	blocked := map[string]bool{}
	for i, ev := range b.Events {
		key := ev.Entity
		if b.Order == "stream" {
			key = ""
		}
		switch box := b.outboxes[i]; {
		case box == nil || b.Err(i) != nil:
		case blocked[key]:
			b.Fail(i, &abi.Failure{Reason: "its follow-up events were not published, because an earlier event has failed"})
		case !yield(i, box):
			return
		}
		if b.Order != "" && b.Err(i) != nil {
			blocked[key] = true
		}
	}
}

package plugin

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

const (
	// maxQueued is the most emits of one cause, and likewise its most publishes and timer changes.
	maxQueued = 100
	// maxQueuedSize bounds the request frames of all three.
	maxQueuedSize = 4 << 20
	// maxDataSize leaves room for headers within NATS's default max_payload.
	maxDataSize    = 960 << 10
	maxCauseDepth  = 16
	maxCauseSize   = 2 << 10
	publishTimeout = 20 * time.Second

	metaCauseID      = "cause-id"
	metaCauseSubject = "cause-subject"
	metaCauseDepth   = "cause-depth"
)

// outbox holds what takes effect only after the handler has succeeded on one event.
type outbox struct {
	events   []*abi.Event
	messages []*abi.Message
	timers   []abi.TimerChange
	size     int
	tooDeep  string // the reason to Term the delivery, if it exceeded maxCauseDepth
}

func (o *outbox) isEmpty() bool { return len(o.events)+len(o.messages)+len(o.timers) == 0 }

// queuesEffect reports whether an import adds to an outbox.
func queuesEffect(name abi.Import) bool {
	return name == abi.ImportEmit || name == abi.ImportPublish || name == abi.ImportTimerSet || name == abi.ImportTimerCancel
}

// enqueue calls add with the event that a request of size bytes names as its cause, and with
// that event's outbox.
func (c *call) enqueue(name abi.Import, position int64, size int, add func(*outbox, *abi.Event) *abi.ImportError) *abi.ImportError {
	if c.batch != nil {
		return c.batch.enqueue(name, position, size, add)
	}
	return add(&c.outbox, c.event)
}

// reserve counts a request of size bytes, of whose kind the outbox has count already.
func (o *outbox) reserve(verb, things string, count, size int) *abi.ImportError {
	if count == maxQueued || o.size+size > maxQueuedSize {
		return failf(abi.CodeLimit, "one delivery may %s %d %s of %s in all; %s fewer or smaller ones", verb, maxQueued, things, byteSize(maxQueuedSize), verb)
	}
	o.size += size
	return nil
}

// checkDepth refuses to go on with a chain that may be a loop, and makes that a Term.
func (o *outbox) checkDepth(cause *abi.Event, with string) *abi.ImportError {
	if causeDepth(cause) < maxCauseDepth {
		return nil
	}
	o.tooDeep = fmt.Sprintf("the chain of follow-up events has reached its limit, a depth of %d; look for reactors that feed themselves or each other with %s",
		maxCauseDepth, with)
	return &abi.ImportError{Code: abi.CodeLimit, Message: o.tooDeep}
}

// depthFailure returns the Term of an event that tried to go beyond maxCauseDepth, or nil.
func (c *call) depthFailure(box *outbox) *abi.Failure {
	if box.tooDeep == "" {
		return nil
	}
	return &abi.Failure{Reason: c.log.sanitize(box.tooDeep, maxReasonSize), Cause: abi.ErrUnprocessable}
}

// causeDepth returns the event's cause-depth, clamped to the range 0 to maxCauseDepth.
func causeDepth(ev *abi.Event) int {
	// ParseUint returns 0 for text that is not a number, and its maximum on overflow.
	depth, _ := strconv.ParseUint(ev.Meta[metaCauseDepth], 10, 16)
	return int(min(depth, maxCauseDepth))
}

// causeMeta returns the metadata that names a cause, with a guest's own entries added.
func causeMeta(cause *abi.Event, own map[string]string) map[string]string {
	meta := map[string]string{
		metaCauseID:      headerText(cause.ID),
		metaCauseSubject: headerText(cause.Subject),
		metaCauseDepth:   strconv.Itoa(causeDepth(cause) + 1),
	}
	for key, value := range own {
		// The host's keys are dropped, not refused, so that a guest can forward its event's metadata.
		if !isCauseKey(key) {
			meta[key] = value
		}
	}
	return meta
}

func isCauseKey(key string) bool {
	key = strings.ToLower(key)
	return key == metaCauseID || key == metaCauseSubject || key == metaCauseDepth
}

func headerText(text string) string { return strings.Trim(printable(text, maxCauseSize), " ") }

// deriveID returns the ID of something that follows from a cause. The derivation must never
// change: a redelivery after an upgrade must produce the same ID.
func deriveID(kind string, cause *abi.Event, parts ...string) string {
	key := cause.IdempotencyKey
	if key == "" {
		key = rita.DeriveKey(cause.Subject, cause.ID)
	}
	return rita.DeriveKey(append([]string{kind, key}, parts...)...)
}

// newFlusher returns a function that carries out an outbox, or returns the failure of its
// cause. Its calls share one publishTimeout.
func (c *call) newFlusher() (func(*outbox) *abi.Failure, context.CancelFunc) {
	watch := watchdog{limit: publishTimeout, poolCtx: c.watch.poolCtx}
	watch.start(c.ctx)
	ctx, cancel := watch.waitContext()
	return func(box *outbox) *abi.Failure {
		undone, err := c.flush(ctx, box)
		if err == nil {
			return nil
		}
		reason := "the handler succeeded, but its " + undone
		if watch.remaining() <= 0 {
			reason += " within " + publishTimeout.String()
		}
		// err is not wrapped: it may contain a secret, or wrap ErrUnprocessable.
		return &abi.Failure{Reason: c.log.sanitize(reason+": "+err.Error(), maxReasonSize), Cause: c.ctx.Err()}
	}, cancel
}

func (c *call) flush(ctx context.Context, box *outbox) (undone string, _ error) {
	if len(box.events) > 0 {
		if err := c.emitter.Emit(ctx, box.events...); err != nil {
			return "follow-up events were not published", err
		}
	}
	if len(box.messages) > 0 {
		if err := c.publisher.Publish(ctx, box.messages...); err != nil {
			return "messages were not published", err
		}
	}
	if len(box.timers) > 0 {
		return "timers were not changed", c.timers.ChangeTimers(ctx, box.timers...)
	}
	return "", nil
}

package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rita-host/rita-host/host/internal/pull"
)

// task is something that a binding retries until it works.
type task struct {
	// what completes "cannot ...".
	what         string
	deadLetterOf *pull.Delivery
}

var (
	taskLease       = task{what: "get the lease"}
	taskReadDurable = task{what: "read the durable"}
	taskRedrives    = task{what: "look for redrives"}
	taskTimers      = task{what: "look after the timers"}
	taskTimerOrder  = task{what: "find a timer's place among the events"}
)

// health is the state that [Binding.Health] and [Status] report.
type health struct {
	streak streak

	logger   *slog.Logger
	blockage atomic.Pointer[blockage]

	mu                  sync.Mutex
	source, timerSource *pull.Source
	session             *orderedSession
	standby             bool
	fatalErr            error
	taskErrs            map[task]error
	settingsWarnings    []error
	lossWarning         error
	lastFailure         failure
	// highestFailed is the highest stream sequence that has needed a retry.
	highestFailed uint64
}

// failure is an attempt that ended in a retry.
type failure struct {
	sequence        uint64
	attempt         int
	entity, reason  string
	at              time.Time
	redriven, timer bool
}

// blockage is an event for another host, behind which this host's events wait.
type blockage struct {
	sequence uint64
	seen     time.Time
}

func (b *blockage) err() error {
	const lasts = 25 * time.Second // The event comes again within 10 s, unless another host has taken it.
	if b == nil || time.Since(b.seen) > lasts {
		return nil
	}
	return fmt.Errorf("all events wait behind event %d, which is outside this host's filters; start or fix a host that wants it, or remove that filter from every host's file", b.sequence)
}

func (h *health) clearBlockage() {
	if h.blockage.Load() != nil {
		h.blockage.Store(nil)
	}
}

func newHealth(logger *slog.Logger) *health {
	return &health{logger: logger, taskErrs: map[task]error{}}
}

func (h *health) setSource(source *pull.Source, session *orderedSession) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.source, h.session = source, session
}

func (h *health) setTimerSource(source *pull.Source) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timerSource = source
}

func (h *health) setStandby(standby bool) (was bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	was, h.standby = h.standby, standby
	return was
}

func (h *health) setSettingsWarnings(warnings []error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settingsWarnings = warnings
}

func (h *health) setLossWarning(warning error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lossWarning = warning
}

// fail ends dispatch permanently, and logs why.
func (h *health) fail(err error) {
	h.setFatalErr(err)
	h.logger.Error("dispatch has ended", "error", err, "terminal", true)
}

func (h *health) setFatalErr(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fatalErr = err
}

func (h *health) hasFailed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fatalErr != nil
}

// setTaskErr records a task's latest error, or clears it for nil. It logs an error only
// if no task had one.
func (h *health) setTaskErr(t task, err error) {
	h.mu.Lock()
	first := err != nil && len(h.taskErrs) == 0
	if err == nil {
		delete(h.taskErrs, t)
	} else {
		err = fmt.Errorf("cannot %s: %w", t.what, err)
		h.taskErrs[t] = err
	}
	h.mu.Unlock()
	if first {
		h.logger.Error("dispatch is held up; retrying", "error", err)
	}
}

func (h *health) recordFailure(a *attempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastFailure = failure{a.sequence, a.number, a.entity, a.outcome.Reason, time.Now(), a.redrive != nil, a.isTimer}
	if a.isLive() {
		h.highestFailed = max(h.highestFailed, a.sequence)
	}
}

// lastReasonOf returns a clause with the latest failure, if that was this event's.
func (h *health) lastReasonOf(sequence uint64) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lastFailure.sequence != sequence {
		return ""
	}
	return "; its last failure was: " + h.lastFailure.reason
}

func (h *health) hasFailedAfter(sequence uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.highestFailed > sequence
}

// Health returns whether the binding stands by, warnings of what the server has removed
// or will remove, and the reason why events are not being handled.
func (b *Binding) Health() (standby bool, warnings []error, err error) {
	h := b.health
	h.mu.Lock()
	source, timerSource, standby, err := h.source, h.timerSource, h.standby, h.fatalErr
	if warnings = slices.Clone(h.settingsWarnings); h.lossWarning != nil {
		warnings = append(warnings, h.lossWarning)
	}
	var taskErr error
	for t, err := range h.taskErrs {
		if taskErr == nil || t.deadLetterOf != nil {
			taskErr = err
		}
	}
	h.mu.Unlock()
	if source != nil {
		err = cmp.Or(err, source.Err())
	}
	if timerSource != nil && taskErr == nil {
		// A deleted durable of timers is created again, and must not be taken for the reactor's.
		if sourceErr := timerSource.Err(); sourceErr != nil && !errors.Is(sourceErr, pull.ErrDeleted) {
			taskErr = fmt.Errorf("cannot pull timers: %w", sourceErr)
		}
	}
	if b.cfg.Timers != nil && b.cfg.Timers.Loss() != nil {
		warnings = append(warnings, b.cfg.Timers.Loss())
	}
	return standby, append(warnings, b.cfg.Store.Losses()...), cmp.Or(err, pull.ConnectionErr(b.conn()), b.cfg.Store.StateErr(), taskErr, h.blockage.Load().err())
}

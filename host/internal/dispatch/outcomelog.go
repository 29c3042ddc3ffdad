package dispatch

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/rita-host/rita-host/host/internal/settle"
)

// outcomeLogger logs how each attempt was settled.
type outcomeLogger struct {
	logger                    *slog.Logger
	acks, naks, terms, splits logLimit
}

// logLimit keeps one kind of line from flooding the log. Lines over the limit drop to
// the debug level, and the next line within it says how many did.
type logLimit struct {
	limiter *rate.Limiter
	skipped atomic.Int64
	// exhausted is true until the next token, which saves a busy reactor the limiter's cost.
	exhausted atomic.Bool
}

func newOutcomeLogger(logger *slog.Logger) *outcomeLogger {
	o := &outcomeLogger{logger: logger}
	o.acks.limiter = rate.NewLimiter(10, 100)
	o.naks.limiter = rate.NewLimiter(1, 20)
	o.terms.limiter = rate.NewLimiter(1, 20)
	o.splits.limiter = rate.NewLimiter(1, 20)
	return o
}

func (l *logLimit) admit(level slog.Level) (_ slog.Level, skipped int64) {
	if !l.exhausted.Load() {
		if l.limiter.Allow() {
			return level, l.skipped.Swap(0)
		}
		l.exhausted.Store(true)
		time.AfterFunc(time.Duration(float64(time.Second)/float64(l.limiter.Limit())), func() { l.exhausted.Store(false) })
	}
	l.skipped.Add(1)
	return slog.LevelDebug, 0
}

func (o *outcomeLogger) record(a *attempt, decision settle.Decision) {
	ctx := context.Background()
	var message string
	var level slog.Level
	var skipped int64
	switch decision.Action {
	case settle.Ack:
		if !o.logger.Enabled(ctx, slog.LevelInfo) {
			return
		}
		message = "ack"
		level, skipped = o.acks.admit(slog.LevelInfo)
	case settle.Retry, settle.Requeue, settle.Defer, settle.Hold:
		message = "nak"
		level, skipped = o.naks.admit(slog.LevelWarn)
	case settle.Reject, settle.Exhaust:
		message, level = "term", slog.LevelError
		// With no dead letter, this line is the only record of the event.
		if decision.DeadLetter {
			level, skipped = o.terms.admit(level)
		}
	}
	if !o.logger.Enabled(ctx, level) {
		return
	}
	attrs := attrsOf(a, decision)
	if skipped > 0 {
		attrs = append(attrs, slog.Int64("skipped", skipped))
	}
	o.logger.LogAttrs(ctx, level, message, attrs...)
}

// recordSplit logs a call whose events run again in smaller batches.
func (o *outcomeLogger) recordSplit(events int, first *attempt) {
	level, _ := o.splits.admit(slog.LevelWarn)
	o.logger.Log(context.Background(), level, "a batch failed; splitting it to find the cause",
		"events", events, "first_seq", first.sequence, "reason", truncate(first.outcome.Reason), "fault", string(first.outcome.Fault))
}

func attrsOf(a *attempt, decision settle.Decision) []slog.Attr {
	attrs := []slog.Attr{slog.String("subject", a.message.Subject)}
	if a.eventType != "" {
		attrs = []slog.Attr{slog.String("type", truncate(a.eventType)), slog.String("entity", truncate(a.entity))}
	}
	attrs = append(attrs, slog.Uint64("seq", a.sequence), slog.Int("attempt", a.number))
	if a.redrive != nil {
		attrs = append(attrs, slog.Bool("redriven", true))
	}
	if a.isTimer {
		attrs = append(attrs, slog.Bool("timer", true))
	}
	if a.outcome.Reason != "" {
		attrs = append(attrs, slog.String("reason", truncate(a.outcome.Reason)))
	}
	if a.outcome.Fault != "" {
		attrs = append(attrs, slog.String("fault", string(a.outcome.Fault)))
	}
	switch decision.Action {
	case settle.Retry, settle.Defer:
		attrs = append(attrs, slog.Duration("retry_in", decision.Delay))
	case settle.Requeue:
		attrs = append(attrs, slog.Bool("interrupted", true))
	case settle.Hold:
		attrs = append(attrs, slog.Bool("held_by_breaker", true))
	case settle.Exhaust:
		attrs = append(attrs, slog.Bool("out_of_attempts", true))
	case settle.Ack, settle.Reject:
	}
	if a.deadLetterID > 0 {
		attrs = append(attrs, slog.Uint64("letter", a.deadLetterID))
	}
	if a.stack != nil {
		attrs = append(attrs, slog.String("stack", string(a.stack)))
	}
	return attrs
}

func truncate(text string) string { return fmt.Sprintf("%.4096s", text) }

// flush logs the number of skipped failures, which the next line would have carried.
func (o *outcomeLogger) flush() {
	if skipped := o.naks.skipped.Swap(0) + o.terms.skipped.Swap(0); skipped > 0 {
		o.logger.Warn("more failures were logged at the debug level only", "skipped", skipped)
	}
}

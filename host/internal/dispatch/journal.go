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

// journal logs how each attempt was settled.
type journal struct {
	logger            *slog.Logger
	acks, naks, terms quota
}

// quota keeps one kind of line from flooding the log. Lines over it drop to the
// debug level, and the next one within it says how many did.
type quota struct {
	limiter *rate.Limiter
	skipped atomic.Int64
	// spent spares a busy reactor the limiter until its next token.
	spent atomic.Bool
}

func newJournal(logger *slog.Logger) *journal {
	j := &journal{logger: logger}
	j.acks.limiter = rate.NewLimiter(10, 100)
	j.naks.limiter = rate.NewLimiter(1, 20)
	j.terms.limiter = rate.NewLimiter(1, 20)
	return j
}

func (q *quota) admit(level slog.Level) (_ slog.Level, skipped int64) {
	if !q.spent.Load() {
		if q.limiter.Allow() {
			return level, q.skipped.Swap(0)
		}
		q.spent.Store(true)
		time.AfterFunc(time.Duration(float64(time.Second)/float64(q.limiter.Limit())), func() { q.spent.Store(false) })
	}
	q.skipped.Add(1)
	return slog.LevelDebug, 0
}

func (j *journal) record(a *attempt, decision settle.Decision) {
	ctx := context.Background()
	var message string
	var level slog.Level
	var skipped int64
	switch decision.Action {
	case settle.Ack:
		if !j.logger.Enabled(ctx, slog.LevelInfo) {
			return
		}
		message = "ack"
		level, skipped = j.acks.admit(slog.LevelInfo)
	case settle.Retry, settle.HandBack:
		message = "nak"
		level, skipped = j.naks.admit(slog.LevelWarn)
	case settle.Reject, settle.Exhaust:
		message, level = "term", slog.LevelError
		// With no letter, this line is all that is left of the event.
		if decision.KeepLetter {
			level, skipped = j.terms.admit(level)
		}
	}
	if !j.logger.Enabled(ctx, level) {
		return
	}
	attrs := describe(a, decision)
	if skipped > 0 {
		attrs = append(attrs, slog.Int64("skipped", skipped))
	}
	j.logger.LogAttrs(ctx, level, message, attrs...)
}

func describe(a *attempt, decision settle.Decision) []slog.Attr {
	attrs := []slog.Attr{slog.String("subject", a.message.Subject)}
	if a.eventType != "" {
		attrs = []slog.Attr{slog.String("type", clip(a.eventType)), slog.String("entity", clip(a.entity))}
	}
	attrs = append(attrs, slog.Uint64("seq", a.sequence), slog.Int("attempt", a.number))
	if a.redrive != nil {
		attrs = append(attrs, slog.Bool("redriven", true))
	}
	if a.outcome.Reason != "" {
		attrs = append(attrs, slog.String("reason", clip(a.outcome.Reason)))
	}
	if a.outcome.Fault != "" {
		attrs = append(attrs, slog.String("fault", string(a.outcome.Fault)))
	}
	switch decision.Action {
	case settle.Retry:
		attrs = append(attrs, slog.Duration("retry_in", decision.Delay))
	case settle.HandBack:
		attrs = append(attrs, slog.Bool("interrupted", true))
	case settle.Exhaust:
		attrs = append(attrs, slog.Bool("out_of_attempts", true))
	case settle.Ack, settle.Reject:
	}
	if a.letter > 0 {
		attrs = append(attrs, slog.Uint64("letter", a.letter))
	}
	if a.stack != nil {
		attrs = append(attrs, slog.String("stack", string(a.stack)))
	}
	return attrs
}

func clip(text string) string { return fmt.Sprintf("%.4096s", text) }

// flush reports the failures that no later line will.
func (j *journal) flush() {
	if skipped := j.naks.skipped.Swap(0) + j.terms.skipped.Swap(0); skipped > 0 {
		j.logger.Warn("more failures were logged at the debug level only", "skipped", skipped)
	}
}

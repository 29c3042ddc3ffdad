package timerstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/sidestore"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// stuckAfter is how late a schedule must be to count as stuck.
const stuckAfter = 10 * time.Second

var hexDigits = strings.Split("0123456789abcdef", "")

// Summary converts to host.TimerStatus, which describes its fields.
type Summary struct {
	Waiting, Due   uint64
	Next, NextTick time.Time
}

// CountDue counts the timers and ticks that have fallen due and are not finished.
func (s *Store) CountDue(ctx context.Context) (uint64, error) {
	durable, err := s.Durable(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return durable.NumPending + uint64(durable.NumAckPending), nil
}

// OldestDue returns when the oldest unfinished timer or tick fell due, or the zero time.
func (s *Store) OldestDue(ctx context.Context) (time.Time, error) {
	msg, err := s.first(ctx, "due.>", 1)
	if msg != nil {
		return msg.Time, nil
	} else if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = nil
	}
	return time.Time{}, err
}

// Summarize returns a zero summary if no host has opened the timers yet.
func (s *Store) Summarize(ctx context.Context) (summary Summary, err error) {
	tick, _, err := s.read(ctx, kindTick)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return summary, nil
	case err != nil:
		return summary, err
	case tick.Timer != "":
		summary.NextTick = tickTime(tick.Timer)
	}
	if summary.Waiting, err = jsutil.Count(ctx, s.js, s.cfg.Name, s.prefix+"at.>"); err == nil && summary.Waiting > 0 {
		summary.Next, err = s.earliest(ctx, nil)
	}
	if err == nil { // It comes last, so that a timer which fires meanwhile is not missed.
		summary.Due, err = s.CountDue(ctx)
	}
	return summary, err
}

// earliest returns the second of the first timer whose time starts with these tokens, or the zero time.
func (s *Store) earliest(ctx context.Context, tokens []string) (time.Time, error) {
	for _, digit := range hexDigits {
		longer := slices.Concat(tokens, []string{digit})
		msg, err := s.first(ctx, timePattern(longer), 1)
		if err != nil {
			return time.Time{}, err
		} else if msg == nil {
			continue
		}
		if len(longer) == len(timeTokens(time.Now())) {
			var ev abi.Event
			err := ev.ParseFrame(msg.Data)
			return ev.Time.Truncate(time.Second), err
		}
		// The timer that was found may have fired meanwhile.
		if at, err := s.earliest(ctx, longer); err != nil || !at.IsZero() {
			return at, err
		}
	}
	return time.Time{}, nil
}

func timePattern(tokens []string) string { return "at." + strings.Join(tokens, ".") + ".>" }

// RetryStuck stores the overdue schedules again, and returns their number. If the server cannot
// store a timer that falls due, as at the account's storage limit, it does not try again until a restart.
func (s *Store) RetryStuck(ctx context.Context) (retried int, _ error) {
	last, err := s.LastSequence(ctx)
	if err != nil {
		return 0, err
	}
	limit := timeTokens(time.Now().Add(-stuckAfter))
	for i, token := range limit {
		for _, digit := range hexDigits[:slices.Index(hexDigits, token)] {
			pattern := timePattern(append(limit[:i:i], digit))
			msg, err := s.first(ctx, pattern, 1)
			for ; msg != nil && msg.Sequence <= last && err == nil; retried++ {
				if err = s.scheduleAgain(ctx, msg); err == nil {
					msg, err = s.first(ctx, pattern, msg.Sequence+1)
				}
			}
			if err != nil {
				return retried, err
			}
		}
	}
	return retried, nil
}

// scheduleAgain replaces a schedule with a copy, unless it has fired.
func (s *Store) scheduleAgain(ctx context.Context, stored *jetstream.RawStreamMsg) error {
	msg := sidestore.RollupMsg(stored.Subject, stored.Data)
	for _, name := range []string{headerSchedule, headerTarget} {
		msg.Header.Set(name, stored.Header.Get(name))
	}
	if _, err := s.publish(ctx, msg, jetstream.WithExpectLastSequencePerSubject(stored.Sequence)); !jsutil.IsConflict(err) {
		return err
	}
	return nil
}

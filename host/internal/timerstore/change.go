package timerstore

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

const concurrentChanges = 16

var retryConflicts = jsutil.RetryConfig{If: jsutil.IsConflict, Pause: time.Millisecond, MaxPause: 100 * time.Millisecond}

// Change makes checked changes, and is safe to repeat. durable identifies the reactor's durable.
func (s *Store) Change(ctx context.Context, durable string, changes []abi.TimerChange) error {
	// A timer's own key comes last. Once that has moved on, the timer may not get another attempt.
	for _, ownKeys := range []bool{false, true} {
		latest := map[string]abi.TimerChange{}
		for _, c := range changes {
			key := rita.DeriveKey(c.Cause.Tenant, c.Key)
			if other, found := latest[key]; isOwnKey(c) == ownKeys && (!found || !isEarlier(c.Cause, other.Cause.Sequence)) {
				latest[key] = c
			}
		}
		var group errgroup.Group
		group.SetLimit(concurrentChanges)
		for key, c := range latest {
			group.Go(func() error { return s.change(ctx, durable, key, c) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// isOwnKey reports whether a timer's handler changes the key of that timer.
func isOwnKey(c abi.TimerChange) bool {
	return c.Cause.Timer && c.Cause.Meta[rita.MetaTimerKey] == c.Key
}

// isEarlier reports whether a cause is an event from before a sequence.
func isEarlier(cause *abi.Event, sequence uint64) bool {
	return cause.Sequence > 0 && cause.Sequence < sequence
}

// isOutdated reports whether something that comes after a change's cause has changed the key.
func isOutdated(c abi.TimerChange, r record) bool {
	if !isOwnKey(c) {
		return isEarlier(c.Cause, r.Cause)
	}
	isCurrent := strings.HasSuffix(r.Timer, "."+idToken(c.Cause.ID)) || r.By == c.Cause.ID
	return !isCurrent && (r.Timer != "" || !c.Cause.Redriven)
}

// change writes the record before the schedule, which would otherwise not count if it fired at once.
func (s *Store) change(ctx context.Context, durable, key string, c abi.TimerChange) error {
	next, size := record{Durable: durable}, recordSize
	if c.Cause.Timer {
		next.By = c.Cause.ID
	}
	var schedule *nats.Msg
	if c.Event != nil {
		ev := eventOf(c)
		next.Timer = timerName(key, ev)
		schedule = s.scheduleMsg(next.Timer, kindTimer, ev)
		size += schedule.Size()
	}
	old, written, err := s.replace(ctx, key, c, next, size)
	if written > 0 && schedule != nil {
		err = s.addSchedule(ctx, next.Timer, schedule, written)
	}
	if old.Timer != "" && old.Timer != next.Timer {
		_ = s.purge(ctx, old.Timer) // If it stays, it is dropped when it falls due.
	}
	return err
}

// addSchedule stores a timer's schedule, unless another timer has replaced it since its record was
// written at the revision. That change has purged too early, so the schedule would stay until its time.
func (s *Store) addSchedule(ctx context.Context, timer string, schedule *nats.Msg, revision uint64) error {
	key := keyOf(timer)
	return jsutil.Retry(ctx, retryConflicts, func(ctx context.Context) error {
		_, err := s.publish(ctx, schedule, jetstream.WithExpectLastSequenceForSubject(revision, s.prefix+"key."+key))
		if !jsutil.IsConflict(err) {
			return err
		}
		current, currentRevision, readErr := s.read(ctx, key)
		if readErr != nil || current.Timer != timer {
			return readErr
		}
		revision = currentRevision
		return err
	})
}

// eventOf returns the event to store for a timer that is set.
func eventOf(c abi.TimerChange) *abi.Event {
	ev := &abi.Event{
		ID: c.Event.ID, Entity: c.Event.Entity, Type: c.Event.Type, Tenant: c.Cause.Tenant,
		Codec: c.Event.Codec, Data: c.Event.Data, Time: c.Event.Time, Meta: map[string]string{},
	}
	maps.Copy(ev.Meta, c.Event.Meta)
	ev.Meta[rita.MetaTimerKey] = c.Key
	if now := time.Now(); ev.Time.Before(now) {
		ev.Time = now
	}
	return ev
}

// replace writes a key's record, and returns the old one and the new revision. Both are zero if the
// change fails or is outdated. The change takes size bytes.
func (s *Store) replace(ctx context.Context, key string, c abi.TimerChange, next record, size int) (replaced record, written uint64, _ error) {
	err := jsutil.Retry(ctx, retryConflicts, func(ctx context.Context) error {
		old, revision, err := s.read(ctx, key)
		if err != nil {
			return err
		}
		if old.Durable != next.Durable { // Its stream may be another, with other sequences.
			old.Cause = 0
		}
		if isOutdated(c, old) {
			return nil
		}
		if next.Timer != "" || revision == 0 {
			if err := s.reserve(ctx, size, next.Timer != "" && old.Timer == ""); err != nil {
				return err
			}
		}
		next.Cause = max(c.Cause.Sequence, old.Cause)
		if written, err = s.write(ctx, key, next, revision); err == nil {
			replaced = old
		}
		return err
	})
	return replaced, written, err
}

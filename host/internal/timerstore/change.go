package timerstore

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/jsutil"
	"github.com/rita-host/rita-host/internal/rita"
)

const concurrentChanges = 16

// Change makes checked changes, and is safe to repeat. durable identifies the reactor's durable.
func (s *Store) Change(ctx context.Context, durable string, changes []abi.TimerChange) error {
	latest := map[string]abi.TimerChange{}
	for _, c := range changes {
		key := rita.DeriveKey(c.Cause.Tenant, c.Key)
		if other, found := latest[key]; !found || !isOutdated(c.Cause, other.Cause.Sequence) {
			latest[key] = c
		}
	}
	// A timer's own key comes last. Once that has moved on, the timer may not get another attempt.
	for _, ownKeys := range []bool{false, true} {
		var group errgroup.Group
		group.SetLimit(concurrentChanges)
		for key, c := range latest {
			if isOwn := c.Cause.Timer && c.Cause.Meta[rita.MetaTimerKey] == c.Key; isOwn == ownKeys {
				group.Go(func() error { return s.change(ctx, durable, key, c) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// isOutdated reports whether a cause comes before the event that has last changed a key.
func isOutdated(cause *abi.Event, last uint64) bool {
	return cause.Sequence > 0 && cause.Sequence < last
}

// change writes the record before the schedule, which would otherwise not count if it fired at once.
func (s *Store) change(ctx context.Context, durable, key string, c abi.TimerChange) error {
	next := record{Durable: durable}
	if c.Cause.Timer {
		next.By = c.Cause.ID
	}
	var schedule *nats.Msg
	if c.Event != nil {
		ev := eventOf(c)
		next.Timer = timerName(key, ev)
		schedule = s.scheduleMsg(next.Timer, kindTimer, ev)
		if err := s.reserve(ctx, schedule.Size()+recordSize); err != nil {
			return err
		}
	}
	old, replaced, err := s.replace(ctx, key, next, c.Cause)
	if replaced && schedule != nil {
		_, err = s.publish(ctx, schedule)
	}
	if replaced && old.Timer != "" && old.Timer != next.Timer {
		_ = s.purge(ctx, old.Timer) // If it stays, it is dropped when it falls due.
	}
	return err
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

// replace writes a key's record and returns the old one, unless a later event has changed the key.
func (s *Store) replace(ctx context.Context, key string, next record, cause *abi.Event) (old record, replaced bool, _ error) {
	err := jsutil.Retry(ctx, jsutil.RetryConfig{If: jsutil.IsConflict, Pause: time.Millisecond, MaxPause: 100 * time.Millisecond}, func(ctx context.Context) error {
		var revision uint64
		var err error
		if old, revision, err = s.read(ctx, key); err != nil {
			return err
		}
		if old.Durable != next.Durable { // Its stream may be another, with other sequences.
			old.Cause = 0
		}
		if isOutdated(cause, old.Cause) {
			return nil
		}
		if next.Timer == "" && revision == 0 {
			if err := s.reserve(ctx, recordSize); errors.Is(err, abi.CodeLimit) {
				return nil // There is nothing to cancel.
			} else if err != nil {
				return err
			}
		}
		next.Cause = max(cause.Sequence, old.Cause)
		_, err = s.write(ctx, key, next, revision)
		replaced = err == nil
		return err
	})
	return old, replaced, err
}

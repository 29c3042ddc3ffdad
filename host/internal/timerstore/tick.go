package timerstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/internal/schedule"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// Ticks describes a reactor's schedule, and is zero if it has none. The next tick is a timer
// that is set when the previous one has finished.
type Ticks struct {
	Schedule string `json:"schedule"`
	Zone     string `json:"zone,omitempty"`
	Tenant   string `json:"tenant,omitempty"`
}

func tickName(at time.Time) string { return fmt.Sprint(kindTick, ".", at.Unix()) }

func tickTime(name string) time.Time {
	seconds, _ := strconv.ParseInt(strings.TrimPrefix(name, kindTick+"."), 10, 64) // Only tickName makes them.
	return time.Unix(seconds, 0).UTC()
}

// EnsureTick makes sure that one tick of the schedule waits or is due, or for no schedule none.
func (s *Store) EnsureTick(ctx context.Context, ticks Ticks) error {
	r, revision, err := s.read(ctx, kindTick)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound) && ticks == Ticks{}:
		return nil
	case err != nil:
		return err
	case r.Ticks != ticks && ticks != Ticks{} && r.Timer != "" && time.Now().After(tickTime(r.Timer)):
		// The tick that is due still runs, and then sets the next one by the new schedule.
		if _, err = s.write(ctx, kindTick, record{Timer: r.Timer, Ticks: ticks}, revision); err == nil {
			err = s.repairTick(ctx, record{Timer: r.Timer, Ticks: ticks})
		}
	case r.Ticks != ticks:
		if err = s.setTick(ctx, ticks, revision, time.Now()); err == nil && r.Timer != "" {
			err = s.dropTick(ctx, r.Timer)
		}
	case r.Timer != "":
		err = s.repairTick(ctx, r)
	}
	if jsutil.IsConflict(err) { // Another host has done it.
		return nil
	}
	return err
}

// finishTick sets the tick after the named one, unless that has been done.
func (s *Store) finishTick(ctx context.Context, name string) error {
	return jsutil.Retry(ctx, jsutil.RetryConfig{If: jsutil.IsConflict, Limit: requestTimeout}, func(ctx context.Context) error {
		r, revision, err := s.read(ctx, kindTick)
		if err != nil || r.Timer != name {
			return err
		}
		return s.setTick(ctx, r.Ticks, revision, tickTime(name))
	})
}

// dropTick removes the schedule of a tick, unless that is also the next one of the new schedule.
func (s *Store) dropTick(ctx context.Context, name string) error {
	r, _, err := s.read(ctx, kindTick)
	if err != nil || r.Timer == name {
		return err
	}
	return s.purge(ctx, name)
}

// setTick sets the first tick that comes after a time and has not passed.
func (s *Store) setTick(ctx context.Context, ticks Ticks, revision uint64, after time.Time) error {
	if ticks == (Ticks{}) {
		_, err := s.write(ctx, kindTick, record{}, revision)
		return err
	}
	zone, err := schedule.Zone(ticks.Zone)
	if err != nil {
		return err
	}
	parsed, err := schedule.Parse(ticks.Schedule, zone)
	if err != nil {
		return err
	}
	if now := time.Now(); now.After(after) {
		after = now
	}
	next := parsed.Next(after)
	if next.IsZero() {
		return fmt.Errorf("the schedule %q has no tick within five years", ticks.Schedule)
	}
	r := record{Timer: tickName(next), Ticks: ticks}
	if _, err = s.write(ctx, kindTick, r, revision); err != nil {
		return err
	}
	return s.scheduleTick(ctx, r)
}

func (s *Store) scheduleTick(ctx context.Context, r record) error {
	at := tickTime(r.Timer)
	ev := &abi.Event{ID: "tick-" + at.Format(time.RFC3339), Entity: "schedule", Type: "tick", Tenant: r.Ticks.Tenant, Time: at}
	_, err := s.publish(ctx, s.scheduleMsg(r.Timer, kindTick, ev))
	return err
}

// repairTick stores the schedule of a record whose writer died before that.
func (s *Store) repairTick(ctx context.Context, r record) error {
	// The server stores the due tick before it removes the schedule, so the order of the reads matters.
	waiting, err := s.last(ctx, r.Timer)
	if waiting != nil && time.Since(tickTime(r.Timer)) > stuckAfter {
		return s.scheduleAgain(ctx, waiting)
	} else if waiting != nil || err != nil {
		return err
	}
	due, err := s.last(ctx, strings.TrimPrefix(s.dueSubject(kindTick, r.Ticks.Tenant), s.prefix))
	if err != nil || due != nil && s.scheduleOf(due.Header) == r.Timer {
		return err
	}
	return s.scheduleTick(ctx, r)
}

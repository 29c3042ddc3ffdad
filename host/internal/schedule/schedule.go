// Package schedule computes the ticks of a cron expression in a time zone. It is pure.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const allHours = 1<<24 - 1

// Schedule is a parsed expression with its zone.
type Schedule struct {
	// spec is nil for an interval.
	spec  *cron.SpecSchedule
	every time.Duration
	zone  *time.Location
}

// Zone returns the zone of an IANA name, and UTC for "".
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // Hosts would not agree on that.
		return nil, fmt.Errorf(`%.100q is not a known time zone; write one such as "Europe/Berlin" or "UTC"`, name)
	}
	return zone, nil
}

// Parse reads five cron fields, a name such as "@daily", or "@every" and a duration.
func Parse(expression string, zone *time.Location) (Schedule, error) {
	s, err := parse(strings.Join(strings.Fields(expression), " "), zone)
	if err == nil && s.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		err = errors.New("no date matches it")
	}
	if err != nil {
		return s, fmt.Errorf(`cannot read %.100q: %.200s; write minute, hour, day, month and weekday (0 is Sunday) as in "0 2 * * *", or "@daily" or "@every 5m"`, expression, err.Error())
	}
	return s, nil
}

func parse(expression string, zone *time.Location) (Schedule, error) {
	if interval, ok := strings.CutPrefix(expression, "@every "); ok {
		every, err := time.ParseDuration(interval)
		if err == nil && (every < time.Second || every%time.Second != 0 || every > 365*24*time.Hour) {
			err = errors.New("the interval must be whole seconds, up to a year")
		}
		return Schedule{every: every}, err
	}
	if strings.Contains(expression, "TZ=") {
		return Schedule{}, errors.New("the time zone has a setting of its own")
	}
	parsed, err := cron.ParseStandard(expression)
	spec, _ := parsed.(*cron.SpecSchedule)
	return Schedule{spec: spec, zone: zone}, err
}

// Next returns the first tick after a time, or the zero time if there is none.
//
// An expression for every hour follows elapsed time. Any other follows the wall clock: a time
// that daylight saving repeats ticks the first time only, and one that it skips ticks at the jump.
func (s Schedule) Next(after time.Time) time.Time {
	if s.spec == nil {
		every := int64(s.every / time.Second)
		return time.Unix((after.Unix()/every+1)*every, 0).UTC()
	}
	_, offset := after.In(s.zone).Zone()
	wall := after.UTC().Add(time.Duration(offset) * time.Second)
	if s.spec.Hour&allHours == allHours {
		return s.nextElapsed(after)
	}
	for {
		if wall = s.spec.Next(wall); wall.IsZero() {
			return wall
		}
		if at := s.firstReaching(wall); at.After(after) {
			return at
		}
	}
}

// nextElapsed searches one period of a constant offset after another.
func (s Schedule) nextElapsed(after time.Time) time.Time {
	for from := after.Add(time.Second); ; {
		local := from.In(s.zone)
		_, offset := local.Zone()
		_, end := local.ZoneBounds()
		next := s.spec.Next(from.Add(-time.Second).In(time.FixedZone("", offset)))
		if next.IsZero() || end.IsZero() || next.Before(end) {
			return next.UTC()
		}
		from = end
	}
}

// firstReaching returns when the zone's clocks first show wall, which is given in UTC, or later.
func (s Schedule) firstReaching(wall time.Time) time.Time {
	for from := wall.Add(-24 * time.Hour); ; {
		local := from.In(s.zone)
		_, offset := local.Zone()
		_, end := local.ZoneBounds()
		switch at := wall.Add(-time.Duration(offset) * time.Second); {
		case at.Before(from):
			return from.UTC()
		case end.IsZero() || at.Before(end):
			return at
		}
		from = end
	}
}

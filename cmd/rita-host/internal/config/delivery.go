package config

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
)

// The parsers here serve both the file's keys and the flags of the same names.

const (
	wantTime     = `a time with its zone, such as "2025-01-31T09:30:00Z"`
	wantPosition = `"all", "new", a sequence from 1, or ` + wantTime
	wantRate     = `calls per s, m or h, in quotes, such as "10/s", or "none"`

	// Forever is the retention of letters that are never dropped.
	Forever = "forever"

	maxPerSecond = 1_000_000
)

func readDelivery(t *table, r *Reactor) {
	parsed(t, "order", `"none", "entity" or "stream"`, ParseOrder, &r.Durable.Order)
	readStart(t, &r.Durable.Start)
	parsed(t, "dead_letters", `"all", "exhausted" or "none"`, ParseKeep, &r.Durable.DeadLetters)
	parsed(t, "dead_letter_retention", `a duration in quotes, such as "30d", or "forever"`, ParseRetention, &r.Durable.DeadLetterRetention)
	parsed(t, "rate_limit", wantRate, ParseRate, &r.RateLimit)
}

func readStart(t *table, target *host.Position) {
	const key = "start"
	switch value := t.values[key].(type) {
	case int64:
		t.values[key] = strconv.FormatInt(value, 10)
	case time.Time:
		// The parser puts a time that has no zone in one named "datetime-local" or the like.
		if strings.HasSuffix(value.Location().String(), "-local") {
			t.refuse(key, "has no zone, so it would differ from machine to machine; write one such as 2025-01-31T09:30:00Z")
		} else {
			t.values[key] = value.Format(time.RFC3339Nano)
		}
	}
	parsed(t, key, wantPosition, ParsePosition, target)
}

// warnOfIdleDelivery reports the keys of readDelivery that cannot have their effect.
func warnOfIdleDelivery(t *table, r Reactor) {
	if r.Durable.Order != host.OrderNone && r.window() == 1 {
		t.warnf("order", "gains nothing while max_ack_pending is 1, which already runs one event at a time in order; raise max_ack_pending, say to 256")
	}
	if r.Durable.Order == host.OrderStream && r.Sandbox.Concurrency > 1 {
		t.warnf("concurrency", `is %d, but order = "stream" runs one event at a time; set it to 1, or use order = "entity"`, r.Sandbox.Concurrency)
	}
	if r.Durable.DeadLetters == host.KeepNone && t.has("dead_letter_retention") {
		t.warnf("dead_letter_retention", `has no effect with dead_letters = "none"; remove one of the two`)
	}
}

// ParseOrder reads the value of order.
func ParseOrder(s string) (host.Order, error) {
	for _, order := range []host.Order{host.OrderNone, host.OrderEntity, host.OrderStream} {
		if s == SpellOrder(order) {
			return order, nil
		}
	}
	return "", fmt.Errorf(`cannot read %q; write "none", "entity" or "stream"`, s)
}

// SpellOrder is the inverse of [ParseOrder].
func SpellOrder(order host.Order) string { return cmp.Or(string(order), "none") }

// ParseKeep reads the value of dead_letters.
func ParseKeep(s string) (host.Keep, error) {
	for _, keep := range []host.Keep{host.KeepAll, host.KeepExhausted, host.KeepNone} {
		if s == SpellKeep(keep) {
			return keep, nil
		}
	}
	return "", fmt.Errorf(`cannot read %q; write "all", "exhausted" or "none"`, s)
}

// SpellKeep is the inverse of [ParseKeep].
func SpellKeep(keep host.Keep) string { return cmp.Or(string(keep), "all") }

// ParseRetention reads the value of dead_letter_retention. [Forever] is 0.
func ParseRetention(s string) (time.Duration, error) {
	if s == Forever {
		return 0, nil
	}
	keep, err := ParseDuration(s)
	if err == nil && keep == 0 {
		return 0, fmt.Errorf(`%q is zero; write a longer time or %q, or keep no letters with dead_letters = "none"`, s, Forever)
	}
	return keep, err
}

// ParsePosition reads the value of start.
func ParsePosition(s string) (host.Position, error) {
	switch s {
	case "all":
		return host.Position{}, nil
	case "new":
		return host.Position{New: true}, nil
	}
	if sequence, err := strconv.ParseUint(s, 10, 63); err == nil && sequence > 0 {
		return host.Position{Sequence: sequence}, nil
	}
	when, err := ParseTime(s)
	if err != nil {
		return host.Position{}, fmt.Errorf("cannot read %q; write %s", s, wantPosition)
	}
	// The server counts in nanoseconds since 1970, and Go's zero time would mean "all".
	if when.Before(time.Unix(0, 0)) || when.After(time.Unix(0, math.MaxInt64)) {
		return host.Position{}, fmt.Errorf("%q is out of range; write a time from 1970 to 2261", s)
	}
	return host.Position{Time: when}, nil
}

// SpellPosition is the inverse of [ParsePosition].
func SpellPosition(p host.Position) string {
	switch {
	case p.New:
		return "new"
	case p.Sequence > 0:
		return strconv.FormatUint(p.Sequence, 10)
	case !p.Time.IsZero():
		return p.Time.UTC().Format(time.RFC3339Nano)
	}
	return "all"
}

// ParseTime is [text.ParseTime] with the fix in its error, and gives UTC.
func ParseTime(s string) (time.Time, error) {
	when, err := text.ParseTime(s)
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot read %q; write %s", s, wantTime)
	}
	return when.UTC(), nil
}

var (
	rateSyntax = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)(?: */ *| +per +)([a-z]+)$`)
	rateUnits  = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}
)

// ParseRate reads the value of rate_limit as a number per second. "none" is 0.
func ParseRate(s string) (float64, error) {
	if s == "none" {
		return 0, nil
	}
	invalid := fmt.Errorf(`cannot read %q; write a rate such as "10/s", "100/m" or "1000/h", or "none"`, s)
	parts := rateSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if parts == nil {
		return 0, invalid
	}
	count, err := strconv.ParseFloat(parts[1], 64)
	per, known := rateUnits[cmp.Or(spelledUnits[parts[2]], parts[2])]
	if err != nil || !known {
		return 0, invalid
	}
	perSecond := count / per.Seconds()
	if perSecond < 1/time.Hour.Seconds() || perSecond > maxPerSecond {
		return 0, fmt.Errorf(`%q is not from 1/h to %d/s; for no limit write "none"`, s, maxPerSecond)
	}
	return perSecond, nil
}

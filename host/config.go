package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rita-host/rita-host/host/internal/schedule"
	"github.com/rita-host/rita-host/internal/invalid"
	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/rita"
)

// ReactorConfig describes a reactor's durable. A zero field takes its default
// on every create and update.
type ReactorConfig struct {
	// Name is required, and shared by all tenants of a store.
	Name string
	// Description is free text of up to 4 KiB.
	Description string
	// Metadata may have any keys except those that start with "rita-host." or "_nats.".
	Metadata map[string]string
	// Filters select events as ENTITY-TYPE.ID.EVENT-TYPE, where "*" is any one
	// token and a last ">" is the rest. Short ones are padded: "order" is
	// "order.*.*". Default: every event of the store, or of the tenant.
	Filters []string
	// MaxAckPending is the window: the most events that are being handled, are
	// prefetched or wait for a retry, over all processes. -1 is no limit.
	// Default 1, which keeps stream order. It is lowered to any limit of the server.
	MaxAckPending int
	// MaxDeliver is the most attempts at one event. Default -1, no limit.
	MaxDeliver int
	// AckWait is how long an event stays with a host that has stopped responding. It
	// does not limit a handler. Default 30 seconds.
	AckWait time.Duration
	// BackOff[n-1] is the wait after attempt n, and the last entry repeats.
	// Default: a retry comes at once.
	BackOff []time.Duration
	// BackOffJitter, from 0 to 1, varies each BackOff wait at random by up to that fraction,
	// either way. Default 0.
	BackOffJitter float64
	// Breaker holds events during an outage. Default: none.
	Breaker BreakerConfig
	// Order keeps events in order although MaxAckPending, which may then be at
	// most 10,000, is above 1. Default OrderNone.
	Order Order
	// Start is read only when the durable is created. Default: the first event.
	Start Position
	// DeadLetters says which terminated events are stored. Default KeepAll.
	DeadLetters Keep
	// DeadLetterRetention removes each dead letter that long after it is stored, in
	// whole seconds. Default: never.
	DeadLetterRetention time.Duration
	// Timers lets the handler call [Store.ChangeTimers], and has its timers delivered.
	Timers bool
	// Schedule delivers an event of the type "tick", once over all processes: five cron
	// fields such as "0 2 * * *", "@daily" or "@every 5m". With a Schedule, Filters
	// select no event by default. Default: no ticks.
	Schedule string
	// TimeZone is the IANA name of the Schedule's zone. Default UTC.
	TimeZone string
}

// Order is the order in which a reactor's events run. With any but OrderNone, one
// process is active at a time and the others stand by.
type Order string

const (
	// OrderNone runs events as they come. A window of 1 is still in order.
	OrderNone Order = ""
	// OrderEntity runs entities in parallel, and each one's events in order.
	OrderEntity Order = "entity"
	// OrderStream runs one event at a time, in order.
	OrderStream Order = "stream"
)

// Keep chooses the events that become dead letters.
type Keep string

const (
	// KeepAll keeps every event that is terminated.
	KeepAll Keep = ""
	// KeepExhausted keeps only those that ran out of attempts.
	KeepExhausted Keep = "exhausted"
	// KeepNone leaves only a log line.
	KeepNone Keep = "none"
)

const (
	defaultAckWait = 30 * time.Second

	maxDescription = 4 << 10
	maxMetadata    = 64 << 10
	maxBackOff     = 100
	minAckWait     = 10 * time.Millisecond
	// maxWait keeps the server's nanosecond timestamps far from overflow.
	maxWait = 365 * 24 * time.Hour
)

func (c ReactorConfig) withDefaults() ReactorConfig {
	c.MaxAckPending = cmp.Or(c.MaxAckPending, 1)
	c.MaxDeliver = cmp.Or(c.MaxDeliver, -1)
	c.AckWait = cmp.Or(c.AckWait, defaultAckWait)
	c.Filters = rita.FiltersFor(c.Filters, c.Schedule)
	if c.Breaker.After > 0 {
		c.Breaker.Probe = cmp.Or(c.Breaker.Probe, defaultProbe)
	}
	return c
}

type configProblems []error

func (p *configProblems) addf(field, format string, args ...any) {
	*p = append(*p, &invalid.Error{Field: field, Problem: fmt.Sprintf(format, args...)})
}

// Validate reports every problem that the config would have in such a store,
// without a server.
func (c ReactorConfig) Validate(store StoreConfig) error { return c.validate(store.layout()) }

func (c ReactorConfig) validate(layout rita.Layout) error {
	var problems configProblems
	if err := checkReactorName(c.Name); err != nil {
		problems = append(problems, err)
	}
	if len(c.Description) > maxDescription {
		problems.addf("Description", "is %d bytes long; keep it within %d", len(c.Description), maxDescription)
	}
	problems.checkMetadata(c.Metadata)
	for _, err := range layout.CheckFilters(c.Filters) {
		problems.addf("Filters", "%v", err)
	}
	if c.MaxAckPending < -1 {
		problems.addf("MaxAckPending", "is %d; use 1 or more, or -1 for no limit", c.MaxAckPending)
	}
	if c.MaxDeliver < -1 {
		problems.addf("MaxDeliver", "is %d; use 1 or more, or -1 for no limit", c.MaxDeliver)
	}
	if c.AckWait != 0 && (c.AckWait < minAckWait || c.AckWait > maxWait) {
		problems.addf("AckWait", "is %v; use %v to a year", c.AckWait, minAckWait)
	}
	if len(c.BackOff) > maxBackOff {
		problems.addf("BackOff", "has %d entries; keep it within %d, as the last one repeats", len(c.BackOff), maxBackOff)
	}
	for i, wait := range c.BackOff {
		if wait < 0 || wait > maxWait {
			problems.addf("BackOff", "entry %d is %v; use 0 to a year", i+1, wait)
		}
	}
	if !(c.BackOffJitter >= 0 && c.BackOffJitter <= 1) {
		problems.addf("BackOffJitter", "is %v; use a fraction from 0 to 1, such as 0.2", c.BackOffJitter)
	}
	problems.checkBreaker(c.Breaker)
	problems.checkOrder(c)
	problems.checkDeadLetters(c)
	problems.checkSchedule(c)
	if err := c.Start.check(); err != nil {
		problems.addf("Start", "%v", err)
	}
	return errors.Join(problems...)
}

func (p *configProblems) checkOrder(c ReactorConfig) {
	switch c.Order {
	case OrderNone:
	case OrderEntity, OrderStream:
		if c.MaxAckPending == -1 || c.MaxAckPending > limit.OrderedWindow {
			p.addf("MaxAckPending", "is %d; an ordered reactor holds its whole window in memory, so use 1 to %d", c.MaxAckPending, limit.OrderedWindow)
		}
	default:
		p.addf("Order", "is %q; use %q or %q, or leave it out", c.Order, OrderEntity, OrderStream)
	}
}

func (p *configProblems) checkDeadLetters(c ReactorConfig) {
	if c.DeadLetters != KeepAll && c.DeadLetters != KeepExhausted && c.DeadLetters != KeepNone {
		p.addf("DeadLetters", "is %q; use %q or %q, or leave it out", c.DeadLetters, KeepExhausted, KeepNone)
	}
	if keep := c.DeadLetterRetention; keep < 0 || keep > maxWait || keep%time.Second != 0 {
		p.addf("DeadLetterRetention", "is %v; use whole seconds up to a year, or leave it out to keep dead letters for ever", keep)
	}
}

func (p *configProblems) checkSchedule(c ReactorConfig) {
	if _, err := schedule.Zone(c.TimeZone); err != nil {
		p.addf("TimeZone", "%v", err)
	}
	if _, err := schedule.Parse(c.Schedule, time.UTC); err != nil && c.Schedule != "" {
		p.addf("Schedule", "%v", err)
	}
}

func (p *configProblems) checkMetadata(metadata map[string]string) {
	size := 0
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if isReservedKey(key) {
			p.addf("Metadata", "the key %q is reserved, like all that start with %q or %q; rename it", key, ownPrefix, serverPrefix)
		}
		size += len(key) + len(metadata[key])
	}
	if size > maxMetadata {
		p.addf("Metadata", "is %d bytes long; keep it within %d", size, maxMetadata)
	}
}

func isReservedKey(key string) bool {
	return strings.HasPrefix(key, ownPrefix) || strings.HasPrefix(key, serverPrefix)
}

func checkReactorName(name string) error {
	if name == "" {
		return &invalid.Error{Field: "Name", Problem: ErrReactorNameRequired.Error(), Sentinel: ErrReactorNameRequired}
	}
	if err := rita.CheckName(name); err != nil {
		return &invalid.Error{Field: "Name", Problem: fmt.Sprintf("%q %v; %s", name, err, nameRule)}
	}
	return nil
}

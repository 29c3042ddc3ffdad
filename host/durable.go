package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/rita-host/rita-host/host/internal/dispatch"
	"github.com/rita-host/rita-host/host/internal/pull"
	"github.com/rita-host/rita-host/internal/jsutil"
)

// A durable's metadata holds the settings that the server would alter or must not enforce.
const (
	serverPrefix = "_nats."
	ownPrefix    = "rita-host."
	configKey    = ownPrefix + "config"

	durableFormat = "1"
)

// storedConfig is the JSON under configKey: the settings as the user gave them.
type storedConfig struct {
	Filters     []string        `json:"filters,omitempty"`
	MaxDeliver  int             `json:"max_deliver"`
	AckWait     time.Duration   `json:"ack_wait"`
	BackOff     []time.Duration `json:"backoff,omitempty"`
	Order       Order           `json:"order,omitempty"`
	DeadLetters Keep            `json:"dead_letters,omitempty"`
	Retention   time.Duration   `json:"dead_letter_retention,omitempty"`
	Jitter      float64         `json:"backoff_jitter,omitempty"`
	BreakAfter  int             `json:"breaker_after,omitempty"`
	Probe       time.Duration   `json:"breaker_probe,omitempty"`
	Timers      bool            `json:"timers,omitempty"`
	Schedule    string          `json:"schedule,omitempty"`
	TimeZone    string          `json:"time_zone,omitempty"`
}

// readStoredConfig returns false for another tool's durable.
func readStoredConfig(durable *jetstream.ConsumerConfig) (stored storedConfig, ok bool) {
	ok = json.Unmarshal([]byte(durable.Metadata[configKey]), &stored) == nil
	return stored, ok
}

// serverTimeouts returns the durable's AckWait and BackOff, which apply to an event that
// is not acknowledged. The server replaces AckWait with the first BackOff entry, so a
// short one would redeliver events that are still running. An ordered reactor waits for
// its backoff in the host, and a standby must not wait for it again.
func (c storedConfig) serverTimeouts(window int) (first time.Duration, list []time.Duration) {
	order := ReactorConfig{Order: c.Order, MaxAckPending: window, Timers: c.Timers, Schedule: c.Schedule}.runOrder()
	if len(c.BackOff) == 0 || order != OrderNone {
		return c.AckWait, nil
	}
	for _, wait := range c.BackOff {
		list = append(list, max(wait, c.AckWait))
	}
	if slices.Min(list) == slices.Max(list) {
		return list[0], nil
	}
	return list[0], list
}

// toDurable writes cfg, with its defaults, over base. Settings that a
// ReactorConfig does not have stay.
func (s *Store) toDurable(cfg ReactorConfig, base jetstream.ConsumerConfig) (jetstream.ConsumerConfig, error) {
	settings := storedConfig{
		cfg.Filters, cfg.MaxDeliver, cfg.AckWait, cfg.BackOff, cfg.Order, cfg.DeadLetters, cfg.DeadLetterRetention,
		cfg.BackOffJitter, cfg.Breaker.After, cfg.Breaker.Probe, cfg.Timers, cfg.Schedule, cfg.TimeZone,
	}
	encoded, err := json.Marshal(settings)
	if err != nil {
		return base, err
	}
	base.Name, base.Durable, base.Description = cfg.Name, cfg.Name, cfg.Description
	base.FilterSubject, base.FilterSubjects = "", s.layout.FilterSubjects(cfg.Filters)
	base.MaxAckPending = cfg.MaxAckPending
	// The server would drop an event at its limit, with no dead letter.
	base.MaxDeliver = -1
	base.AckWait, base.BackOff = settings.serverTimeouts(cfg.MaxAckPending)
	// The server would delete the durable while no host runs, and with it the progress.
	base.InactiveThreshold = 0
	identity, replay := cmp.Or(base.Metadata[pull.IdentityKey], nuid.Next()), base.Metadata[dispatch.ReplayKey]
	base.Metadata = map[string]string{jsutil.FormatKey: durableFormat, configKey: string(encoded), pull.IdentityKey: identity}
	if replay != "" {
		base.Metadata[dispatch.ReplayKey] = replay
	}
	maps.Copy(base.Metadata, cfg.Metadata)
	return base, nil
}

// fromDurable reads a config back. Where another tool has changed the durable,
// the server's values win over the stored ones.
func (s *Store) fromDurable(durable *jetstream.ConsumerConfig) ReactorConfig {
	subjects := pull.Subjects(durable)
	cfg := ReactorConfig{
		Name:          durable.Durable,
		Description:   durable.Description,
		Filters:       s.layout.Filters(subjects),
		MaxAckPending: durable.MaxAckPending,
		MaxDeliver:    durable.MaxDeliver,
		AckWait:       durable.AckWait,
		BackOff:       durable.BackOff,
		Start:         positionOf(durable),
	}
	for key, value := range durable.Metadata {
		if !isReservedKey(key) {
			if cfg.Metadata == nil {
				cfg.Metadata = map[string]string{}
			}
			cfg.Metadata[key] = value
		}
	}
	stored, ok := readStoredConfig(durable)
	if !ok {
		return cfg
	}
	cfg.Order, cfg.DeadLetters, cfg.DeadLetterRetention = stored.Order, stored.DeadLetters, stored.Retention
	cfg.BackOffJitter, cfg.Breaker = stored.Jitter, BreakerConfig{stored.BreakAfter, stored.Probe}
	cfg.Timers, cfg.Schedule, cfg.TimeZone = stored.Timers, stored.Schedule, stored.TimeZone
	if s.hasFilters(durable, stored.Filters) {
		cfg.Filters = stored.Filters
	}
	if durable.MaxDeliver == -1 {
		cfg.MaxDeliver = stored.MaxDeliver
	}
	if first, list := stored.serverTimeouts(durable.MaxAckPending); first == durable.AckWait && slices.Equal(list, durable.BackOff) {
		cfg.AckWait, cfg.BackOff = stored.AckWait, stored.BackOff
	}
	return cfg
}

// hasFilters reports whether the durable has these filters, in any order and spelling.
func (s *Store) hasFilters(durable *jetstream.ConsumerConfig, filters []string) bool {
	subjectSet := func(subjects []string) []string {
		if len(subjects) == 0 {
			return []string{s.layout.Subjects()}
		}
		return slices.Sorted(slices.Values(subjects))
	}
	return slices.Equal(subjectSet(pull.Subjects(durable)), subjectSet(s.layout.FilterSubjects(filters)))
}

// differences returns the names of the fields in which a durable differs from cfg.
func (s *Store) differences(durable *jetstream.ConsumerConfig, cfg ReactorConfig) []string {
	has := s.fromDurable(durable)
	// The server has overwritten the AckWait of another tool's durable if that has a backoff.
	ackWaitUnknown := durable.Metadata[jsutil.FormatKey] == "" && len(durable.BackOff) > 0
	var fields []string
	for field, same := range map[string]bool{
		"Description":         has.Description == cfg.Description,
		"Metadata":            maps.Equal(has.Metadata, cfg.Metadata),
		"Filters":             s.hasFilters(durable, cfg.Filters),
		"MaxAckPending":       has.MaxAckPending == cfg.MaxAckPending,
		"MaxDeliver":          has.MaxDeliver == cfg.MaxDeliver,
		"AckWait":             has.AckWait == cfg.AckWait || ackWaitUnknown,
		"BackOff":             slices.Equal(has.BackOff, cfg.BackOff),
		"BackOffJitter":       has.BackOffJitter == cfg.BackOffJitter,
		"Breaker":             has.Breaker == cfg.Breaker,
		"Order":               has.Order == cfg.Order,
		"DeadLetters":         has.DeadLetters == cfg.DeadLetters,
		"DeadLetterRetention": has.DeadLetterRetention == cfg.DeadLetterRetention,
		"Timers":              has.Timers == cfg.Timers,
		"Schedule":            has.Schedule == cfg.Schedule,
		"TimeZone":            has.TimeZone == cfg.TimeZone,
	} {
		if !same {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

func checkFormat(durable *jetstream.ConsumerConfig) error {
	if found := durable.Metadata[jsutil.FormatKey]; found != "" && found != durableFormat {
		return fmt.Errorf("its durable has format %q and this version knows %s; upgrade rita-host", found, durableFormat)
	}
	return nil
}

// checkBindable refuses durables, made by other tools, that would lose events.
func checkBindable(durable *jetstream.ConsumerConfig) error {
	const fix = "; delete it and create it as a reactor, or use another name"
	switch {
	case durable.DeliverSubject != "":
		return errors.New("its durable is a push consumer" + fix)
	case durable.AckPolicy != jetstream.AckExplicitPolicy:
		return errors.New("its durable does not acknowledge each event by itself" + fix)
	case durable.HeadersOnly:
		return errors.New("its durable delivers headers only" + fix)
	case len(durable.PriorityGroups) > 0:
		return errors.New("its durable has priority groups" + fix)
	case durable.AckWait <= 0:
		return errors.New("its backoff starts with 0, which on the server switches redelivery off; update the reactor")
	}
	return checkFormat(durable)
}

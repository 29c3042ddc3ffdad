package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/text"
	"github.com/rita-host/rita-host/host"
)

// Setting describes one field of [host.ReactorConfig]. The description is all that
// host.toml, the flags of reactor create and update, and the reports know of the field.
type Setting struct {
	// Field is the name of the Go field.
	Field string
	// Key names the setting in host.toml and in reports.
	Key string
	// Flag is the flag's name, and Usage its help text.
	Flag, Usage string
	// CreateOnly leaves the flag out of reactor update.
	CreateOnly bool
	// kind must be a kindOf the field's type.
	kind
}

// Settings describes every field but Name, in the order of reports.
var Settings = []Setting{
	{Field: "Description", Key: "description", kind: freeText,
		Flag: "description", Usage: "free `TEXT`"},
	{Field: "Metadata", Key: "metadata", kind: metadata,
		Flag: "metadata", Usage: "a `KEY=VALUE`; may be repeated; KEY= removes the key"},
	{Field: "Filters", Key: "filters", kind: filters,
		Flag: "filter", Usage: "a `FILTER` such as '*.*.order-shipped'; may be repeated; '' is every event"},
	{Field: "MaxAckPending", Key: "max_ack_pending", kind: countLimit,
		Flag: "max-ack-pending", Usage: "at most `N` events in flight or waiting for a retry; -1 is no limit"},
	{Field: "MaxDeliver", Key: "max_deliver", kind: countLimit,
		Flag: "max-deliver", Usage: "at most `N` attempts at one event; -1 is no limit"},
	{Field: "AckWait", Key: "ack_wait", kind: scalar(wantDuration, parsePositiveDuration, time.Duration.String),
		Flag: "ack-wait", Usage: "the `DURATION` that an event stays with a silent host"},
	{Field: "BackOff", Key: "backoff", kind: durations,
		Flag: "backoff", Usage: "the `WAITS` between attempts, such as 1s,5s,30s; '' is none"},
	{Field: "BackOffJitter", Key: "backoff_jitter", kind: fraction,
		Flag: "backoff-jitter", Usage: "vary each wait at random by up to this `FRACTION`, from 0 to 1"},
	{Field: "Breaker", Key: "breaker", kind: breaker,
		Flag: "breaker", Usage: "the circuit breaker's `SETTINGS`, such as after=20,probe=30s, or false"},
	{Field: "Order", Key: "order", kind: enum("none", host.OrderEntity, host.OrderStream),
		Flag: "order", Usage: "the `ORDER` to keep: none, entity or stream"},
	{Field: "Start", Key: "start", kind: position, CreateOnly: true,
		Flag: "start", Usage: "the first `POSITION`: all, new, a sequence, or a time with its zone"},
	{Field: "DeadLetters", Key: "dead_letters", kind: enum("all", host.KeepExhausted, host.KeepNone),
		Flag: "dead-letters", Usage: "`WHICH` to keep: all, exhausted or none"},
	{Field: "DeadLetterRetention", Key: "dead_letter_retention", kind: scalar(wantRetention, parseRetention, formatRetention),
		Flag: "dead-letter-retention", Usage: "keep each dead letter for this `DURATION`, or forever"},
	{Field: "Timers", Key: "timers", kind: onOrOff,
		Flag: "timers", Usage: "whether the handler has timers: `BOOL` is true or false"},
	{Field: "Schedule", Key: "schedule", kind: textOr("none"),
		Flag: "schedule", Usage: "a `CRON` expression for ticks, such as '0 2 * * *', or none"},
	{Field: "TimeZone", Key: "time_zone", kind: textOr("UTC"),
		Flag: "time-zone", Usage: "the schedule's `ZONE`, such as Europe/Berlin"},
}

func (s Setting) in(cfg *host.ReactorConfig) reflect.Value {
	return reflect.ValueOf(cfg).Elem().FieldByName(s.Field)
}

// Set changes the setting in cfg. args has the value of each use of the flag, and is not empty.
func (s Setting) Set(cfg *host.ReactorConfig, args ...string) error {
	return s.setField(s.in(cfg), args)
}

// Lines returns the setting's value in cfg as lines of text.
func (s Setting) Lines(cfg host.ReactorConfig) []string {
	_, lines := s.reportField(s.in(&cfg))
	return lines
}

// SettingsJSON returns the settings of cfg as a JSON object, with the keys and the
// spelling of host.toml.
func SettingsJSON(cfg host.ReactorConfig) json.RawMessage {
	object, separator := []byte("{"), ""
	for _, s := range Settings {
		value, _ := s.reportField(s.in(&cfg))
		encoded, _ := text.JSON(value) // Strings, finite numbers and their collections always encode.
		object, separator = fmt.Appendf(object, "%s%q:%s", separator, s.Key, encoded), ","
	}
	return append(object, '}')
}

// kind is a [kindOf] with its type erased, so that one list can hold settings of all types.
type kind interface {
	readField(t *table, key string, field reflect.Value)
	setField(field reflect.Value, args []string) error
	reportField(field reflect.Value) (jsonValue any, lines []string)
	// Choices returns the values for a shell to complete.
	Choices() []string
}

// kindOf says how a value is written in host.toml, in a flag and in a report.
type kindOf[T any] struct {
	read    func(t *table, key string, value *T)
	set     func(value *T, args []string) error
	report  func(value T) (jsonValue any, lines []string)
	choices []string
}

func (k kindOf[T]) readField(t *table, key string, field reflect.Value) {
	k.read(t, key, field.Addr().Interface().(*T))
}

func (k kindOf[T]) setField(field reflect.Value, args []string) error {
	return k.set(field.Addr().Interface().(*T), args)
}

func (k kindOf[T]) reportField(field reflect.Value) (any, []string) {
	return k.report(field.Interface().(T))
}

func (k kindOf[T]) Choices() []string { return k.choices }

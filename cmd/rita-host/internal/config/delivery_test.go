package config

import (
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/host"
)

func TestDeliveryKeysInheritAndOverride(t *testing.T) {
	file := Parse("host.toml", []byte(store+`
[defaults]
max_deliver = 5
max_ack_pending = 64
order = "stream"
dead_letters = "exhausted"
dead_letter_retention = "30d"
rate_limit = "90/m"
[[reactor]]
name = "inherits"
[[reactor]]
name = "overrides"
order = "none"
dead_letters = "all"
dead_letter_retention = "forever"
rate_limit = "none"
`))
	if len(file.Problems) > 0 {
		t.Fatal(file.Problems)
	}
	if r, d := file.Reactors[0], file.Reactors[0].Durable; d.Order != host.OrderStream || d.DeadLetters != host.KeepExhausted ||
		d.DeadLetterRetention != 720*time.Hour || r.RateLimit != 1.5 || r.Sandbox.Concurrency != 1 {
		t.Errorf("inherited %+v", r)
	}
	if r, d := file.Reactors[1], file.Reactors[1].Durable; d.Order != host.OrderNone || d.DeadLetters != host.KeepAll ||
		d.DeadLetterRetention != 0 || r.RateLimit != 0 || r.Sandbox.Concurrency != 32 {
		t.Errorf("overrode %+v", r)
	}
}

func TestSpellingsOfStart(t *testing.T) {
	when := host.Position{Time: time.Date(2025, 1, 31, 9, 30, 0, 0, time.UTC)}
	for value, want := range map[string]host.Position{
		`"all"`: {}, `"new"`: {New: true}, `42`: {Sequence: 42}, `"42"`: {Sequence: 42},
		`"2025-01-31T09:30:00Z"`: when, `2025-01-31T10:30:00+01:00`: when, `2025-01-31 09:30:00Z`: when,
	} {
		file := Parse("host.toml", []byte(reactor+"start = "+value))
		if got := file.Reactors[0].Durable.Start; got != want || len(file.Problems) > 0 {
			t.Errorf("%s: got %+v with %v", value, got, file.Problems)
		}
	}
}

func TestEachDeliveryMistakeGivesOneProblem(t *testing.T) {
	const plain = store + "stream = 'ORDERS'\n"
	for _, c := range []struct {
		content, key, fix string
		warning           bool
	}{
		{reactor + "order = 'fifo'", "order", `"entity"`, false},
		{reactor + "order = 'entity'\nmax_ack_pending = -1", "max_ack_pending", "10000", false},
		{reactor + "start = 0", "start", "from 1", false},
		{reactor + "start = 2025-01-31T09:30:00", "start", "no zone", false},
		{reactor + "start = 2025-01-31", "start", "no zone", false},
		{reactor + "start = '0001-01-01T00:00:00Z'", "start", "1970", false},
		{reactor + "dead_letters = true", "dead_letters", `"exhausted"`, false},
		{reactor + "dead_letter_retention = '0s'", "dead_letter_retention", "forever", false},
		{reactor + "dead_letter_retention = '1500ms'", "dead_letter_retention", "whole seconds", false},
		{reactor + "rate_limit = 10", "rate_limit", `"10/s"`, false},
		{reactor + "rate_limit = '0/s'", "rate_limit", `"none"`, false},
		{reactor + "rate_limit = '10/week'", "rate_limit", `"1000/h"`, false},
		{store + "entity_token = 2", "entity_token", "plain streams only", false},
		{plain + "tenancy = true", "tenancy", "Rita stores", false},
		{plain + "[[reactor]]\nname = 'mail'\nmax_deliver = 1\nallow_emit = ['order']", "allow_emit", "only reads", false},
		{plain + "replicas = 3", "replicas", "no effect", true},
		{reactor + "order = 'entity'", "order", "raise max_ack_pending", true},
		{reactor + "order = 'stream'\nmax_ack_pending = 8\nconcurrency = 16", "concurrency", "one event at a time", true},
		{reactor + "dead_letters = 'none'\ndead_letter_retention = '1d'", "dead_letter_retention", "no effect", true},
	} {
		got := Parse("host.toml", []byte(c.content)).Problems
		if len(got) != 1 || got[0].Key != c.key || got[0].Warning != c.warning || !strings.Contains(got[0].Message, c.fix) {
			t.Errorf("%s\ngot %q, want one on %s with %q", c.content, got, c.key, c.fix)
		}
	}
}

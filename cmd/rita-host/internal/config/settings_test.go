package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rita-host/rita-host/host"
)

func TestEveryFieldOfReactorConfigHasOneSetting(t *testing.T) {
	described := map[string]int{"Name": 1}
	keys, flags := map[string]bool{}, map[string]bool{}
	for _, s := range Settings {
		described[s.Field]++
		if s.Key == "" || s.Flag == "" || s.Usage == "" || keys[s.Key] || flags[s.Flag] {
			t.Errorf("the setting of %s needs its own key and flag, and a usage text", s.Field)
		}
		keys[s.Key], flags[s.Flag] = true, true
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[host.ReactorConfig]()) {
		if field.IsExported() && described[field.Name] != 1 {
			t.Errorf("host.ReactorConfig.%s has %d entries in Settings, want 1", field.Name, described[field.Name])
		}
	}
}

func TestKeyFlagAndReportAgree(t *testing.T) {
	for _, c := range []struct {
		key, toml   string
		args        []string
		json, lines string
	}{
		{"description", `"a <b>"`, []string{"first", "a <b>"}, `"a <b>"`, "a <b>"},
		{"metadata", `{ b = "2", a = "1" }`, []string{"b=2", "c=3", "a=1", "c="}, `{"a":"1","b":"2"}`, "a=1|b=2"},
		{"filters", `["order", "cart"]`, []string{"order", "", "cart"}, `["order","cart"]`, "order|cart"},
		{"max_ack_pending", `8`, []string{"8"}, `8`, "8"},
		{"max_deliver", `-1`, []string{"-1"}, `-1`, "no limit"},
		{"ack_wait", `"90 s"`, []string{"90 s"}, `"1m30s"`, "1m30s"},
		{"backoff", `["1s", "2m"]`, []string{"1s,2m"}, `["1s","2m0s"]`, "1s, 2m0s"},
		{"backoff", `[]`, []string{"1s", ""}, `[]`, "none"},
		{"backoff_jitter", `0.2`, []string{"0.2"}, `0.2`, "0.2"},
		{"backoff_jitter", `1`, []string{"1"}, `1`, "1"},
		{"breaker", `{ after = 20, probe = "1m" }`, []string{"probe=1m, after=20"}, `{"after":20,"probe":"1m0s"}`, "after 20 failures, probe every 1m0s"},
		{"breaker", `false`, []string{"after=2", "false"}, `false`, "none"},
		{"order", `"stream"`, []string{"stream"}, `"stream"`, "stream"},
		{"order", `"none"`, []string{"none"}, `"none"`, "none"},
		{"start", `2025-01-31T10:30:00+01:00`, []string{"2025-01-31T09:30:00Z"}, `"2025-01-31T09:30:00Z"`, "2025-01-31T09:30:00Z"},
		{"timers", `true`, []string{"true"}, `true`, "true"},
		{"schedule", `"none"`, []string{"@daily", "none"}, `"none"`, "none"},
		{"time_zone", `"Asia/Tokyo"`, []string{"Asia/Tokyo"}, `"Asia/Tokyo"`, "Asia/Tokyo"},
		{"dead_letters", `"none"`, []string{"none"}, `"none"`, "none"},
		{"dead_letter_retention", `"1d"`, []string{"1d"}, `"24h0m0s"`, "24h0m0s"},
		{"dead_letter_retention", `"forever"`, []string{"forever"}, `"forever"`, "forever"},
	} {
		setting := Settings[slices.IndexFunc(Settings, func(s Setting) bool { return s.Key == c.key })]
		file := Parse("host.toml", fmt.Appendf(nil, "%s[[reactor]]\nname = 'mail'\n%s = %s", store, c.key, c.toml))
		fromFlag := host.ReactorConfig{Name: "mail"}
		if err := setting.Set(&fromFlag, c.args...); err != nil || len(file.Problems.Errors()) > 0 || !reflect.DeepEqual(file.Reactors[0].Durable, fromFlag) {
			t.Errorf("%s: the key gives %+v with %v, and the flag %+v with %v", c.key, file.Reactors[0].Durable, file.Problems, fromFlag, err)
		}
		var report map[string]json.RawMessage
		if err := json.Unmarshal(SettingsJSON(fromFlag), &report); err != nil || string(report[c.key]) != c.json {
			t.Errorf("%s: the JSON is %s with %v, want %s", c.key, report[c.key], err, c.json)
		}
		if got := strings.Join(setting.Lines(fromFlag), "|"); got != c.lines {
			t.Errorf("%s: the text is %q, want %q", c.key, got, c.lines)
		}
	}
}

func TestSettingsAreInheritedAndOverridden(t *testing.T) {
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

func TestWindowAndConcurrencyFitTheBatches(t *testing.T) {
	const defaults = "[defaults]\nbatch = { max = 500, wait = '2s', max_bytes = '1MiB' }\nbreaker = { after = 20 }\n"
	inherited := host.BatchConfig{Max: 500, MaxBytes: 1 << 20, Wait: 2 * time.Second}
	for _, c := range []struct {
		keys                string
		batch               host.BatchConfig
		window, concurrency int
	}{
		{"", inherited, 2500, 4},
		{"concurrency = 8", inherited, 4500, 8},
		{"order = 'stream'", inherited, 1000, 1},
		{"max_ack_pending = 1200", inherited, 1200, 2},
		{"max_ack_pending = -1", inherited, -1, 4},
		{"batch = { max = 4000 }", host.BatchConfig{Max: 4000}, 20000, 4},
		{"batch = { max = 4000 }\norder = 'entity'", host.BatchConfig{Max: 4000}, 10000, 2},
		{"batch = false", host.BatchConfig{}, 0, 1},
	} {
		file := Parse("host.toml", []byte(defaults+reactor+c.keys))
		r := file.Reactors[0]
		if len(file.Problems) > 0 || r.Batch != c.batch || r.Durable.MaxAckPending != c.window || r.Sandbox.Concurrency != c.concurrency {
			t.Errorf("%q: got %+v, a window of %d and concurrency %d, with %v", c.keys, r.Batch, r.Durable.MaxAckPending, r.Sandbox.Concurrency, file.Problems)
		}
	}
	if r := Parse("host.toml", []byte(defaults+reactor+"breaker = false")).Reactors[0]; r.Durable.Breaker != (host.BreakerConfig{}) {
		t.Errorf("false leaves the breaker %+v", r.Durable.Breaker)
	}
}

func TestMalformedFlagsAreRefused(t *testing.T) {
	for key, args := range map[string][]string{
		"breaker":        {"", "20", "true", "after=0", "after=x", "probe=1s", "after=2,probe=1", "after=2,every=1s"},
		"backoff_jitter": {"", "20%", "-0.1", "1.5", "NaN"},
	} {
		setting := Settings[slices.IndexFunc(Settings, func(s Setting) bool { return s.Key == key })]
		for _, arg := range args {
			if err := setting.Set(&host.ReactorConfig{}, arg); err == nil {
				t.Errorf("--%s %q is accepted", setting.Flag, arg)
			}
		}
	}
}

func TestStartFormats(t *testing.T) {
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

func TestEachInvalidSettingGivesOneProblem(t *testing.T) {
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
		{reactor + "backoff_jitter = 20", "backoff_jitter", "from 0 to 1", false},
		{reactor + "backoff_jitter = nan", "backoff_jitter", "from 0 to 1", false},
		{reactor + "backoff_jitter = '20%'", "backoff_jitter", "no quotes", false},
		{reactor + "backoff_jitter = 0.2", "backoff_jitter", "add backoff", true},
		{reactor + "breaker = true", "breaker", "after = 20", false},
		{reactor + "breaker = { probe = '1s' }", "breaker", "needs after", false},
		{reactor + "breaker = { after = 0 }", "after", "breaker = false", false},
		{reactor + "breaker = { after = 1 }", "breaker", "use 2 to", false},
		{reactor + "breaker = { after = 2, probe = '1ms' }", "breaker", "10ms", false},
		{reactor + "breaker = { afte = 2 }", "afte", `"after"`, false},
		{reactor + "batch = 500", "batch", "max = 500", false},
		{reactor + "batch = { wait = '1s' }", "batch", "needs max", false},
		{reactor + "batch = { max = 10001 }", "max", "10000", false},
		{reactor + "batch = { max = 5, wait = '2h' }", "wait", "1h", false},
		{reactor + "batch = { max = 5, max_bytes = '65MiB' }", "max_bytes", "64MiB", false},
		{reactor + "batch = { max = 500 }\nmax_ack_pending = 256", "max_ack_pending", "max_ack_pending = 1000", true},
		{reactor + "batch = { max = 500 }\nmax_ack_pending = 1000\nconcurrency = 8", "max_ack_pending", "max_ack_pending = 4500", true},
		{reactor + "batch = { max = 5000 }\norder = 'entity'\nconcurrency = 3", "concurrency", "concurrency = 2", true},
		{store + "entity_token = 2", "entity_token", "plain streams only", false},
		{plain + "tenancy = true", "tenancy", "Rita stores", false},
		{plain + "[[reactor]]\nname = 'mail'\nmax_deliver = 1\nallow_emit = ['order']", "allow_emit", "only reads", false},
		{reactor + "schedule = '0 2 * *'", "schedule", "0 2 * * *", false},
		{reactor + "schedule = '@daily'\ntime_zone = 'CEST'", "time_zone", "Europe/Berlin", false},
		{reactor + "schedule = '@every 24h'\ntime_zone = 'Europe/Berlin'", "time_zone", "no effect", true},
		{reactor + "allow_publish = ['$JS.>']", "allow_publish", "no grant reaches", false},
		{reactor + "allow_call = ['a b']", "allow_call", "token", false},
		{reactor + "allow_read = ['a.b.c.d']", "allow_read", "at most 3", false},
		{plain + "[[reactor]]\nname = 'mail'\nmax_deliver = 1\nallow_read = ['orders.>']", "allow_read", "entity_token", false},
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
